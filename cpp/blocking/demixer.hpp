// Multichannel FIR filtering by overlap-save, with one block of samples in each lane.
#pragma once

#include <vector>

#include "numerics/fft.hpp"
#include "numerics/packing.hpp"
#include "transforms/windows.hpp"

namespace farfield {

template <class T>
class Demixer {
  using C = ComplexLane<T>;

 public:
  // The spectra of kLanes blocks: (channels, bins).
  using Batch = std::vector<C>;

  Demixer(Index channels, Index outputs, Index taps, Index block_samples)
      : channels_(channels),
        outputs_(outputs),
        taps_(taps),
        block_(block_samples),
        fft_(2 * next_smooth(ceil_div(taps + block_samples, 2))),
        responses_(channels * outputs * bins()),
        stretch_(taps + kLanes<T> * block_samples) {}

  Index channels() const { return channels_; }
  Index taps() const { return taps_; }
  Index block_samples() const { return block_; }
  Index bins() const { return fft_.bin_count(); }
  RealFft<T>& fft() { return fft_; }
  Batch make_batch() const { return Batch(channels_ * bins(), C::zero()); }

  // Row channel * outputs + output.
  ComplexOut<T, 2> responses() { return view_of(responses_.data(), channels_ * outputs_, bins()); }

  // (channels * outputs, taps)
  void set_filters(In<T, 2> filters) {
    for (Index block = 0; block < block_count<T>(filters.shape[0]); ++block) {
      load_block(filters.swapped(), block, fft_.samples());
      std::fill(fft_.samples() + taps_, fft_.samples() + fft_.size(), T(0));
      fft_.forward();
      store_block(fft_.bins(), block, responses().swapped());
    }
  }

  // Takes `count` blocks from sample `first` on, with zeros outside the audio. The batch is scaled
  // by 1 / size, which the inverse transform leaves out.
  void load(In<T, 2> audio, Index first, Index count, Batch& batch) {
    const Index start = first - taps_, length = taps_ + count * block_;
    const Index stop = std::min(start + length, audio.shape[1]);
    const T gain = T(1) / fft_.size();
    for (Index c = 0; c < channels_; ++c) {
      const In<T, 1> channel = audio[c];
      std::fill(stretch_.begin(), stretch_.end(), T(0));
      for (Index n = std::max<Index>(start, 0); n < stop; ++n)
        stretch_[n - start] = gain * channel[n];
      load_block(In<T, 2>{stretch_.data(), {taps_ + block_, count}, {1, block_}}, 0,
                 fft_.samples());
      std::fill(fft_.samples() + taps_ + block_, fft_.samples() + fft_.size(), T(0));
      fft_.forward();
      std::copy_n(fft_.bins(), bins(), &batch[c * bins()]);
    }
  }

  // Returns the block_samples() samples of one output, which lie in fft().samples().
  Lane<T>* filter(const Batch& batch, Index output) {
    C* sum = fft_.bins();
    for (Index c = 0, count = bins(); c < channels_; ++c) {
      const C* x = &batch[c * count];
      const std::complex<T>* response = &responses_[(c * outputs_ + output) * count];
      for (Index f = 0; f < count; ++f) {
        C total = c ? sum[f] : C::zero();
        total.add(x[f], ComplexFft<T>::spread(response[f]));
        sum[f] = total;
      }
    }
    fft_.inverse();
    return fft_.samples() + taps_;
  }

  // Writes the samples of a batch that start at index `first` of `outputs` and fall within it.
  void write(const Batch& batch, Index first, Out<T, 2> outputs) {
    const Index stop = std::min(first + kLanes<T> * block_, outputs.shape[1]);
    if (stop <= 0) return;
    for (Index q = 0; q < outputs_; ++q) {
      store_block(filter(batch, q), 0, view_of(stretch_.data(), kLanes<T>, block_).swapped());
      const Out<T, 1> output = outputs[q];
      for (Index n = std::max<Index>(first, 0); n < stop; ++n) output[n] = stretch_[n - first];
    }
  }

 private:
  Index channels_, outputs_, taps_, block_;
  RealFft<T> fft_;
  std::vector<std::complex<T>> responses_;
  std::vector<T> stretch_;
};

}  // namespace farfield
