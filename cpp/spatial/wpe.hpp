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

 public:
  // With `one_bin`, the lanes hold stretches of the same bin, and share one filter.
  Wpe(const WpeConfig& config, Index channels, Index frames, bool one_bin = false)
      : config_(config),
        one_bin_(one_bin),
        shape_{channels, config.taps, config.delay},
        frames_(frames),
        // An odd stride keeps the channels out of each other's cache sets.
        stride_((shape_.reach() + frames + kTileFrames) | 1),
        whitened_(shape_.channels * stride_, C::zero()),
        output_(whitened_),
        weights_(frames + 2 * shape_.reach() + kTileFrames, T(0)),
        scratch_(weights_),
        filters_(shape_.channels * shape_.unknowns()),
        sums_(config.memory_frames ? std::max<Index>(frames / config.memory_frames, 1) : 1,
              PredictionSums<T>(shape_)),
        spatial_(shape_.channels),
        whitener_(shape_.channels),
        cholesky_(shape_.unknowns()) {}

  void run(ComplexIn<T, 3> spectra, Index block, ComplexOut<T, 3> result) {
    const Index channels = shape_.channels;
    for (Index c = 0; c < channels; ++c) load_block(spectra[c], block, output(c));

    for (Index iteration = 0; iteration < config_.iterations; ++iteration) {
      measure_power();
      if (config_.context_frames) smooth_power();
      invert_power();
      if (iteration == 0)
        whiten();
      else
        for (Index c = 0; c < channels; ++c) load_block(spectra[c], block, output(c));
      gather_sums();
      for (std::size_t stretch = 0; stretch < sums_.size(); ++stretch) {
        sums_[stretch].solve(cholesky_, config_.loading, filters_.data());
        colour_filters();
        for (Index t = start_of(stretch), end = start_of(stretch + 1); t < end; t += kTileFrames)
          subtract_prediction<kTileFrames>(shape_, filters_.data(), whitened().from(0, t),
                                           {output(0) + t, stride_}, output(0) + t, stride_);
      }
    }
    for (Index c = 0; c < channels; ++c) store_block(output(c), block, result[c]);
  }

 private:
  C* output(Index channel) { return &output_[channel * stride_ + shape_.reach()]; }
  Signals<T> whitened() const { return {&whitened_[shape_.reach()], stride_}; }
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
      sums_[stretch].add(whitened().from(0, first), &scratch_[reach], count);
    }
    if (one_bin_) sums_[0].past.pool_lanes(), pool_lanes(sums_[0].cross);
    // A pass each way spreads every stretch to all others.
    const T kept = std::exp(T(-1));
    for (Index stretch = 1; stretch <= last; ++stretch)
      sums_[stretch].blend(T(1), sums_[stretch - 1], kept);
    for (Index stretch = last - 1; stretch >= 0; --stretch)
      sums_[stretch].blend(1 - kept * kept, sums_[stretch + 1], kept);
  }

  void measure_power() {
    Lane<T>* power = weights();
    std::fill_n(power, frames_, T(0));
    for (Index c = 0; c < shape_.channels; ++c) {
      const C* channel = output(c);
      for (Index t = 0; t < frames_; ++t) power[t] += norm(channel[t]);
    }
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
    add_covariances<T>({output(0), stride_}, weights(), 0, 1, frames_, &spatial_);
    if (one_bin_) spatial_.pool_lanes();
    whitener_.factor(spatial_, std::sqrt(kEpsilon<T>) / 32);
    std::copy(output_.begin(), output_.end(), whitened_.begin());
    for (Index t = 0; t < frames_; t += kTileFrames)
      whitener_.template forward<kTileFrames>(&whitened_[shape_.reach() + t], 1, stride_);
  }

  // Turns filters that predict the whitened channels into filters that predict the input.
  void colour_filters() {
    const Index unknowns = shape_.unknowns();
    for (Index c = shape_.channels - 1; c >= 0; --c) {
      const C* mix = whitener_.lower()[c];
      for (Index n = 0; n < unknowns; ++n) {
        C total = C::zero();
        for (Index k = 0; k <= c; ++k) total.add_conj(filters_[k * unknowns + n], mix[k]);
        filters_[c * unknowns + n] = total;
      }
    }
  }

  WpeConfig config_;
  bool one_bin_;
  PredictionShape shape_;
  Index frames_, stride_;
  std::vector<C> whitened_, output_;
  std::vector<Lane<T>> weights_, scratch_;
  std::vector<C> filters_;
  std::vector<PredictionSums<T>> sums_;
  Triangle<T> spatial_;
  Cholesky<T> whitener_, cholesky_;
};

}  // namespace farfield
