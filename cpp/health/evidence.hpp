// Running measurements of how the channels of an array resemble each other.
#pragma once

#include <cmath>
#include <vector>

#include "health/api.hpp"
#include "numerics/packing.hpp"

namespace farfield {

class ChannelEvidence {
  using L = Lane<float>;
  using C = ComplexLane<float>;
  // In bins of about 15.6 Hz, and a whole number of the widest lanes apart.
  static constexpr Index kEdges[] = {8, 24, 40, 56, 88, 136, 200, 296, 440};
  // A frame's traits are its log power in each band, then its amplitude.
  static constexpr Index kBands = 8, kAmplitude = kBands, kTraits = kBands + 1, kBassBands = 2;
  static constexpr Index kFirstTrebleBin = 136, kFirstPhaseBin = 24, kLags = 7;
  static constexpr Index kPhaseBlocks = 32 / kLanes<float>;

 public:
  // `memory` is the factor by which a frame's weight falls with each later frame. The costlier
  // measurements are taken on one frame in `stride`.
  ChannelEvidence(Index channels, double memory, Index stride)
      : channels_(channels),
        stride_(stride),
        memory_(memory),
        each_(channels),
        pairs_(channels * channels),
        phasors_(kLags * channels * kPhaseBlocks),
        phase_sums_(channels * channels * kLags * kPhaseBlocks) {
    reset();
  }

  void reset() {
    weight_ = phase_weight_ = power_ = 0, turn_ = newest_ = 0;

    std::fill(each_.begin(), each_.end(), Channel{});
    std::fill(pairs_.begin(), pairs_.end(), Pair{});
    std::fill(phasors_.begin(), phasors_.end(), C::zero());
    std::fill(phase_sums_.begin(), phase_sums_.end(), C::zero());
  }

  // Takes in a (channels, bins) frame, unless it is digital silence. The `gappy` channels
  // are known to have a dropout somewhere in it.
  void observe(ComplexIn<float, 2> frame, ChannelSet gappy = {}) {
    double traits[kMaxChannels][kTraits];
    traits[0][kAmplitude] = 0;
    Index loudest = 0;
    for (Index c = 0; c < channels_; ++c) {
      measure(frame[c], traits[c]);
      if (traits[c][kAmplitude] > traits[loudest][kAmplitude]) loudest = c;
    }
    if (traits[loudest][kAmplitude] < 1e-17) return;
    weight_ = memory_ * weight_ + 1;
    // A click that all channels share must not outweigh the rest of the evidence, but one channel's
    // crackle must. So a frame is scaled down by how far its quietest channel stands out.
    Index quietest = loudest;
    bool silent[kMaxChannels], stands_out = true;
    for (Index c = 0; c < channels_; ++c) {
      // A constant leaves only rounding error above its first bins.
      const double amplitude = traits[c][kAmplitude], offset = std::abs(frame[c][0].real());
      silent[c] = amplitude < 1e-5 * std::max(traits[loudest][kAmplitude], offset);
      accumulate(each_[c].silent, silent[c]);
      stands_out &= c == loudest || 2 * amplitude < traits[loudest][kAmplitude];
      each_[c].is_silent_now = silent[c];
      silent[c] |= gappy[c];
      if (!silent[c] && amplitude < traits[quietest][kAmplitude]) quietest = c;
    }
    // A dropout counts as silence alone. Its plunge would otherwise swamp the similarities.
    for (Index c = 0; c < channels_; ++c)
      if (silent[c] && c != quietest) std::copy_n(traits[quietest], kTraits, traits[c]);
    const double shared_power = std::pow(traits[quietest][kAmplitude], 2),
                 most = 30 * power_ / weight_;
    const double gain = power_ > 0 ? std::min(most / shared_power, 1.) : 1;
    accumulate(power_, gain * shared_power);
    for (Index c = 0; c < channels_; ++c) {
      double* own = traits[c];
      own[kAmplitude] *= std::sqrt(gain);
      const double power = own[kAmplitude] * own[kAmplitude], tilt = own[1] - own[5];
      Channel& channel = each_[c];

      accumulate(channel.power, power);
      const bool is_own_voice =
          c == loudest && stands_out && kDecibels * tilt + kBandwidthRatioDb > kVowelTiltDb;
      accumulate(channel.own_voice, is_own_voice ? own[kAmplitude] : 0);
      accumulate(channel.tilt, power * tilt);
      accumulate(channel.tilt_squared, power * tilt * tilt);
      for (Index k = 0; k < kTraits; ++k) accumulate(channel.traits[k], own[k]);
      for (Index d = 0; d <= c; ++d)
        for (Index k = 0; k < kTraits; ++k)
          accumulate(pairs_[c * channels_ + d].traits[k], own[k] * traits[d][k]);
    }
    remember_phases(frame);
    if (turn_ == 0) compare_waveforms(frame, gain), compare_phases();
    turn_ = (turn_ + 1) % stride_;
  }

  Index channels() const { return channels_; }
  double frames() const { return weight_; }
  double power(Index c) const { return each_[c].power; }
  bool is_silent_now(Index c) const { return each_[c].is_silent_now; }
  double silent_share(Index c) const { return weight_ > 0 ? each_[c].silent / weight_ : 1; }

  // How well two channels rise and fall together, up to 1. This survives distance and shadowing,
  // which phase does not. Log power shows faults in quiet passages, and amplitude shows bursts.
  double similarity(Index c, Index d) const {
    return std::min(correlation(c, d, 0, kBands), correlation(c, d, kAmplitude, kTraits));
  }

  // How much the ratio of two channels' bass levels varies, in dB.
  double level_wander_db(Index c, Index d) const {
    const auto bass = [&](Index a, Index b) {
      return covariance(a, b, 0, kBassBands) / kBassBands;
    };
    return kDecibels * std::sqrt(std::max(bass(c, c) + bass(d, d) - 2 * bass(c, d), 0.));
  }

  // How far the loud frames fall from 500 Hz to 2.5 kHz, in dB: about 20 for speech, 0 for clicks.
  double tilt_db(Index c) const {
    return kDecibels * each_[c].tilt / (each_[c].power + 1e-300) + kBandwidthRatioDb;
  }

  // How much of the amplitude lies in frames that fall as vowels do, and that are 6 dB louder here
  // than on any other channel.
  double own_voice_share(Index c) const {
    return each_[c].own_voice / (each_[c].traits[kAmplitude] + 1e-300);
  }

  // How much the spectral tilt of the loud frames varies, in dB: much for speech, little for hiss.
  double liveliness_db(Index c) const {
    const Channel& channel = each_[c];
    const double power = channel.power + 1e-300, mean = channel.tilt / power;
    return kDecibels * std::sqrt(std::max(channel.tilt_squared / power - mean * mean, 0.));
  }

  // The correlation coefficient of the waveforms above 2 kHz, where real microphones differ.
  double treble_correlation(Index c, Index d) const {
    return pair(c, d).treble / (std::sqrt(pair(c, c).treble * pair(d, d).treble) + 1e-300);
  }

  // How steady the phase between c and the same or an earlier frame of d is, up to 1.
  double phase_lock(Index c, Index d) const {
    double best = 0;
    for (Index lag = 0; lag < kLags; ++lag) {
      const C* sums = &phase_sums_[((c * channels_ + d) * kLags + lag) * kPhaseBlocks];
      L total = 0.f;
      for (Index block = 0; block < kPhaseBlocks; ++block) total += sqrt(norm(sums[block]));
      best = std::max<double>(best, sum(total));
    }
    return best / (phase_weight_ * kPhaseBlocks * kLanes<float>);
  }

 private:
  static constexpr double kDecibels = 4.342944819;  // per unit of natural log power
  static constexpr double kBandwidthRatioDb = 6, kVowelTiltDb = 10;

  struct Channel {
    double silent, power, own_voice, tilt, tilt_squared, traits[kTraits];
    bool is_silent_now;
  };
  struct Pair {
    double treble, traits[kTraits];
  };

  void accumulate(double& total, double value) const { total = memory_ * total + value; }
  const Pair& pair(Index c, Index d) const {
    return pairs_[std::max(c, d) * channels_ + std::min(c, d)];
  }

  double covariance(Index c, Index d, Index first_trait, Index end_trait) const {
    double total = 0;
    for (Index k = first_trait; k < end_trait; ++k)
      total += pair(c, d).traits[k] - each_[c].traits[k] * each_[d].traits[k] / weight_;
    return total / weight_;
  }

  double correlation(Index c, Index d, Index first, Index end) const {
    const double variances = covariance(c, c, first, end) * covariance(d, d, first, end);
    return variances > 0 ? covariance(c, d, first, end) / std::sqrt(variances) : 0;
  }

  static ComplexIn<float, 1> between(ComplexIn<float, 1> bins, Index first, Index end) {
    return bins.slice(0, first, std::max<Index>(std::min(end, bins.shape[0]) - first, 0));
  }

  static void measure(ComplexIn<float, 1> bins, double* traits) {
    float powers[kBands], total = 0;
    for (Index band = 0; band < kBands; ++band) {
      const auto part = between(bins, kEdges[band], kEdges[band + 1]);
      L power = 0.f;
      for (Index block = 0; block < block_count<float>(part.shape[0]); ++block)
        power += norm(load_block(part, block));
      total += powers[band] = sum(power);
    }
    // Empty bands, as in audio that was once at a lower rate, then follow the total.
    for (Index band = 0; band < kBands; ++band)
      traits[band] = std::log(powers[band] + 1e-5f * total + kTiny<float>);
    traits[kAmplitude] = std::sqrt(total);
  }

  void remember_phases(ComplexIn<float, 2> frame) {
    newest_ = (newest_ + 1) % kLags;
    for (Index c = 0; c < channels_; ++c) {
      for (Index block = 0; block < kPhaseBlocks; ++block) {
        const C y = load(frame[c].data + kFirstPhaseBin + block * kLanes<float>);
        phasors_[(newest_ * channels_ + c) * kPhaseBlocks + block] =
            y * inverse_sqrt(norm(y) + kTiny<float>);
      }
    }
  }

  void compare_phases() {
    const float kept = std::pow(memory_, stride_);
    phase_weight_ = kept * phase_weight_ + 1;
    C* sums = phase_sums_.data();
    for (Index c = 0; c < channels_; ++c) {
      const C* now = &phasors_[(newest_ * channels_ + c) * kPhaseBlocks];
      for (Index d = 0; d < channels_; ++d) {
        for (Index lag = 0; lag < kLags; ++lag) {
          const Index slot = (newest_ + kLags - lag) % kLags;
          const C* then = &phasors_[(slot * channels_ + d) * kPhaseBlocks];
          for (Index block = 0; block < kPhaseBlocks; ++block)
            (*sums++ *= kept).add_conj(now[block], then[block]);
        }
      }
    }
  }

  void compare_waveforms(ComplexIn<float, 2> frame, double gain) {
    const double kept = std::pow(memory_, stride_);
    const Index end = std::min(frame.shape[1], kEdges[kBands]);
    for (Index c = 0; c < channels_; ++c) {
      for (Index d = 0; d <= c; ++d) {
        using Parts = Eigen::Map<const Eigen::VectorXf>;
        const auto treble = [&](Index channel) {
          return Parts(reinterpret_cast<const float*>(frame[channel].data + kFirstTrebleBin),
                       2 * (end - kFirstTrebleBin));
        };
        double& total = pairs_[c * channels_ + d].treble;
        total = kept * total + gain * treble(c).dot(treble(d));
      }
    }
  }

  Index channels_, stride_, turn_ = 0, newest_ = 0;
  double memory_, weight_ = 0, phase_weight_ = 0, power_ = 0;
  std::vector<Channel> each_;
  std::vector<Pair> pairs_;
  std::vector<C> phasors_, phase_sums_;
};

}  // namespace farfield
