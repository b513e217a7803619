// What the mask network hears of a frame. No feature depends on the geometry, on the number of
// channels or on any channel's gain. A network may take only the first few of them.
#pragma once

#include "masks/band_pooler.hpp"

namespace farfield {

class Features {
  using L = Lane<float>;
  using C = ComplexLane<float>;
  static constexpr Index kPhaseCues = 4, kEcho = kPhaseCues,
                         kPowers = kEcho + kEchoKinds;  // the pooler's rows

 public:
  Features(const NetworkShape& shape, Index max_channels)
      : pooler_(shape, kPowers + max_channels),
        pairs_(max_channels * BandPooler::kBinBlocks),
        mean_levels_(max_channels * pooler_.blocks()),
        features_(kArrayFeatures * pooler_.blocks()) {
    reset();
  }

  void reset() {
    frames_seen_ = 0;
    std::fill_n(frames_heard_, kMaxChannels, 0);
    std::fill(pairs_.begin(), pairs_.end(), Pair{C::zero(), C::zero(), C::zero(), 0.f, 0.f});
    std::fill(mean_levels_.begin(), mean_levels_.end(), 0.f);
  }

  const Bands& bands() const { return pooler_.bands(); }
  int frames_seen() const { return frames_seen_; }
  const L* rows() const { return features_.data(); }

  // Returns false, and learns nothing, if the frame is digital silence.
  bool extract(ComplexIn<float, 3> spectra, In<float, 3> echo, Index t) {
    const ComplexIn<float, 2> frame = within_network(spectra.swapped()[t]);
    // The running means are kept per channel, so they are void once the channels change.
    if (std::exchange(channels_, frame.shape[0]) != frame.shape[0]) reset();
    if (is_silent(frame)) return false;
    frames_seen_ = std::min(frames_seen_ + 1, 1000);
    compare_phases(frame);
    pooler_.set_echo(kEcho, echo, t);
    pooler_.pool(kPowers + frame.shape[0]);
    describe_levels(frame.shape[0]);
    std::copy_n(pooler_.bands_of(0), kPhaseCues * pooler_.blocks(), feature(3));
    return true;
  }

 private:
  // Running means of the phase difference between two neighbouring channels.
  struct Pair {
    C fast, slow, weighted;
    L weight, recent_peak;
  };

  L* feature(Index row) { return &features_[row * pooler_.blocks()]; }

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
        const L power = pooler_.bins_of(kPowers + c)[block] = norm(y);
        const L inverse = inverse_sqrt(power + kTiny<float>), magnitude = power * inverse;
        const C unit = y * inverse;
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
  // and how far the channels' rises differ. Rows 7 to 10: the largest rise, the height above the
  // floor, and the echo. Levels are averaged as logarithms, so that no channel can dominate.
  void describe_levels(Index channels) {
    const Index blocks = pooler_.blocks();
    const L slow_rate = rate(0.98f), share = 1.f / channels;
    std::fill_n(feature(0), 3 * blocks, 0.f);
    std::fill_n(feature(7), blocks, -1e3f);
    L overall = 0.f, powers[kMaxBandBlocks];
    std::fill_n(powers, blocks, kTiny<float>);
    for (Index c = 0; c < channels; ++c) {
      L *rise = pooler_.bands_of(kPowers + c), *mean = &mean_levels_[c * blocks];
      const L least = pooler_.least_power(kPowers + c);
      // A channel in a dropout, or muted in a call, counts as steady.
      const bool is_heard = least[0] > kTiny<float>;
      const L own_rate =
          !is_heard
              ? 0.f
              : max(slow_rate, 1.f / (frames_heard_[c] = std::min(frames_heard_[c] + 1, 1000)));
      for (Index b = 0; b < blocks; ++b) {
        const L level = is_heard ? log(rise[b] + least) : mean[b];
        powers[b] += (rise[b] + least) * share;
        overall += mean[b] += (level - mean[b]) * own_rate;
        rise[b] = level - mean[b];
        feature(0)[b] += rise[b] * share;
        feature(1)[b] += level * share;
        feature(7)[b] = max(feature(7)[b], rise[b]);
      }
    }
    const L centre = sum(overall) / (channels * bands().count());
    for (Index b = 0; b < blocks; ++b) {
      for (Index c = 0; c < channels; ++c)
        feature(2)[b] += abs(pooler_.bands_of(kPowers + c)[b] - feature(0)[b]) * share;
      feature(7)[b] = bounded((feature(7)[b] - feature(0)[b]) * 0.7f);
      feature(8)[b] = floors_[b].feature(feature(1)[b], frames_seen_);
      feature(9)[b] = pooler_.echo_feature(kEcho, b, powers[b]);
      feature(10)[b] = pooler_.playback_feature(kEcho, b);
      feature(0)[b] = bounded(feature(0)[b] * 0.5f);
      feature(1)[b] = bounded((feature(1)[b] - centre) * 0.25f);
      feature(2)[b] = bounded(feature(2)[b] * 2.f);
    }
  }

  BandPooler pooler_;
  Index channels_ = 0;
  int frames_seen_ = 0, frames_heard_[kMaxChannels];
  std::vector<Pair> pairs_;
  std::vector<L> mean_levels_, features_;
  NoiseFloor floors_[kMaxBandBlocks];
};

}  // namespace farfield
