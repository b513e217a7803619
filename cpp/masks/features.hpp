// What the network hears of a frame. No feature depends on the geometry, on the number of
// channels or on any channel's gain, and no one channel can dominate a feature.
#pragma once

#include "masks/band_pooler.hpp"

namespace farfield {

class Features {
  using L = Lane<float>;
  using C = ComplexLane<float>;
  static constexpr Index kPhaseCues = 4;

 public:
  explicit Features(Index max_channels)
      : pairs_(max_channels * BandPooler::kBinBlocks),
        mean_levels_(max_channels * kBandBlocks),
        pooler_(kPhaseCues + max_channels) {
    reset();
  }

  void reset() {
    frames_seen_ = 0;
    std::fill(pairs_.begin(), pairs_.end(), Pair{C::zero(), C::zero(), C::zero(), 0.f, 0.f});
    std::fill(mean_levels_.begin(), mean_levels_.end(), 0.f);
  }

  const Bands& bands() const { return pooler_.bands(); }
  int frames_seen() const { return frames_seen_; }

  // Reads (channels, bins) and writes kFeatures rows. Returns false, and learns nothing, if the
  // frame is digital silence.
  bool extract(ComplexIn<float, 2> frame, BandRow* features) {
    frame.shape[1] = std::min(frame.shape[1], kNetworkBins);
    // The running means are kept per channel, so they are void once the channels change.
    if (std::exchange(channels_, frame.shape[0]) != frame.shape[0]) reset();
    if (is_silent(frame)) return false;
    frames_seen_ = std::min(frames_seen_ + 1, 1000);
    compare_phases(frame);
    pooler_.pool(kPhaseCues + frame.shape[0]);
    describe_levels(frame.shape[0], features);
    std::copy_n(pooler_.bands_of(0), kPhaseCues * kBandBlocks, features[3]);
    return true;
  }

 private:
  // Running means of the phase difference between two neighbouring channels.
  struct Pair {
    C fast, slow, weighted;
    L weight, recent_peak;
  };

  // Plain means at first, so that the start needs no special case.
  float rate(float memory) const { return std::max(1.f / frames_seen_, 1 - memory); }

  // Fills the pooler with the phase cues, then each channel's power.
  void compare_phases(ComplexIn<float, 2> frame) {
    const Index channels = frame.shape[0];
    const L fast_rate = rate(0.7f), slow_rate = rate(0.98f), weighted_rate = rate(0.99f);
    const L share = 1.f / std::max<Index>(channels - 1, 1);
    for (Index block = 0; block < block_count<float>(frame.shape[1]); ++block) {
      L cues[kPhaseCues] = {0.f, 0.f, 0.f, 0.f}, last_magnitude = 0.f;
      C last_unit = C::zero();
      for (Index c = 0; c < channels; ++c) {
        const C y = load_block(frame[c], block);
        const L power = pooler_.bins_of(kPhaseCues + c)[block] = norm(y);
        const L magnitude = sqrt(power + kTiny<float>);
        const C unit = y * (1.f / magnitude);
        if (c > 0) {
          Pair& pair = pairs_[block * channels + c];
          const C phasor = times_conj(unit, last_unit);
          const L weight = magnitude * last_magnitude;
          pair.fast += (phasor - pair.fast) * fast_rate;
          pair.slow += (phasor - pair.slow) * slow_rate;
          pair.weighted += (phasor * weight - pair.weighted) * weighted_rate;
          pair.weight += (weight - pair.weight) * weighted_rate;
          const C dominant = pair.weighted * (1.f / (pair.weight + kTiny<float>));
          // A bang would otherwise pass for the talker for the next twenty seconds.
          pair.recent_peak = max(weight, pair.recent_peak * 0.9f);
          pair.weight = min(pair.weight, pair.recent_peak * 10.f);
          pair.weighted = dominant * pair.weight;
          cues[0] += norm(pair.fast);
          cues[1] += dot(phasor, pair.slow);
          cues[2] += dot(phasor, dominant);
          cues[3] += norm(dominant);
        }
        last_unit = unit, last_magnitude = magnitude;
      }
      for (Index cue = 0; cue < kPhaseCues; ++cue)
        pooler_.bins_of(cue)[block] = cues[cue] * share * 2.f;
    }
  }

  // Rows 0 to 2: the rise over each band's mean level, the level against the mean of all bands,
  // and how far the channels' rises differ.
  void describe_levels(Index channels, BandRow* features) {
    L* rises = pooler_.bands_of(kPhaseCues);
    const L slow_rate = rate(0.98f), share = 1.f / channels;
    std::fill_n(features[0], 3 * kBandBlocks, 0.f);
    L overall = 0.f;
    for (Index c = 0; c < channels; ++c) {
      L *rise = rises + c * kBandBlocks, *mean = &mean_levels_[c * kBandBlocks], total = 0.f;
      for (Index b = 0; b < kBandBlocks; ++b) total += rise[b];
      const L floor = sum(total) * (1e-8f / kBands) + kTiny<float>;
      for (Index b = 0; b < kBandBlocks; ++b) {
        const L level = log(rise[b] + floor);
        overall += mean[b] += (level - mean[b]) * slow_rate;
        rise[b] = level - mean[b];
        features[0][b] += rise[b] * share;
        features[1][b] += level * share;
      }
    }
    const L centre = sum(overall) / (channels * kBands);
    for (Index b = 0; b < kBandBlocks; ++b) {
      for (Index c = 0; c < channels; ++c)
        features[2][b] += abs(rises[c * kBandBlocks + b] - features[0][b]) * share;
      features[0][b] = bounded(features[0][b] * 0.5f);
      features[1][b] = bounded((features[1][b] - centre) * 0.25f);
      features[2][b] = bounded(features[2][b] * 2.f);
    }
  }

  Index channels_ = 0;
  int frames_seen_ = 0;
  std::vector<Pair> pairs_;
  std::vector<L> mean_levels_;
  BandPooler pooler_;
};

}  // namespace farfield
