// Weighted prediction error dereverberation (Nakatani et al. 2010) of one block of bins.
#pragma once

#include <numeric>

#include "spatial/api.hpp"
#include "spatial/prediction.hpp"

namespace farfield {

template <class T>
class Wpe {
  using C = ComplexLane<T>;
  static constexpr int kTileFrames = 6;
  // The output is made a chunk at a time, and never held whole.
  static constexpr Index kChunkFrames = 4 * kTileFrames, kChunkStride = kChunkFrames + 1;

 public:
  // With `one_bin`, the lanes hold stretches of the same bin, and share one filter.
  Wpe(const WpeConfig& config, Index channels, Index frames, bool one_bin = false)
      : config_(config),
        one_bin_(one_bin),
        shape_{channels, config.taps, config.delay},
        frames_(frames),
        // An odd stride keeps the channels out of each other's cache sets.
        stride_((shape_.reach() + frames + kTileFrames) | 1),
        signals_(shape_.channels * stride_, C::zero()),
        chunk_(shape_.channels * kChunkStride),
        weights_(frames + 2 * shape_.reach() + kTileFrames, T(0)),
        scratch_(weights_),
        filters_(shape_.channels * shape_.unknowns()),
        sums_(config.memory_frames ? std::max<Index>(frames / config.memory_frames, 1) : 1,
              PredictionSums<T>(shape_)),
        spatial_(shape_.channels),
        whitener_(shape_.channels),
        cholesky_(shape_.unknowns()) {}

  void run(ComplexIn<T, 3> spectra, Index block, ComplexOut<T, 3> result) {
    std::fill_n(weights(), frames_, T(0));
    for (Index c = 0; c < shape_.channels; ++c) {
      load_block(spectra[c], block, signal(c));
      add_power(signal(c), 0, frames_);
    }
    for (Index iteration = 1; iteration <= config_.iterations; ++iteration) {
      if (config_.context_frames) smooth_power();
      invert_power();
      if (iteration == 1) whiten();
      gather_sums();
      if (iteration < config_.iterations) {
        std::fill_n(weights(), frames_, T(0));
        predict([](Index, Index, Index) {}, [&](Index, const C* output, Index first,
                                                Index count) { add_power(output, first, count); });
      } else {
        predict([&](Index c, Index first,
                    Index count) { prefetch_block(result[c].slice(0, first, count), block); },
                [&](Index c, const C* output, Index first, Index count) {
                  store_block(output, block, result[c].slice(0, first, count));
                });
      }
    }
  }

 private:
  C* signal(Index channel) { return &signals_[channel * stride_ + shape_.reach()]; }
  Signals<T> signals() { return {signal(0), stride_}; }
  Lane<T>* weights() { return &weights_[shape_.reach()]; }

  Index start_of(Index stretch) const {
    return std::min(
        ceil_div(frames_, kTileFrames) * stretch / static_cast<Index>(sums_.size()) * kTileFrames,
        frames_);
  }

  void gather_sums() {
    const Index reach = shape_.reach(), last = sums_.size() - 1;
    for (Index stretch = 0; stretch <= last; ++stretch) {
      const Index first = start_of(stretch), count = start_of(stretch + 1) - first;
      std::fill_n(scratch_.begin(), count + 2 * reach, T(0));
      std::copy_n(weights() + first, count, &scratch_[reach]);
      sums_[stretch].clear();
      sums_[stretch].add(signals().from(0, first), &scratch_[reach], count);
    }
    if (one_bin_) sums_[0].past.pool_lanes(), pool_lanes(sums_[0].cross);
    // A pass each way spreads every stretch to all others.
    const T kept = std::exp(T(-1));
    for (Index stretch = 1; stretch <= last; ++stretch)
      sums_[stretch].blend(T(1), sums_[stretch - 1], kept);
    for (Index stretch = last - 1; stretch >= 0; --stretch)
      sums_[stretch].blend(1 - kept * kept, sums_[stretch + 1], kept);
  }

  // take(channel, output, first frame, count) gets the output. expect(channel, first frame, count)
  // comes a little earlier, in between the arithmetic.
  template <class Expect, class Take>
  void predict(Expect expect, Take take) {
    const PredictionShape one_output{shape_.channels, shape_.taps, shape_.delay, 1};
    for (std::size_t stretch = 0; stretch < sums_.size(); ++stretch) {
      sums_[stretch].solve(cholesky_, config_.loading, filters_.data());
      for (Index first = start_of(stretch), end = start_of(stretch + 1); first < end;
           first += kChunkFrames) {
        const Index count = std::min(kChunkFrames, end - first);
        for (Index t = first; t < first + count; t += kTileFrames) {
          C* tile = &chunk_[t - first];
          for (Index c = 0; c < shape_.channels; ++c) {
            expect(c, t, std::min<Index>(kTileFrames, end - t));
            subtract_prediction<kTileFrames>(one_output, &filters_[c * shape_.unknowns()],
                                             signals().from(0, t), signals().from(c, t),
                                             tile + c * kChunkStride, 0);
          }
          whitener_.template colour<kTileFrames>(tile, 1, kChunkStride);
        }
        for (Index c = 0; c < shape_.channels; ++c)
          take(c, &chunk_[c * kChunkStride], first, count);
      }
    }
  }

  void add_power(const C* values, Index first, Index count) {
    Lane<T>* power = weights() + first;
    for (Index t = 0; t < count; ++t) power[t] += norm(values[t]);
  }

  void smooth_power() {
    std::copy_n(weights(), frames_, scratch_.begin());
    const Index reach = config_.context_frames;
    for (Index t = 0; t < frames_; ++t) {
      // A running sum would lose the quiet frames that follow loud ones to rounding.
      const Index first = std::max<Index>(t - reach, 0), end = std::min(t + reach + 1, frames_);
      weights()[t] =
          t > 0 && reach >= frames_
              ? weights()[0]
              : std::accumulate(scratch_.begin() + first, scratch_.begin() + end, Lane<T>(T(0))) *
                    (T(1) / (end - first));
    }
  }

  // Weights are relative to the mean power, so their range does not depend on the level.
  void invert_power() {
    Lane<T>*power = weights(), mean = T(0), peak = T(0);
    // A stretch's first frames only repeat the stretch before, and lack their own past.
    for (Index t = one_bin_ ? shape_.reach() : 0; t < frames_; ++t)
      mean += power[t], peak = max(peak, power[t]);
    mean = mean * (T(1) / frames_);
    if (one_bin_) mean = sum(mean) / kLanes<T>, peak = largest(peak);
    const Lane<T> floor =
        max((config_.floor_follows_peak ? peak : mean) * T(config_.power_floor), kTiny<T>);
    // Digital silence is a gap in the recording, not a room that fell quiet at once.
    const T silence = config_.floor_follows_peak ? -1 : 0;
    for (Index t = 0; t < frames_; ++t)
      power[t] = where_less(silence, power[t], mean / max(power[t], floor), T(0));
    std::fill_n(power, std::min(config_.skipped_frames, frames_), T(0));
  }

  // Close microphones hear nearly the same at low frequencies, which makes the normal equations
  // too ill-conditioned for single precision. Predicting from decorrelated channels spans the
  // same space with a far smaller condition number.
  void whiten() {
    spatial_.clear();
    add_covariances<T>(signals(), weights(), 0, 1, frames_, &spatial_);
    if (one_bin_) spatial_.pool_lanes();
    whitener_.factor(spatial_, std::sqrt(kEpsilon<T>) / 32);
    for (Index t = 0; t < frames_; t += kTileFrames)
      whitener_.template forward<kTileFrames>(signal(0) + t, 1, stride_);
  }

  WpeConfig config_;
  bool one_bin_;
  PredictionShape shape_;
  Index frames_, stride_;
  std::vector<C> signals_, chunk_;  // the signals are whitened in place
  std::vector<Lane<T>> weights_, scratch_;
  std::vector<C> filters_;
  std::vector<PredictionSums<T>> sums_;
  Triangle<T> spatial_;
  Cholesky<T> whitener_, cholesky_;
};

}  // namespace farfield
