// The complex angular central Gaussian mixture (Ito et al. 2016) of one block of bins, by EM.
#pragma once

#include "spatial/products.hpp"

namespace farfield {

template <class T>
class Mixture {
  using C = ComplexLane<T>;
  using L = Lane<T>;
  static constexpr Index kChunkFrames = 48;
  static constexpr T kLoading = sizeof(T) == 4 ? 2e-6 : 1e-11, kLeast = 1e-12, kFar = 1e30;

 public:
  Mixture(Index channels, Index frames, Index classes)
      : channels_(channels),
        frames_(frames),
        classes_(classes),
        stride_((frames + 2) | 1),
        directions_(channels * stride_, C::zero()),
        prior_(classes * stride_, T(0)),
        weights_(classes * kChunkFrames),
        sums_(classes, Triangle<T>(channels)),
        inverses_(sums_),
        cholesky_(channels) {}

  void run(ComplexIn<T, 3> spectra, In<T, 3> prior, Index iterations, Index guided_iterations,
           Index block, Out<T, 3> masks) {
    load_directions(spectra, block);
    // A prior that is the same in all bins is loaded once.
    if (prior.stride[2] != 0 || !std::exchange(prior_loaded_, true))
      for (Index k = 0; k < classes_; ++k)
        load_block(prior[k], prior.stride[2] ? block : 0, &prior_[k * stride_]);
    for (Index step = 0; step <= iterations; ++step) {
      if (step > 0) maximise();
      for (Index k = 0; k < classes_; ++k) sums_[k].clear(), counts_[k] = T(0);
      for (Index first = 0; first < frames_; first += kChunkFrames) {
        const Index count = std::min(kChunkFrames, frames_ - first);
        const bool guided = step <= guided_iterations;
        find_active(first, count, guided);
        if (step == 0)
          start(first, count);
        else
          expect(first, count, guided, step == iterations);
        if (step < iterations)
          accumulate(first, count);
        else
          store_masks(block, masks.slice(1, first, count));
      }
    }
  }

 private:
  Signals<T> directions(Index first) const { return {&directions_[first], stride_}; }
  L* weights(Index slot) { return &weights_[slot * kChunkFrames]; }
  const L* prior(Index slot, Index first) const { return &prior_[active_[slot] * stride_ + first]; }

  // The model is the same in any basis. In a white one, single precision is enough for the nearly
  // singular low bins of a small array.
  void load_directions(ComplexIn<T, 3> spectra, Index block) {
    for (Index c = 0; c < channels_; ++c) load_block(spectra[c], block, &directions_[c * stride_]);
    std::fill(weights_.begin(), weights_.end(), T(1));
    sums_[0].clear();
    for (Index first = 0; first < frames_; first += kChunkFrames) {
      const Index count = std::min(kChunkFrames, frames_ - first);
      for (Index t = first; t < first + count; ++t) {
        L power = kTiny<T>;
        for (Index c = 0; c < channels_; ++c) power += norm(directions_[c * stride_ + t]);
        const L gain = T(1) / sqrt(power);
        for (Index c = 0; c < channels_; ++c) directions_[c * stride_ + t] *= gain;
      }
      add_covariances<T>(directions(first), weights(0), 0, 1, count, sums_.data());
    }
    cholesky_.factor(sums_[0], kLoading);
    for (Index t = 0; t < frames_; t += 3)
      cholesky_.template forward<3>(&directions_[t], 1, stride_);
  }

  // In a meeting most talkers are silent most of the time, and cost nothing then.
  void find_active(Index first, Index count, bool guided) {
    active_count_ = 0;
    for (Index k = 0; k < classes_; ++k) {
      L peak = T(!guided);
      for (Index t = first; t < first + count; ++t) peak = max(peak, prior_[k * stride_ + t]);
      if (largest(peak) > 0) active_[active_count_++] = k;
    }
  }

  void start(Index first, Index count) {
    for (Index t = 0; t < count; ++t) {
      L total = kTiny<T>;
      for (Index slot = 0; slot < active_count_; ++slot) total += prior(slot, first)[t];
      for (Index slot = 0; slot < active_count_; ++slot)
        counts_[active_[slot]] += weights(slot)[t] = prior(slot, first)[t] / total;
    }
  }

  void accumulate(Index first, Index count) {
    Triangle<T>* sums[kMaxClasses];
    for (Index slot = 0; slot < active_count_; ++slot) sums[slot] = &sums_[active_[slot]];
    if (active_count_)
      add_covariances<T>(directions(first), weights(0), kChunkFrames, active_count_, count, sums);
  }

  // Each inverse is scaled to a determinant of one, which leaves the density as (z^H B^-1 z)^-C.
  // Its entries below the diagonal are doubled, to stand for those above.
  void maximise() {
    for (Index k = 0; k < classes_; ++k) {
      shares_[k] = max(counts_[k] * (T(1) / frames_), kLeast);
      cholesky_.factor(sums_[k], kLoading);
      cholesky_.invert(inverses_[k]);
      L log_root = T(0);
      for (Index c = 0; c < channels_; ++c) log_root += log(cholesky_.lower()[c][c].re);
      inverses_[k].scale(exp(log_root * (T(2) / channels_)) * T(2));
      for (Index c = 0; c < channels_; ++c) inverses_[k][c][c].re *= T(0.5);
    }
  }

  // Writes z^H B^-1 z to the weights of Classes slots, two frames at a time.
  template <int Classes>
  __attribute__((noinline)) void quadratic_forms(Index slot, Index first, Index count) {
    const C* inverses[Classes];
    for (int k = 0; k < Classes; ++k) inverses[k] = inverses_[active_[slot + k]][0];
    for (Index t = 0; t < count; t += 2) {
      const Signals<T> z = directions(first + t);
      L forms[Classes][2];
      for (int k = 0; k < Classes; ++k) forms[k][0] = forms[k][1] = T(0);
      for (Index i = 0, entry = 0; i < channels_; ++i, ++entry) {
        for (Index j = 0; j < i; ++j, ++entry) {
          const C products[] = {times_conj(z[i][0], in_register(z[j][0])),
                                times_conj(z[i][1], in_register(z[j][1]))};
          for (int k = 0; k < Classes; ++k) {
            const C b = in_register(inverses[k][entry]);
            for (int n = 0; n < 2; ++n)
              forms[k][n] = forms[k][n] + b.re * products[n].re + b.im * products[n].im;
          }
        }
        for (int k = 0; k < Classes; ++k)
          for (int n = 0; n < 2; ++n) forms[k][n] += inverses[k][entry].re * norm(z[i][n]);
      }
      for (int k = 0; k < Classes; ++k)
        for (int n = 0; n < 2; ++n) weights(slot + k)[t + n] = max(forms[k][n], kLeast);
    }
  }

  // Turns the forms into posteriors, and those into the next sums' weights unless this is the end.
  void expect(Index first, Index count, bool guided, bool last) {
    for (Index slot = 0; slot < active_count_; slot += 4) {
      switch (active_count_ - slot) {
        case 1: quadratic_forms<1>(slot, first, count); break;
        case 2: quadratic_forms<2>(slot, first, count); break;
        case 3: quadratic_forms<3>(slot, first, count); break;
        default: quadratic_forms<4>(slot, first, count);
      }
    }
    // Loops over the frames are innermost, so that the long chains of neighbours overlap.
    L nearest[kChunkFrames], totals[kChunkFrames], ratios[kChunkFrames];
    std::fill_n(nearest, count, kFar), std::fill_n(totals, count, kTiny<T>);
    for (Index slot = 0; slot < active_count_; ++slot) {
      L* forms = weights(slot);
      for (Index t = 0; t < count; ++t) {
        if (guided) forms[t] = where_less(T(0), prior(slot, first)[t], forms[t], kFar);
        nearest[t] = min(nearest[t], forms[t]);
      }
    }
    for (Index slot = 0; slot < active_count_; ++slot) {
      L *density = densities_[slot], *reciprocals = weights(slot);
      const L share = shares_[active_[slot]];
      for (Index t = 0; t < count; ++t) {
        ratios[t] = nearest[t] * (reciprocals[t] = T(1) / reciprocals[t]);
        density[t] = guided ? share * prior(slot, first)[t] : share;
      }
      for (Index exponent = channels_; exponent; exponent /= 2) {
        for (Index t = 0; exponent % 2 && t < count; ++t) density[t] *= ratios[t];
        for (Index t = 0; exponent > 1 && t < count; ++t) ratios[t] *= ratios[t];
      }
      for (Index t = 0; t < count; ++t) totals[t] += density[t];
    }
    for (Index t = 0; t < count; ++t) totals[t] = T(1) / totals[t];
    for (Index slot = 0; slot < active_count_; ++slot) {
      L total = T(0), *result = weights(slot);
      for (Index t = 0; t < count; ++t) {
        const L posterior = densities_[slot][t] * totals[t];
        total += posterior, result[t] = last ? posterior : posterior * result[t];
      }
      counts_[active_[slot]] += total;
    }
  }

  void store_masks(Index block, Out<T, 3> masks) {
    L zeros[kChunkFrames];
    std::fill_n(zeros, kChunkFrames, T(0));
    for (Index k = 0, slot = 0; k < classes_; ++k)
      store_block(slot < active_count_ && active_[slot] == k ? weights(slot++) : zeros, block,
                  masks[k]);
  }

  Index channels_, frames_, classes_, stride_;
  Index active_[kMaxClasses], active_count_ = 0;  // the classes of the present chunk, by slot
  bool prior_loaded_ = false;
  std::vector<C> directions_;
  std::vector<L> prior_, weights_;
  std::vector<Triangle<T>> sums_, inverses_;
  Cholesky<T> cholesky_;
  L counts_[kMaxClasses], shares_[kMaxClasses], densities_[kMaxClasses][kChunkFrames];
};

}  // namespace farfield
