#pragma once

#include <vector>

#include "numerics/fft.hpp"
#include "numerics/packing.hpp"

namespace farfield {

// Windowed transforms of a batch of frames, kLanes at a time.
//
// A window longer than the transform is folded onto it. That sum of polyphase components is what
// turns an STFT into a polyphase filterbank.
template <class T>
class FrameTransform {
 public:
  template <class Window>
  FrameTransform(const Window& window, Index fft_size)
      : fft_(fft_size), window_(window.begin(), window.end()) {}

  Index length() const { return window_.size(); }

  // (batch, length) with packed rows, to (batch, bins).
  void analyse(In<T, 2> frames, ComplexOut<T, 2> spectra) {
    for (Index block = 0; block < block_count<T>(frames.shape[0]); ++block) {
      const T* rows[kLanes<T>];  // spare lanes repeat the last frame
      for (Index i = 0; i < kLanes<T>; ++i)
        rows[i] = frames[std::min(block * kLanes<T> + i, frames.shape[0] - 1)].data;
      take_windowed<false>(rows, 0);
      for (Index fold = fft_.size(); fold < length(); fold += fft_.size())
        take_windowed<true>(rows, fold);
      fft_.forward();
      store_block(fft_.bins(), block, spectra.swapped());
    }
  }

  // (batch, bins) to windowed frames (batch, length), ready to overlap and add.
  void synthesise(ComplexIn<T, 2> spectra, Out<T, 2> frames) {
    const Index size = fft_.size();
    const T scale = T(1) / size;
    for (Index block = 0; block < block_count<T>(frames.shape[0]); ++block) {
      load_block(spectra.swapped(), block, fft_.bins());
      fft_.inverse();
      const Index first = block * kLanes<T>, count = std::min(kLanes<T>, frames.shape[0] - first);
      store_block(fft_.samples(), block, frames.swapped().slice(0, 0, size));
      for (Index i = first; i < first + count; ++i) {
        T* frame = frames[i].data;
        for (Index fold = length() - size; fold >= 0; fold -= size)
          for (Index n = 0; n < size; ++n) frame[fold + n] = frame[n] * scale * window_[fold + n];
      }
    }
  }

 private:
  template <bool Adds>
  void take_windowed(const T* const* rows, Index first) {
    const Index size = fft_.size(), whole = size - size % kLanes<T>;
    const T* window = &window_[first];
    Lane<T>* samples = fft_.samples();
    for (Index n = 0; n < whole; n += kLanes<T>) {
      const Lane<T> weights = load(window + n);
      transpose<T>([&](Index i) { return load(rows[i] + first + n) * weights; },
                   [&](Index j, Lane<T> x) { samples[n + j] = Adds ? samples[n + j] + x : x; });
    }
    for (Index n = whole; n < size; ++n)
      for (Index i = 0; i < kLanes<T>; ++i)
        samples[n][i] = (Adds ? samples[n][i] : 0) + rows[i][first + n] * window[n];
  }

  RealFft<T> fft_;
  std::vector<T> window_;
};

}  // namespace farfield
