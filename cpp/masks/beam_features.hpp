// What the postfilter hears of a frame: the beam's output, beside what the array hears from
// everywhere but the talker's place. A network may take only the first few of the features.
#pragma once

#include "masks/band_pooler.hpp"

namespace farfield {

class BeamFeatures {
  using L = Lane<float>;
  using C = ComplexLane<float>;
  enum Row {
    kBeam,
    kElsewhere,
    kArray,
    kShare,
    kAlignment,
    kStray,
    kBlocked,
    kHeard,
    kEcho,
    kAhead = kEcho + kEchoKinds,
    kRows = kAhead + 2
  };
  static constexpr Index kFramesAhead[] = {2, 4};

 public:
  BeamFeatures(const NetworkShape& shape, Index channels)
      : pooler_(shape, kRows),
        steering_(channels * BandPooler::kBinBlocks),
        features_(kBeamFeatures * pooler_.blocks()) {
    reset();
  }

  void reset() {
    frames_seen_ = 0;
    std::fill(steering_.begin(), steering_.end(), C::zero());
    for (auto& means : mean_levels_) std::fill(std::begin(means), std::end(means), 0.f);
  }

  const Bands& bands() const { return pooler_.bands(); }
  const L* rows() const { return features_.data(); }

  // Returns false, and learns nothing, if the frame is digital silence.
  bool extract(const BeamView& view, Index t) {
    const ComplexIn<float, 2> frame = within_network(view.spectra.swapped()[t]);
    if (std::exchange(channels_, frame.shape[0]) != frame.shape[0])
      std::fill(steering_.begin(), steering_.end(), C::zero());
    if (is_silent(frame)) return false;
    frames_seen_ = std::min(frames_seen_ + 1, 1000);
    split_powers(frame, within_network(view.beam[t]), within_network(view.speech_mask[t]),
                 within_network(view.stray[t]));
    pooler_.set(kHeard, view.heard_power[t]);
    pooler_.set_echo(kEcho, view.echo, t);
    for (Index n = 0; n < 2 && view.looks_ahead; ++n) {
      const auto later =
          within_network(view.beam[std::min(t + kFramesAhead[n], view.beam.shape[0] - 1)]);
      for (Index block = 0; block < block_count<float>(later.shape[0]); ++block)
        pooler_.bins_of(kAhead + n)[block] = norm(load_block(later, block));
    }
    pooler_.pool(view.looks_ahead ? kRows : kAhead);
    describe_levels(view.looks_ahead);
    return true;
  }

 private:
  static constexpr float kMemory = 0.98f;

  L* feature(Index row) { return &features_[row * pooler_.blocks()]; }

  void split_powers(ComplexIn<float, 2> frame, ComplexIn<float, 1> beam, In<float, 1> mask,
                    In<float, 1> stray) {
    const Index channels = frame.shape[0];
    for (Index block = 0; block < block_count<float>(frame.shape[1]); ++block) {
      const C output = load_block(beam, block);
      const L talker = load_block(mask, block), astray = load_block(stray, block);
      // The steering vector follows the amplitude, so that its square stays in range.
      const C pull = conj(output) * (talker * inverse_sqrt(norm(output) + kTiny<float>));
      C *steering = &steering_[block * channels], along = C::zero();
      L power = 0.f, length = kTiny<float>;
      for (Index c = 0; c < channels; ++c) {
        const C y = load_block(frame[c], block);
        along.add_conj(y, steering[c]);
        power += norm(y), length += norm(steering[c]);
        steering[c] *= kMemory, steering[c].add(y, pull);
      }
      // With one channel, what is left would be rounding error.
      const L aligned = channels == 1 ? power : min(norm(along * inverse_sqrt(length)), power);
      pooler_.bins_of(kBeam)[block] = norm(output);
      pooler_.bins_of(kElsewhere)[block] =
          (power - aligned) * (1.f / std::max<Index>(channels - 1, 1));
      pooler_.bins_of(kArray)[block] = power * (1.f / channels);
      pooler_.bins_of(kStray)[block] = astray;
      pooler_.bins_of(kBlocked)[block] = astray * power * (1.f / channels);
      pooler_.bins_of(kShare)[block] = talker;
      pooler_.bins_of(kAlignment)[block] = aligned / (power + kTiny<float>);
    }
  }

  void describe_levels(bool looks_ahead) {
    const L rate = std::max(1.f / frames_seen_, 1 - kMemory), least = pooler_.least_power(kArray);
    L overall = 0.f;
    for (Index b = 0; b < pooler_.blocks(); ++b) {
      const auto level = [&](Index row) { return log(pooler_.bands_of(row)[b] + least); };
      const L beam = level(kBeam), elsewhere = level(kElsewhere);
      overall += mean_levels_[0][b] += (beam - mean_levels_[0][b]) * rate;
      mean_levels_[1][b] += (elsewhere - mean_levels_[1][b]) * rate;
      feature(0)[b] = bounded((beam - mean_levels_[0][b]) * 0.5f);
      feature(1)[b] = beam;
      feature(2)[b] = channels_ == 1 ? 0.f : bounded((elsewhere - mean_levels_[1][b]) * 0.5f);
      feature(3)[b] = channels_ == 1 ? -1.f : bounded((beam - elsewhere) * 0.4f);
      feature(4)[b] = bounded((beam - level(kArray)) * 0.5f + 1.f);
      feature(5)[b] = pooler_.bands_of(kShare)[b] * 4.f - 1.f;
      feature(6)[b] = channels_ == 1 ? 0.f : pooler_.bands_of(kAlignment)[b] * 4.f - 2.f;
      feature(7)[b] = floors_[b].feature(beam, frames_seen_);
      feature(8)[b] = bounded((level(kHeard) - beam) * 0.4f - 0.5f);
      feature(9)[b] = pooler_.echo_feature(kEcho, b, pooler_.bands_of(kBeam)[b] + least);
      feature(10)[b] = pooler_.playback_feature(kEcho, b);
      feature(13)[b] =
          channels_ == 1 ? 0.f : bounded(log(pooler_.bands_of(kStray)[b] + 1e-3f) * 0.7f + 0.7f);
      feature(14)[b] = channels_ == 1 ? 0.f : bounded((beam - level(kBlocked)) * 0.4f);
      for (Index n = 0; n < 2; ++n)
        feature(11 + n)[b] = looks_ahead ? bounded((level(kAhead + n) - beam) * 0.5f) : 0.f;
    }
    const L centre = sum(overall) / bands().count();
    for (Index b = 0; b < pooler_.blocks(); ++b)
      feature(1)[b] = bounded((feature(1)[b] - centre) * 0.25f);
  }

  BandPooler pooler_;
  Index channels_ = 0;
  int frames_seen_ = 0;
  std::vector<C> steering_;
  std::vector<L> features_;
  L mean_levels_[2][kMaxBandBlocks];
  NoiseFloor floors_[kMaxBandBlocks];
};

}  // namespace farfield
