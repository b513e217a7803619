// Superdirective beams around the horizon, with a bound on how much they raise sensor noise.
#pragma once

#include "health/api.hpp"
#include "spatial/beam_solver.hpp"
#include "stream/api.hpp"
#include "transforms/windows.hpp"

namespace farfield {

class FixedBeams {
  using C = ComplexLane<float>;
  using L = Lane<float>;

 public:
  static constexpr Index kCount = 12;

  FixedBeams(const std::vector<Point>& microphones_m, Index bins, Index rate_hz)
      : microphones_m_(microphones_m),
        channels_(microphones_m.size()),
        bins_(bins),
        samples_per_m_(rate_hz / kSoundMPerS),
        weights_(block_count<float>(bins) * kCount * channels_),
        steering_(kCount * channels_),
        delay_(bins),
        coherence_(channels_),
        loaded_(channels_),
        solver_(channels_, 0) {}

  const C* weights(Index block, Index beam) const {
    return &weights_[(block * kCount + beam) * channels_];
  }

  double distance_m(Index i, Index j) const {
    const Point &a = microphones_m_[i], &b = microphones_m_[j];
    return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
  }

  // Each beam passes its direction as the reference hears it.
  void design(Index reference, ChannelSet absent) {
    std::fill(weights_.begin(), weights_.end(), C::zero());
    for (Index beam = 0; beam < kCount; ++beam)
      for (Index c = 0; c < channels_; ++c)
        if (!absent[c]) steer(beam, c, reference);
    for (Index block = 0; block < block_count<float>(bins_); ++block) {
      model_diffuse_field(block, absent);
      solve(&weights_[block * kCount * channels_]);
    }
  }

 private:
  static constexpr float kLargestNoiseGain = 4;  // of uncorrelated noise, in power

  void steer(Index beam, Index channel, Index reference) {
    const Point &here = microphones_m_[channel], &there = microphones_m_[reference];
    const double azimuth = 2 * kPi * beam / kCount;
    const double farther_m =
        (there[0] - here[0]) * std::cos(azimuth) + (there[1] - here[1]) * std::sin(azimuth);
    const auto spectrum = view_of(delay_.data(), bins_);
    fill_delay(farther_m * samples_per_m_, spectrum);
    for (Index block = 0; block < block_count<float>(bins_); ++block)
      weights_[(block * kCount + beam) * channels_ + channel] = load_block(spectrum, block);
  }

  void model_diffuse_field(Index block, ChannelSet absent) {
    coherence_.clear();
    coherence_.add_to_diagonal(1.f);
    for (Index i = 0; i < channels_; ++i) {
      for (Index j = 0; j < i; ++j) {
        if (absent[i] || absent[j]) continue;
        const float step = kPi * distance_m(i, j) * samples_per_m_ / (bins_ - 1);
        float values[kLanes<float>];
        for (Index lane = 0; lane < kLanes<float>; ++lane) {
          const float phase = step * (block * kLanes<float> + lane);
          values[lane] = phase > 0 ? std::sin(phase) / phase : 1;
        }
        coherence_[i][j].re = load(values);
      }
    }
  }

  // Bisects for the least loading that keeps every beam within the bound.
  void solve(C* beams) {
    std::copy_n(beams, steering_.size(), steering_.begin());
    L low = 1e-4f, high = 10.f;
    for (int step = 0; step < 5; ++step) {
      const L middle = sqrt(low * high), gain = try_loading(middle, beams);
      low = where_less(kLargestNoiseGain, gain, middle, low);
      high = where_less(kLargestNoiseGain, gain, high, middle);
    }
    try_loading(high, beams);
  }

  L try_loading(L loading, C* beams) {
    loaded_.assign(coherence_, 1.f);
    loaded_.add_to_diagonal(loading);
    solver_.set_noise(loaded_);
    std::copy(steering_.begin(), steering_.end(), beams);
    L worst = 0.f;
    for (Index beam = 0; beam < kCount; ++beam, beams += channels_) {
      solver_.steer(beams);
      worst = max(worst, inner(beams, beams, channels_).re);
    }
    return worst;
  }

  std::vector<Point> microphones_m_;
  Index channels_, bins_;
  double samples_per_m_;
  std::vector<C> weights_, steering_;
  std::vector<std::complex<float>> delay_;
  Triangle<float> coherence_, loaded_;
  BeamSolver<float> solver_;
};

}  // namespace farfield
