// Dot products, two terms at a time. x86 multiplies pairs of 16-bit integers twice as fast as
// floats, and they take half the cache. NEON gains no speed from that, so there they stay floats.
#pragma once

#include <array>
#include <cstdint>

#include "numerics/lanes.hpp"

namespace farfield {

// The scale that fits a vector into pairs. If two vectors have this length, no term leaves 16 bits,
// and their dot product cannot leave 32 (Cauchy-Schwarz). Rounding costs about 0.01% of a term.
inline constexpr float kPairedLength = 32000;

// The size of one step of a vector's pairs.
FF_INLINE Lane<float> paired_unit(Lane<float> squared_length) {
  return sqrt(min(squared_length, 1e30f) + 1e-20f) * (1 / kPairedLength);
}

// The integer vectors must be as wide as those of floats.
#if defined(__AVX512BW__) || (defined(__AVX2__) && !defined(__AVX512F__)) || \
    (defined(__SSE2__) && !defined(__AVX__))

class PairLane {
 public:
  using Pair = std::uint32_t;

  PairLane() = default;
  FF_INLINE PairLane(const PairLane& other) : bits_(other.bits_) {}  // as for Lane
  FF_INLINE PairLane& operator=(const PairLane& other) { return bits_ = other.bits_, *this; }
  FF_INLINE explicit PairLane(Pair pair) : bits_(Bits{} + pair) {}
  FF_INLINE PairLane(Lane<float> first, Lane<float> second)
      : bits_((rounded(first) & 0xffff) | rounded(second) << 16) {}

  FF_INLINE Pair operator[](Index lane) const { return bits_[lane]; }

 private:
  friend class PairSum;
  typedef std::uint32_t Bits __attribute__((vector_size(sizeof(Lane<float>))));

  // Adding this leaves the nearest integer in the low bits of the mantissa.
  static FF_INLINE Bits rounded(Lane<float> value) { return Bits((value + 0x1.8p23f).v); }

  Bits bits_;
};

class PairSum {
 public:
  FF_INLINE void clear() { total_ = Bits{}; }
  FF_INLINE void add(PairLane a, PairLane b) {
#if defined(__AVX512BW__)
    total_ += Bits(_mm512_madd_epi16(__m512i(a.bits_), __m512i(b.bits_)));
#elif defined(__AVX2__)
    total_ += Bits(_mm256_madd_epi16(__m256i(a.bits_), __m256i(b.bits_)));
#else
    total_ += Bits(_mm_madd_epi16(__m128i(a.bits_), __m128i(b.bits_)));
#endif
  }

  FF_INLINE Lane<float> value() const {
    typedef std::int32_t Integers __attribute__((vector_size(sizeof(total_))));
    typedef float Floats __attribute__((vector_size(sizeof(total_))));
    return Lane<float>::of(__builtin_convertvector(Integers(total_), Floats));
  }

 private:
  using Bits = PairLane::Bits;
  Bits total_;  // unsigned, since absurd weights can make it wrap
};

#else

struct PairLane {
  using Pair = std::array<float, 2>;

  PairLane() = default;
  FF_INLINE explicit PairLane(Pair pair) : first(pair[0]), second(pair[1]) {}
  FF_INLINE PairLane(Lane<float> a, Lane<float> b) : first(a), second(b) {}

  FF_INLINE Pair operator[](Index lane) const { return {first[lane], second[lane]}; }

  Lane<float> first, second;
};

class PairSum {
 public:
  FF_INLINE void clear() { total_ = 0.f; }
  FF_INLINE void add(PairLane a, PairLane b) {
    total_ = total_ + a.first * b.first + a.second * b.second;
  }
  FF_INLINE Lane<float> value() const { return total_; }

 private:
  Lane<float> total_;
};

#endif

}  // namespace farfield
