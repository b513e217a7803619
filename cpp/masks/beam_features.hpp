// What the postfilter's network hears of a frame: the beam's output, beside what the array hears
// from everywhere but the talker's place.
#pragma once

#include "masks/band_pooler.hpp"

namespace farfield {

class BeamFeatures {
  using L = Lane<float>;
  using C = ComplexLane<float>;
  enum Row { kBeam, kElsewhere, kArray, kShare, kAlignment, kRows };

 public:
  explicit BeamFeatures(Index channels)
      : pooler_(kRows), steering_(channels * BandPooler::kBinBlocks, C::zero()) {}

  const Bands& bands() const { return pooler_.bands(); }

  // Reads (channels, bins) and two of (bins), and writes kFeatures rows. Returns false, and learns
  // nothing, if the frame is digital silence.
  bool extract(ComplexIn<float, 2> frame, ComplexIn<float, 1> beam, In<float, 1> share,
               BandRow* features) {
    frame.shape[1] = beam.shape[0] = share.shape[0] = std::min(frame.shape[1], kNetworkBins);
    if (is_silent(frame)) return false;
    frames_seen_ = std::min(frames_seen_ + 1, 1000);
    split_powers(frame, beam, share);
    pooler_.pool(kRows);
    describe_levels(features);
    return true;
  }

 private:
  static constexpr float kMemory = 0.98f;

  void split_powers(ComplexIn<float, 2> frame, ComplexIn<float, 1> beam, In<float, 1> share) {
    const Index channels = frame.shape[0];
    for (Index block = 0; block < block_count<float>(frame.shape[1]); ++block) {
      const C output = load_block(beam, block);
      const L talker = load_block(share, block);
      // The steering vector follows the amplitude, so that its square stays in range.
      const C pull = conj(output) * (talker / sqrt(norm(output) + kTiny<float>));
      C *steering = &steering_[block * channels], along = C::zero();
      L power = 0.f, length = kTiny<float>;
      for (Index c = 0; c < channels; ++c) {
        const C y = load_block(frame[c], block);
        along.add_conj(y, steering[c]);
        power += norm(y), length += norm(steering[c]);
        steering[c] *= kMemory, steering[c].add(y, pull);
      }
      const L aligned = min(norm(along * (1.f / sqrt(length))), power);
      pooler_.bins_of(kBeam)[block] = norm(output);
      pooler_.bins_of(kElsewhere)[block] =
          (power - aligned) * (1.f / std::max<Index>(channels - 1, 1));
      pooler_.bins_of(kArray)[block] = power * (1.f / channels);
      pooler_.bins_of(kShare)[block] = talker;
      pooler_.bins_of(kAlignment)[block] = aligned / (power + kTiny<float>);
    }
  }

  void describe_levels(BandRow* features) {
    const L rate = std::max(1.f / frames_seen_, 1 - kMemory);
    L total = 0.f, overall = 0.f;
    for (Index b = 0; b < kBandBlocks; ++b) total += pooler_.bands_of(kArray)[b];
    const L floor = sum(total) * (1e-8f / kBands) + kTiny<float>;
    for (Index b = 0; b < kBandBlocks; ++b) {
      const auto level = [&](Row row) { return log(pooler_.bands_of(row)[b] + floor); };
      const L beam = level(kBeam), elsewhere = level(kElsewhere);
      overall += mean_levels_[0][b] += (beam - mean_levels_[0][b]) * rate;
      mean_levels_[1][b] += (elsewhere - mean_levels_[1][b]) * rate;
      features[0][b] = bounded((beam - mean_levels_[0][b]) * 0.5f);
      features[1][b] = beam;
      features[2][b] = bounded((elsewhere - mean_levels_[1][b]) * 0.5f);
      features[3][b] = bounded((beam - elsewhere) * 0.4f);
      features[4][b] = bounded((beam - level(kArray)) * 0.5f + 1.f);
      features[5][b] = pooler_.bands_of(kShare)[b] * 4.f - 1.f;
      features[6][b] = pooler_.bands_of(kAlignment)[b] * 4.f - 2.f;
    }
    const L centre = sum(overall) / kBands;
    for (L& level : features[1]) level = bounded((level - centre) * 0.25f);
  }

  BandPooler pooler_;
  int frames_seen_ = 0;
  std::vector<C> steering_;
  BandRow mean_levels_[2] = {};
};

}  // namespace farfield
