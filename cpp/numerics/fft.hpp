// A real FFT that transforms one signal in each lane, so it needs no shuffles at any size.
#pragma once

#include <cmath>
#include <vector>

#include "numerics/lanes.hpp"

namespace farfield {

// In place, decimated in frequency; bin k is left at position(k). Any size works, and sizes
// with small prime factors are fast.
template <class T>
class ComplexFft {
  using C = ComplexLane<T>;

 public:
  explicit ComplexFft(Index size) : positions_(size, 0) {
    Index largest_radix = 1;
    for (Index span = size; span > 1; span /= stages_.back().radix) {
      Index radix = span % 2 == 0 && span != 2 && span % 4 != 0 ? 2 : 3;
      if (span % 4 == 0 || span == 2) radix = std::min<Index>(span, 4);
      if (span % 8 == 0 && span != 16) radix = 8;
      while (span % radix != 0) radix += 2;
      Stage stage{radix, span / radix, {}, {}};
      for (Index j = 0; j < stage.step; ++j)
        for (Index k = 1; k < radix; ++k) stage.twiddles.push_back(root(j * k, span));
      for (Index k = 0; k < radix; ++k) stage.roots.push_back(root(k, radix));
      for (Index k = 0; k < size; ++k) positions_[k] += k / (size / span) % radix * stage.step;
      stages_.push_back(std::move(stage));
      largest_radix = std::max(largest_radix, radix);
    }
    inputs_.resize(largest_radix);
  }

  static std::complex<T> root(Index k, Index size) {
    return std::complex<T>(std::polar(1.0, -2 * kPi * k / size));
  }
  static FF_INLINE C spread(std::complex<T> value) { return {value.real(), value.imag()}; }

  Index position(Index bin) const { return positions_[bin]; }
  void transform(C* values) { descend(values, 0); }

 private:
  struct Stage {
    Index radix, step;
    std::vector<std::complex<T>> twiddles, roots;
  };

  // Depth first until a piece fits the first-level cache, then stage by stage.
  void descend(C* values, std::size_t level) {
    if (level == stages_.size()) return;
    const Stage& stage = stages_[level];
    const Index span = stage.radix * stage.step;
    if (span * sizeof(C) > 16384) {
      butterflies(stage, values, span);
      for (Index k = 0; k < stage.radix; ++k) descend(values + k * stage.step, level + 1);
    } else {
      for (; level < stages_.size(); ++level) butterflies(stages_[level], values, span);
    }
  }

  static FF_INLINE void four_point(C* x) {
    const C a = x[0] + x[2], b = x[0] - x[2], c = x[1] + x[3], d = x[1] - x[3];
    x[0] = a + c, x[1] = {b.re + d.im, b.im - d.re};
    x[2] = a - c, x[3] = {b.re - d.im, b.im + d.re};
  }

  void butterflies(const Stage& stage, C* values, Index count) {
    if (stage.radix == 8) {
      sweep<8>(stage, values, count, [](C* x) __attribute__((always_inline)) {
        constexpr T kHalfRoot = 0.70710678118654752440;
        C even[4], odd[4];
        for (int k = 0; k < 4; ++k) even[k] = x[k] + x[k + 4], odd[k] = x[k] - x[k + 4];
        odd[1] = C{odd[1].re + odd[1].im, odd[1].im - odd[1].re} * kHalfRoot;
        odd[2] = {odd[2].im, -odd[2].re};
        odd[3] = C{odd[3].re - odd[3].im, odd[3].re + odd[3].im} * -kHalfRoot;
        four_point(even), four_point(odd);
        for (int k = 0; k < 4; ++k) x[2 * k] = even[k], x[2 * k + 1] = odd[k];
      });
    } else if (stage.radix == 4) {
      sweep<4>(stage, values, count, [](C* x) { four_point(x); });
    } else if (stage.radix == 2) {
      sweep<2>(stage, values, count, [](C* x) {
        const C sum = x[0] + x[1];
        x[1] = x[0] - x[1], x[0] = sum;
      });
    } else if (stage.radix == 3) {
      sweep<3>(stage, values, count, [](C* x) {
        const C sum = x[1] + x[2], mid = x[0] - sum * T(0.5);
        const C turn = (x[1] - x[2]) * T(0.86602540378443864676);
        x[0] += sum;
        x[1] = {mid.re + turn.im, mid.im - turn.re}, x[2] = {mid.re - turn.im, mid.im + turn.re};
      });
    } else {
      any_radix(stage, values, count);
    }
  }

  template <int Radix, class Butterfly>
  static FF_INLINE void sweep(const Stage& stage, C* values, Index count, Butterfly butterfly) {
    const Index step = stage.step;
    const std::complex<T>* twiddles = stage.twiddles.data();
    const auto at = [&](C* first, Index j, auto twiddled) __attribute__((always_inline)) {
      C x[Radix];
      for (int k = 0; k < Radix; ++k) x[k] = first[j + k * step];
      butterfly(x);
      first[j] = x[0];
      for (int k = 1; k < Radix; ++k)
        first[j + k * step] = twiddled ? x[k] * spread(twiddles[j * (Radix - 1) + k - 1]) : x[k];
    };
    for (C* first = values; first < values + count; first += Radix * step) {
      at(first, 0, std::false_type());
      for (Index j = 1; j < step; ++j) at(first, j, std::true_type());
    }
  }

  void any_radix(const Stage& stage, C* values, Index count) {
    const Index radix = stage.radix, step = stage.step;
    for (C* first = values; first < values + count; first += radix * step) {
      for (Index j = 0; j < step; ++j) {
        for (Index k = 0; k < radix; ++k) inputs_[k] = first[j + k * step];
        for (Index k = 0; k < radix; ++k) {
          C sum = inputs_[0];
          for (Index n = 1, turn = k; n < radix; ++n, turn += turn + k < radix ? k : k - radix)
            sum.add(inputs_[n], spread(stage.roots[turn]));
          first[j + k * step] = k ? sum * spread(stage.twiddles[j * (radix - 1) + k - 1]) : sum;
        }
      }
    }
  }

  std::vector<Stage> stages_;
  std::vector<Index> positions_;
  std::vector<C> inputs_;
};

// Transforms between the two buffers that it owns. The size must be even.
template <class T>
class RealFft {
  using C = ComplexLane<T>;

 public:
  explicit RealFft(Index size)
      : half_(size / 2), fft_(half_), pairs_(half_, C::zero()), bins_(half_ + 1, C::zero()) {
    for (Index k = 0; k <= half_ / 2; ++k) twiddles_.push_back(ComplexFft<T>::root(k, size));
  }

  Index size() const { return 2 * half_; }
  Index bin_count() const { return half_ + 1; }
  Lane<T>* samples() { return &pairs_[0].re; }
  C* bins() { return bins_.data(); }

  // samples() to bins(), unscaled. Overwrites samples().
  void forward() {
    fft_.transform(pairs_.data());
    const C* pairs = pairs_.data();
    C* bins = bins_.data();
    for (Index k = 0, half = half_; k <= half / 2; ++k) {
      const C a = pairs[fft_.position(k)], b = pairs[fft_.position(k ? half - k : 0)];
      const C even = C{a.re + b.re, a.im - b.im} * T(0.5);
      const C odd = C{a.im + b.im, b.re - a.re} * T(0.5) * fft_.spread(twiddles_[k]);
      bins[k] = even + odd;
      bins[half - k] = {even.re - odd.re, odd.im - even.im};
    }
  }

  // bins() to size() times samples(). Overwrites bins().
  void inverse() {
    C *bins = bins_.data(), *pairs = pairs_.data();
    const Index half = half_;
    bins[0].im = bins[half].im = T(0);
    // Swapping real and imaginary parts on the way in and out runs the transform backwards.
    for (Index k = 0; k <= half / 2; ++k) {
      const C a = bins[k], b = bins[half - k];
      const C even{a.re + b.re, a.im - b.im};
      const C odd = times_conj(C{a.re - b.re, a.im + b.im}, fft_.spread(twiddles_[k]));
      bins[k] = {even.im + odd.re, even.re - odd.im};
      bins[half - k] = {odd.re - even.im, even.re + odd.im};
    }
    fft_.transform(bins);
    for (Index n = 0; n < half; ++n) {
      const C value = bins[fft_.position(n)];
      pairs[n] = {value.im, value.re};
    }
  }

 private:
  Index half_;
  ComplexFft<T> fft_;
  std::vector<C> pairs_, bins_;
  std::vector<std::complex<T>> twiddles_;
};

}  // namespace farfield
