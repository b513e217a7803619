// What a few frames of speech say about where it comes from.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "masks/api.hpp"
#include "numerics/fft.hpp"
#include "numerics/packing.hpp"
#include "transforms/windows.hpp"

namespace farfield {

using MicrophonePair = std::array<Index, 2>;
inline constexpr Index kLongestLag = 48, kLags = 2 * kLongestLag;  // a metre either way
inline constexpr Index kFramesPerGlimpse = 4;

// All pairs of a small array, and otherwise sixteen: the farthest apart in number first, since
// those are usually the farthest apart in space.
inline std::vector<MicrophonePair> pairs_among(Index microphones) {
  constexpr std::size_t kMostPairs = 16;
  std::vector<MicrophonePair> pairs;
  const Index stride = ceil_div(microphones, kMostPairs);
  for (Index gap = microphones / 2; gap > 0; --gap)
    for (Index c = 0; c < (2 * gap == microphones ? gap : microphones) && pairs.size() < kMostPairs;
         c += stride)
      pairs.push_back({c, (c + gap) % microphones});
  return pairs;
}

// Everything in it is a sum over bins and frames, so glimpses add up.
struct Glimpse {
  Glimpse(Index microphones, Index pairs)
      : correlations(Eigen::ArrayXf::Zero(pairs * kLags)),
        powers(Eigen::ArrayXf::Zero(microphones)) {}

  void add(const Glimpse& other, float gain = 1) {
    correlations += other.correlations * gain, powers += other.powers * gain,
        mass += other.mass * gain;
  }
  void scale(float gain) { correlations *= gain, powers *= gain, mass *= gain; }
  void clear() { correlations.setZero(), powers.setZero(), mass = 0; }

  Eigen::ArrayXf correlations;  // (pairs, kLags), of phase alone
  Eigen::ArrayXf powers;        // of the speech at each microphone
  float mass = 0;               // in frames of which every bin is fresh speech
};

// Weighs each bin by the speech mask and by how suddenly it rises. Sudden sound has come straight
// from its source, while reverberation is alike at close microphones and would draw each delay to
// zero.
class Glimpser {
  using L = Lane<float>;
  using C = ComplexLane<float>;
  static constexpr Index kWidth = kLanes<float>, kFirstBin = 16, kEndBin = 480;

 public:
  Glimpser(Index microphones, Index bins)
      : microphones_(microphones),
        blocks_((std::min(bins / 16 * 16, kEndBin) - kFirstBin) / kWidth),
        pairs_(pairs_among(microphones)),
        fft_(kLagsPerFrame),
        cross_(block_count<float>(pairs_.size()) * kWidth * blocks_),
        recent_(blocks_),
        glimpse_(microphones, pairs_.size()),
        frame_powers_(microphones),
        floors_(microphones) {
    reset();
  }

  void reset() {
    std::fill(cross_.begin(), cross_.end(), C::zero());
    std::fill(recent_.begin(), recent_.end(), 0.f);
    frames_ = 0, floors_ = std::numeric_limits<float>::max();
  }

  const std::vector<MicrophonePair>& pairs() const { return pairs_; }
  Glimpse empty() const { return {microphones_, Index(pairs_.size())}; }

  // Takes a (microphones, bins) frame. Returns whether it completes a glimpse.
  bool observe(ComplexIn<float, 2> frame, In<float, 1> mask, float presence) {
    if (frames_ == 0) glimpse_.clear();
    L mass = 0.f, masked[kMaxChannels], plain[kMaxChannels];
    std::fill_n(masked, microphones_, 0.f), std::fill_n(plain, microphones_, 0.f);
    for (Index b = 0; b < blocks_; ++b) {
      const Index block = b + kFirstBin / kWidth;
      const L sure = load_block(mask, block) * presence, speech = sure * sure;
      C units[kMaxChannels];
      L total = kTiny<float>;
      for (Index c = 0; c < microphones_; ++c) {
        const C y = load_block(frame[c], block);
        const L power = norm(y);
        units[c] = y * inverse_sqrt(power + kTiny<float>);
        total += power, masked[c] += power * speech, plain[c] += power;
      }
      const L weight = speech * max(1.f - recent_[b] * kLeastRise / total, 0.f);
      recent_[b] += (total - recent_[b]) * kRecentRate;
      mass += weight;
      for (std::size_t p = 0; p < pairs_.size(); ++p)
        cross_[p * blocks_ + b].add_conj(units[pairs_[p][0]] * weight, units[pairs_[p][1]]);
    }
    for (Index c = 0; c < microphones_; ++c) {
      // A channel that is only loud, and no louder when someone speaks, hears no one.
      const float power = sum(plain[c]);
      floors_[c] = std::min(power, std::max(floors_[c], power * 1e-6f) * 1.02f);
      frame_powers_[c] =
          sum(masked[c]) * std::max(1 - 2 * floors_[c] / (power + kTiny<float>), 0.f);
    }
    glimpse_.powers += frame_powers_, glimpse_.mass += sum(mass) / kBinsPerFrame;
    if ((frames_ = (frames_ + 1) % kFramesPerGlimpse) == 0) correlate();
    return frames_ == 0;
  }

  const Glimpse& glimpse() const { return glimpse_; }
  const Eigen::ArrayXf& frame_powers() const { return frame_powers_; }

 private:
  static constexpr float kBinsPerFrame = kEndBin - kFirstBin;
  static constexpr float kLeastRise = 1.5f, kRecentRate = 0.3f;  // in power, over the last 50 ms

  void correlate() {
    const Index count = pairs_.size();
    for (Index first = 0; first < count; first += kWidth) {
      std::fill_n(fft_.bins(), fft_.bin_count(), C::zero());
      C* bins = fft_.bins() + kFirstBin;
      for (Index b = 0; b < blocks_; ++b, bins += kWidth) {
        C* rows = &cross_[first * blocks_ + b];
        transpose(&rows->re[0], 2 * kWidth * blocks_, &bins->re[0], 2 * kWidth);
        transpose(&rows->im[0], 2 * kWidth * blocks_, &bins->im[0], 2 * kWidth);
      }
      fft_.inverse();
      for (Index p = first; p < std::min(first + kWidth, count); ++p)
        for (Index n = 0; n < kLags; ++n)
          glimpse_.correlations[p * kLags + n] =
              fft_.samples()[(n - kLongestLag) & (kLagsPerFrame - 1)][p - first] *
              (0.5f / kBinsPerFrame);
    }
    std::fill(cross_.begin(), cross_.end(), C::zero());
  }

  Index microphones_, blocks_, frames_ = 0;
  std::vector<MicrophonePair> pairs_;
  RealFft<float> fft_;
  std::vector<C> cross_;
  std::vector<L> recent_;
  Glimpse glimpse_;
  Eigen::ArrayXf frame_powers_, floors_;
};

}  // namespace farfield
