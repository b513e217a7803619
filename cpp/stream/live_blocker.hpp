// A blocking matrix that adapts while it runs.
#pragma once

#include "blocking/pair_scene.hpp"
#include "blocking/trinicon.hpp"
#include "blocking/wiener.hpp"
#include "stream/api.hpp"

namespace farfield {

// Block-online directional TRINICON. One round of it takes as many hops as a block has, and each
// hop does one small part of the round, so that none stalls.
class LiveBlocker {
  static constexpr Index kHopsPerRound = 16, kBlocks = 8, kIterations = 5;
  static constexpr double kSceneMemory = 0.997;  // per frame: about five seconds

 public:
  LiveBlocker(const PairConfig& config, Index rate_hz, Index taps, Index hop)
      : given_delay_(config.delay_s * rate_hz),
        spacing_samples_(config.spacing_s * rate_hz),

        taps_(taps),
        hop_(hop),
        length_(taps + (kBlocks + 1) * kHopsPerRound * hop),
        scene_(taps / 2 + 1, kSceneMemory),
        trinicon_(2, taps, adaptation(kHopsPerRound * hop), kBlocks),
        history_(2 * length_),
        filters_(4 * taps),
        reversed_(2 * taps),
        fixed_(config.blocker),
        coherence_(taps / 4 + 1) {}

  void reset(WienerFilter<float>& wiener) {
    std::fill(history_.begin(), history_.end(), 0.f);
    forget_scene();

    phase_ = 0;
    locate();
    publish(wiener);
  }

  PairScene& scene() { return scene_; }
  void forget_scene() { scene_.reset(); }

  // Takes a hop of each channel and writes three: both channels, late by half the filters' length
  // as the blocker's output is, and that output.
  void filter(In<float, 1> first, In<float, 1> second, Out<float, 2> out) {
    const Index start = length_ - (kHopsPerRound - phase_) * hop_;
    std::fill_n(out[2].data, hop_, 0.f);
    for (Index c = 0; c < 2; ++c) {
      float* newest = &history_[c * length_ + start];
      std::copy_n((c ? second : first).data, hop_, newest);
      std::copy_n(newest - taps_ / 2, hop_, out[c].data);
      convolve(newest - taps_ + 1, &reversed_[c * taps_], out[2].data);
    }
  }

  // Does this hop's part of the round.
  void adapt(WienerFilter<float>& wiener, bool held) {
    const Index phase = std::exchange(phase_, (phase_ + 1) % kHopsPerRound);
    if (phase_ == 0) {
      std::copy(history_.begin() + kHopsPerRound * hop_, history_.end(), history_.begin());
      return;
    }

    if (phase == 0) adapting_ = !held && fixed_.empty();
    if (phase == 2 * kIterations + 4) return publish(wiener);
    if (!adapting_) return;
    if (phase == 0)
      locate();
    else if (phase == 1)
      trinicon_.load(view_of(history_.data(), 2, length_), taps_);
    else if (phase < 2 * kIterations + 2)
      phase % 2 ? trinicon_.descend() : trinicon_.correlate();
    else if (phase == 2 * kIterations + 2)
      trinicon_.get_filters(filters());
  }

 private:
  static TriniconConfig adaptation(Index block_samples) {
    TriniconConfig config;
    config.block_samples = block_samples, config.constraint_weight = kConstraintWeight;
    config.step = 0.2;
    return config;
  }

  Out<float, 3> filters() { return view_of(filters_.data(), 2, 2, taps_); }

  // out[n] += sum over k of weights[k] samples[n + k]
  void convolve(const float* samples, const float* weights, float* out) const {
    constexpr Index kTile = 8, kTileSamples = kTile * kLanes<float>;
    Index n = 0;
    for (; n + kTileSamples <= hop_; n += kTileSamples) {
      Lane<float> sums[kTile];
      for (Index i = 0; i < kTile; ++i) sums[i] = load(out + n + i * kLanes<float>);
      for (Index k = 0; k < taps_; ++k)
        for (Index i = 0; i < kTile; ++i)
          sums[i] += load(samples + n + k + i * kLanes<float>) * weights[k];
      for (Index i = 0; i < kTile; ++i) store(sums[i], out + n + i * kLanes<float>);
    }
    using Row = Eigen::Map<const Eigen::VectorXf>;
    for (; n < hop_; ++n) out[n] += Row(samples + n, taps_).dot(Row(weights, taps_));
  }

  // Each round starts from the mask network's view: it knows who the talker is, and TRINICON,
  // left to itself through a pause, would go on to block the noise.
  void locate() {
    delay_ = std::isnan(given_delay_) ? scene_.talker_delay(spacing_samples_) : given_delay_;
    trinicon_.steer(delay_);
    scene_.start_filters(delay_, filters());
    trinicon_.set_filters(filters());
  }

  void publish(WienerFilter<float>& wiener) {
    const In<float, 2> blocker = fixed_.empty() ? In<float, 2>(filters().swapped()[0])
                                                : In<float, 2>(view_of(fixed_.data(), 2, taps_));
    for (Index c = 0; c < 2; ++c)
      std::reverse_copy(blocker[c].begin(), blocker[c].end(), &reversed_[c * taps_]);
    const auto coherence = view_of(coherence_.data(), coherence_.size());
    scene_.noise_coherence(spacing_samples_, coherence);
    wiener.tune(blocker, coherence, delay_);
  }

  double given_delay_, spacing_samples_, delay_ = 0;
  Index taps_, hop_, length_, phase_ = 0;
  bool adapting_ = false;
  MaskedPairScene scene_;
  Trinicon<float> trinicon_;
  std::vector<float> history_, filters_, reversed_, fixed_;
  std::vector<std::complex<float>> coherence_;
};

}  // namespace farfield
