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

// A pair in each lane.
struct FloatPairs {
  using Pair = std::array<float, 2>;

  struct Sum {
    FF_INLINE void clear() { total = 0.f; }
    FF_INLINE Lane<float> value() const { return total; }
    Lane<float> total;
  };

  // Calls work(add), where add(sum, a, b) adds the dot product of each lane's pairs.
  template <class Work>
  static FF_INLINE void with_adder(Work work) {
    work([](Sum& sum, const FloatPairs& a, const FloatPairs& b) {
      sum.total = sum.total + a.first * b.first + a.second * b.second;
    });
  }

  FloatPairs() = default;
  FF_INLINE explicit FloatPairs(Pair pair) : first(pair[0]), second(pair[1]) {}
  FF_INLINE FloatPairs(Lane<float> a, Lane<float> b) : first(a), second(b) {}

  FF_INLINE Pair operator[](Index lane) const { return {first[lane], second[lane]}; }

  Lane<float> first, second;
};

// The integer vectors must be as wide as those of floats.
#if defined(__AVX512BW__) || (defined(__AVX2__) && !defined(__AVX512F__)) || \
    (defined(__SSE2__) && !defined(__AVX__))

class QuickPairs {
  typedef std::uint32_t Bits __attribute__((vector_size(sizeof(Lane<float>))));

 public:
  using Pair = std::uint32_t;

  struct Sum {
    FF_INLINE void clear() { total = Bits{}; }
    FF_INLINE Lane<float> value() const {
      typedef std::int32_t Integers __attribute__((vector_size(sizeof(total))));
      typedef float Floats __attribute__((vector_size(sizeof(total))));
      return Lane<float>::of(__builtin_convertvector(Integers(total), Floats));
    }
    Bits total;  // unsigned, since absurd weights can make it wrap
  };

  template <class Work>
  static FF_INLINE void with_adder(Work work) {
#ifdef __AVX512BW__
    // VNNI gives the same sums in one instruction instead of two. That is too little to compile
    // every kernel once more for.
    if (__builtin_cpu_supports("avx512vnni"))
      return work([](Sum& sum, const QuickPairs& a, const QuickPairs& b) {
        asm("vpdpwssd %2, %1, %0" : "+v"(sum.total) : "v"(a.bits_), "v"(b.bits_));
      });
#endif
    work([](Sum& sum, const QuickPairs& a, const QuickPairs& b) {
#if defined(__AVX512BW__)
      sum.total += Bits(_mm512_madd_epi16(__m512i(a.bits_), __m512i(b.bits_)));
#elif defined(__AVX2__)
      sum.total += Bits(_mm256_madd_epi16(__m256i(a.bits_), __m256i(b.bits_)));
#else
      sum.total += Bits(_mm_madd_epi16(__m128i(a.bits_), __m128i(b.bits_)));
#endif
    });
  }

  QuickPairs() = default;
  FF_INLINE QuickPairs(const QuickPairs& other) : bits_(other.bits_) {}  // as for Lane
  FF_INLINE QuickPairs& operator=(const QuickPairs& other) { return bits_ = other.bits_, *this; }
  FF_INLINE explicit QuickPairs(Pair pair) : bits_(Bits{} + pair) {}
  FF_INLINE QuickPairs(Lane<float> first, Lane<float> second)
      : bits_((rounded(first) & 0xffff) | rounded(second) << 16) {}

  FF_INLINE Pair operator[](Index lane) const { return bits_[lane]; }

 private:
  // Adding this leaves the nearest integer in the low bits of the mantissa.
  static FF_INLINE Bits rounded(Lane<float> value) { return Bits((value + 0x1.8p23f).v); }

  Bits bits_;
};

#else

using QuickPairs = FloatPairs;

#endif

}  // namespace farfield
