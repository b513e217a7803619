// Noise suppression from a blocking matrix's output (Maas et al. 2011, section 2.2).
#pragma once

#include "blocking/api.hpp"
#include "numerics/fft.hpp"
#include "numerics/packing.hpp"
#include "transforms/windows.hpp"

namespace farfield {

template <class T>
class WienerFilter {
  using L = Lane<T>;
  using C = ComplexLane<T>;

 public:
  WienerFilter(Index subbands, Index taps, const WienerConfig& config)
      : config_(config),
        subbands_(subbands),
        fft_(2 * (subbands - 1) * ceil_div(taps, 2 * (subbands - 1))),
        responses_(2 * fft_.bin_count()),
        noise_scales_(subbands),
        advance_(subbands),
        blocks_(block_count<T>(subbands)) {
    reset();
  }

  void reset() { std::fill(blocks_.begin(), blocks_.end(), Block{T(0), {T(0), T(0)}}); }

  // `blocker` is (2, taps). `coherence` is the noise's, E[n0 n1*] over their mean power.
  void tune(In<T, 2> blocker, ComplexIn<T, 1> coherence, double delay_samples) {
    const auto responses = view_of(responses_.data(), 2, fft_.bin_count());
    for (Index block = 0; block < block_count<T>(2); ++block) {
      std::fill_n(fft_.samples(), fft_.size(), T(0));
      load_block(blocker.swapped(), block, fft_.samples());
      fft_.forward();
      store_block(fft_.bins(), block, responses.swapped());
    }
    const Index spread = fft_.size() / (2 * (subbands_ - 1));
    for (Index k = 0; k < subbands_; ++k) {
      T response = 0, weights = 0, energy = 0;
      // A subband takes in the finer bins around its centre.
      for (Index offset = 1 - spread; offset < spread; ++offset) {
        const Index f = std::clamp<Index>(k * spread + offset, 0, fft_.bin_count() - 1);
        const T weight = spread - std::abs(offset);
        const std::complex<T> a = responses[0][f], b = responses[1][f];
        energy += weight * (std::norm(a) + std::norm(b));
        response += weight * 2 * (a * std::conj(b) * coherence[k]).real();
        weights += weight;
      }
      // Where the blocker cancels the noise too, its output tells little: mostly leaked speech.
      const T real = std::max(energy + response, T(0.05) * energy) / weights;
      const T all_pass = std::max(2 * (1 + coherence[k].real()), T(0.2));
      noise_scales_[k] =
          config_.noise_factor / ((config_.real_response ? real : all_pass) + T(1e-12));
    }
    fill_delay(-delay_samples, view_of(advance_.data(), subbands_));
  }

  // (2, subbands) and (subbands) to (2, subbands), or to their mean in (1, subbands).
  void step(ComplexIn<T, 2> channels, ComplexIn<T, 1> noise, ComplexOut<T, 2> output) {
    const L rate = T(1 - config_.smoothing), floor = T(config_.gain_floor);
    for (Index index = 0; index < block_count<T>(subbands_); ++index) {
      Block& block = blocks_[index];
      block.noise_power += (norm(load_block(noise, index)) - block.noise_power) * rate;
      const L noise_power =
          block.noise_power * load_block(view_of(noise_scales_.data(), subbands_), index);
      C filtered[2];
      for (Index c = 0; c < 2; ++c) {
        const C v = load_block(channels[c], index);
        const L power = block.powers[c] += (norm(v) - block.powers[c]) * rate;
        filtered[c] = v * max(T(1) - noise_power / (power + kTiny<T>), floor);
      }
      if (output.shape[0] == 1) {
        filtered[0].add(filtered[1], load_block(view_of(advance_.data(), subbands_), index));
        filtered[0] *= T(0.5);
      }
      for (Index c = 0; c < output.shape[0]; ++c) store_block(filtered[c], index, output[c]);
    }
  }

 private:
  struct Block {
    L noise_power, powers[2];
  };

  WienerConfig config_;
  Index subbands_;
  RealFft<T> fft_;
  std::vector<std::complex<T>> responses_;
  std::vector<T> noise_scales_;
  std::vector<std::complex<T>> advance_;
  std::vector<Block> blocks_;
};

}  // namespace farfield
