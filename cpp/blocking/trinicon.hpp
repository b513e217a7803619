// Broadband TRINICON with second-order statistics and the natural gradient (Aichner, Buchner, Yan
// and Kellermann 2006), and the directional constraint of Maas et al. 2011.
#pragma once

#include "blocking/api.hpp"
#include "blocking/demixer.hpp"

namespace farfield {

// After `load`, one iteration is `correlate`, then `descend`. They are separate calls so
// that a stream can spread them over its hops.
template <class T>
class Trinicon {
  using L = Lane<T>;
  using C = ComplexLane<T>;

  using Batch = typename Demixer<T>::Batch;

 public:
  Trinicon(Index channels, Index taps, const TriniconConfig& config, Index blocks)
      : config_(config),
        demixer_(channels, 2, taps, config.block_samples),
        bins_(demixer_.bins()),
        blocks_(blocks),
        batches_(block_count<T>(blocks), demixer_.make_batch()),
        filters_(2 * channels * taps),
        steering_(bins_),
        gradients_(2 * channels * bins_),
        correlations_(2 * bins_),
        curvatures_(2 * bins_),
        floor_(bins_),
        first_output_(bins_),
        powers_(2 * bins_),
        steps_(taps) {
    steer(config.delay_samples);
  }

  // Filters are packed (channels, 2, taps).
  void set_filters(In<T, 3> from) {
    std::copy_n(from.data, filters_.size(), filters_.data());
    demixer_.set_filters(filters());
  }

  void get_filters(Out<T, 3> to) const { std::copy(filters_.begin(), filters_.end(), to.data); }

  // The online step: `kept` moves towards the adapted filters, and adaptation goes on from there.
  void blend_into(Out<T, 3> kept) {
    const T memory = config_.memory;
    for (std::size_t n = 0; n < filters_.size(); ++n)
      kept.data[n] = memory * kept.data[n] + (1 - memory) * filters_[n];
    set_filters(kept);
  }

  void steer(double delay_samples) { fill_delay(delay_samples, view_of(steering_.data(), bins_)); }

  // Takes in the blocks that start at sample `first`.
  void load(In<T, 2> audio, Index first) {
    for (Index block = 0; block < blocks_; block += kLanes<T>)
      demixer_.load(audio, first + block * config_.block_samples,
                    std::min(kLanes<T>, blocks_ - block), batches_[block / kLanes<T>]);
    if (config_.per_frequency) set_floor();
  }

  // Writes the outputs of the loaded blocks, which start at index `first`.
  void write(Index first, Out<T, 2> outputs) {
    for (const Batch& batch : batches_) {
      demixer_.write(batch, first, outputs);
      first += kLanes<T> * config_.block_samples;
    }
  }

  void correlate() {
    std::fill(correlations_.begin(), correlations_.end(), T(0));
    // Too few blocks give too rough a curvature, so earlier ones make up the number.
    const T kept = std::max(1 - T(blocks_) / 8, T(0));
    for (T& curvature : curvatures_) curvature *= kept;
    curvature_blocks_ = kept * curvature_blocks_ + blocks_;
    for (const Batch& batch : batches_) correlate(batch);
  }

  // Correlates the sums with the other output's filters, keeps the filters' own taps, and steps.
  void descend() {
    const Index rows = 2 * demixer_.channels();
    const auto gradients = view_of(gradients_.data(), rows, bins_);
    for (Index block = 0; block < block_count<T>(bins_); ++block) form_gradients(block, gradients);

    RealFft<T>& fft = demixer_.fft();
    const L step = T(config_.step / fft.size());
    for (Index block = 0; block < block_count<T>(rows); ++block) {
      load_block(gradients.swapped(), block, fft.bins());
      fft.inverse();
      load_block(filters().swapped(), block, steps_.data());
      for (Index n = 0; n < demixer_.taps(); ++n) steps_[n] -= fft.samples()[n] * step;
      store_block(steps_.data(), block, filters().swapped());
    }
    demixer_.set_filters(filters());
  }

 private:
  Out<T, 2> filters() { return view_of(filters_.data(), 2 * demixer_.channels(), demixer_.taps()); }

  // The regularisation follows the input's mean spectrum, so the level does not matter.
  void set_floor() {
    // An output has block_samples() of the transform's samples, at size() times the batch's scale.
    const T scale =
        T(demixer_.fft().size()) * demixer_.block_samples() / (blocks_ * demixer_.channels());
    T total = 0;
    for (Index f = 0; f < bins_; ++f) {
      L power = T(0);
      for (const Batch& batch : batches_)
        for (Index c = 0; c < demixer_.channels(); ++c) power += norm(batch[c * bins_ + f]);
      total += floor_[f] = sum(power) * scale;
    }
    for (T& floor : floor_) floor = T(0.003) * (floor + T(1e-5) * total / bins_) + kTiny<T>;
  }

  // Adds the outputs' cross-correlation over all lags, divided by each output's power.
  void correlate(const Batch& batch) {
    const L first_power = transform_output(batch, 0);
    std::copy_n(demixer_.fft().bins(), bins_, first_output_.data());
    const L second_power = transform_output(batch, 1);
    const C *first = first_output_.data(), *second = demixer_.fft().bins();
    std::complex<T>* correlations = correlations_.data();
    const auto add = [&, bins = bins_](Index f, L first_weight, L second_weight) {
      const C cross = times_conj(first[f], second[f]);
      correlations[f] +=
          std::complex<T>(sum(cross.re * first_weight), sum(cross.im * first_weight));
      correlations[bins + f] +=
          std::complex<T>(sum(cross.re * second_weight), -sum(cross.im * second_weight));
    };
    if (!config_.per_frequency) {
      const L first_weight = broadband_weight(first_power);
      const L second_weight = broadband_weight(second_power);
      for (Index f = 0; f < bins_; ++f) add(f, first_weight, second_weight);
      return;
    }
    smooth_power(first, &powers_[0]);
    smooth_power(second, &powers_[bins_]);
    for (Index f = 0; f < bins_; ++f) {
      const L a = powers_[f], b = powers_[bins_ + f], floor = floor_[f];
      const L first_weight = T(1) / (a + floor), second_weight = T(1) / (b + floor);
      add(f, first_weight, second_weight);
      curvatures_[f] += sum(norm(second[f]) * first_weight);
      curvatures_[bins_ + f] += sum(norm(first[f]) * second_weight);
    }
  }

  // Leaves the spectrum of one output's blocks, padded so that their correlation is not circular,
  // in fft().bins(). Returns their mean power.
  L transform_output(const Batch& batch, Index output) {
    RealFft<T>& fft = demixer_.fft();
    const Index count = demixer_.block_samples();
    L *samples = demixer_.filter(batch, output), even = T(0), odd = T(0);
    for (Index n = 0; n + 1 < count; n += 2)
      even += samples[n] * samples[n], odd += samples[n + 1] * samples[n + 1];
    if (count % 2) even += samples[count - 1] * samples[count - 1];
    std::fill(fft.samples(), samples, T(0));
    std::fill(samples + count, fft.samples() + fft.size(), T(0));
    fft.forward();
    return (even + odd) * (T(1) / count);
  }

  L broadband_weight(L power) const {
    for (Index lane = 0; lane < kLanes<T>; ++lane) {
      const double own = power[lane], quiet = std::exp(-own / config_.sigma2_0);
      const double divisor = own + kEpsilon<double> + config_.delta_max * quiet;
      power[lane] = 1 / (divisor * demixer_.block_samples());
    }
    return power;
  }

  // One block's periodogram is too rough to divide by.
  void smooth_power(const C* spectrum, L* power) const {
    const L rate = T(0.08), kept = T(1) - rate;
    L running = norm(spectrum[0]);
    for (Index f = 0; f < bins_; ++f)
      power[f] = running = running * kept + norm(spectrum[f]) * rate;
    for (Index f = bins_ - 1; f >= 0; --f) power[f] = running = running * kept + power[f] * rate;
  }

  // Decorrelation leaves each output's gain free, so it can drift without bound at frequencies
  // that cannot be separated. Returns the share of the gain that is above a generous limit.
  L excess_gain(Index block, Index output) {
    L power = kTiny<T>;
    for (Index c = 0; c < demixer_.channels(); ++c)
      power += norm(load_block(demixer_.responses()[2 * c + output], block));
    return max(T(1) - sqrt(T(4 * demixer_.channels()) / power), T(0));
  }

  void form_gradients(Index block, ComplexOut<T, 2> gradients) {
    const ComplexOut<T, 2> responses = demixer_.responses();
    // The constraint stands against the sum over blocks (eq. 3), so evidence can outweigh it.
    const L mean = T(1) / blocks_, weight = mean * T(config_.constraint_weight);
    for (Index q = 0; q < 2; ++q) {
      const C correlation = load_block(view_of(&correlations_[q * bins_], bins_), block) * mean;
      const bool constrained = q == 0 && config_.constraint_weight > 0;
      // Per frequency, the ratio of the outputs' powers sets how far a step goes. Dividing by it
      // moves no solution, and lets one step size serve at every SNR.
      L gain = T(1);
      if (config_.per_frequency)
        gain =
            T(1) / (load_block(view_of(&curvatures_[q * bins_], bins_), block) / curvature_blocks_ +
                    (constrained ? T(2) * weight : L(T(0))) + T(0.1));
      C pulls[2] = {C::zero(), C::zero()};
      if (constrained) {
        const C delay = load_block(view_of(steering_.data(), bins_), block);
        pulls[0] =
            (load_block(responses[0], block) + load_block(responses[2], block) * delay) * weight;
        pulls[1] = times_conj(pulls[0], delay);
      }
      const L shrink = config_.per_frequency ? excess_gain(block, q) : T(0);
      for (Index c = 0; c < demixer_.channels(); ++c) {
        const C gradient = correlation * load_block(responses[2 * c + 1 - q], block) + pulls[c > 0];
        store_block(gradient * gain + load_block(responses[2 * c + q], block) * shrink, block,
                    gradients[2 * c + q]);
      }
    }
  }

  TriniconConfig config_;
  Demixer<T> demixer_;
  Index bins_, blocks_;
  T curvature_blocks_ = 0;
  std::vector<Batch> batches_;
  std::vector<T> filters_;
  std::vector<std::complex<T>> steering_, gradients_, correlations_;
  std::vector<T> curvatures_, floor_;
  std::vector<C> first_output_;
  std::vector<L> powers_, steps_;
};

}  // namespace farfield
