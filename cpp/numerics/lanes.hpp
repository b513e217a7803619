// One vector register of independent problems, usually neighbouring frequency bins.
//
// Kernels are scalar formulas over these types. This is the only file that names Eigen's packet
// layer, which maps them to SSE2, AVX2, AVX-512 or NEON and keeps each value in a register.
#pragma once

#include <Eigen/Core>
#include <limits>
#include <utility>

#include "numerics/view.hpp"

#define FF_INLINE inline __attribute__((always_inline))

namespace farfield {

namespace packet = Eigen::internal;

template <class T>
inline constexpr Index kLanes = packet::packet_traits<T>::size;

// Far below any signal, yet its reciprocal and its square root are ordinary numbers.
template <class T>
inline constexpr T kTiny = std::numeric_limits<T>::min() * 64;

template <class T>
inline constexpr T kEpsilon = std::numeric_limits<T>::epsilon();

template <class T>
struct Lane {
  using Packet = typename packet::packet_traits<T>::type;
  Packet v;

  Lane() = default;
  // Left to itself GCC copies a struct in 16-byte pieces, and the wide load that follows stalls.
  FF_INLINE Lane(const Lane& other) : v(other.v) {}
  FF_INLINE Lane& operator=(const Lane& other) { return v = other.v, *this; }
  FF_INLINE Lane(T value) : v(packet::pset1<Packet>(value)) {}

  static FF_INLINE Lane of(Packet value) {
    Lane lane;
    lane.v = value;
    return lane;
  }
  static FF_INLINE Lane load(const T* from) { return of(packet::ploadu<Packet>(from)); }
  FF_INLINE void store(T* to) const { packet::pstoreu(to, v); }
  T& operator[](Index i) { return reinterpret_cast<T*>(&v)[i]; }
  T operator[](Index i) const { return reinterpret_cast<const T*>(&v)[i]; }

  friend FF_INLINE Lane operator+(Lane a, Lane b) { return of(packet::padd(a.v, b.v)); }
  friend FF_INLINE Lane operator-(Lane a, Lane b) { return of(packet::psub(a.v, b.v)); }
  friend FF_INLINE Lane operator*(Lane a, Lane b) { return of(packet::pmul(a.v, b.v)); }
  friend FF_INLINE Lane operator/(Lane a, Lane b) { return of(packet::pdiv(a.v, b.v)); }
  friend FF_INLINE Lane operator-(Lane a) { return of(packet::pnegate(a.v)); }
  FF_INLINE Lane& operator+=(Lane other) { return *this = *this + other; }
  FF_INLINE Lane& operator-=(Lane other) { return *this = *this - other; }
  FF_INLINE Lane& operator*=(Lane other) { return *this = *this * other; }

  friend FF_INLINE Lane max(Lane a, Lane b) { return of(packet::pmax(a.v, b.v)); }
  friend FF_INLINE Lane min(Lane a, Lane b) { return of(packet::pmin(a.v, b.v)); }
  friend FF_INLINE Lane abs(Lane a) { return of(packet::pabs(a.v)); }
  friend FF_INLINE Lane sqrt(Lane a) { return of(packet::psqrt(a.v)); }
  friend FF_INLINE Lane inverse_sqrt(Lane a) { return of(packet::prsqrt(a.v)); }
  friend FF_INLINE Lane log(Lane a) { return of(packet::plog(a.v)); }
  friend FF_INLINE Lane exp(Lane a) { return of(packet::pexp(a.v)); }
  friend FF_INLINE T sum(Lane a) { return packet::predux(a.v); }
  friend FF_INLINE T largest(Lane a) { return packet::predux_max(a.v); }
  friend FF_INLINE Lane where_less(Lane a, Lane b, Lane then, Lane otherwise) {
    return of(packet::pselect(packet::pcmp_lt(a.v, b.v), then.v, otherwise.v));
  }
};

template <class T>
struct ComplexLane {
  Lane<T> re, im;

  static FF_INLINE ComplexLane zero() { return {T(0), T(0)}; }

  using C = ComplexLane;
  friend FF_INLINE C operator+(C a, C b) { return {a.re + b.re, a.im + b.im}; }
  friend FF_INLINE C operator-(C a, C b) { return {a.re - b.re, a.im - b.im}; }
  friend FF_INLINE C operator*(C a, Lane<T> b) { return {a.re * b, a.im * b}; }
  friend FF_INLINE C operator*(C a, C b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend FF_INLINE C conj(C a) { return {a.re, -a.im}; }
  friend FF_INLINE Lane<T> norm(C a) { return a.re * a.re + a.im * a.im; }
  // a conj(b), and its real part.
  friend FF_INLINE C times_conj(C a, C b) { return {dot(a, b), a.im * b.re - a.re * b.im}; }
  friend FF_INLINE Lane<T> dot(C a, C b) { return a.re * b.re + a.im * b.im; }
  friend FF_INLINE C where_less(Lane<T> a, Lane<T> b, C then, C otherwise) {
    return {where_less(a, b, then.re, otherwise.re), where_less(a, b, then.im, otherwise.im)};
  }
  FF_INLINE C& operator+=(C other) { return *this = *this + other; }
  FF_INLINE C& operator*=(Lane<T> gain) { return *this = *this * gain; }

  // Summed left to right, each of these is four fused multiply-adds; `+= a * b` is six steps.
  FF_INLINE void add(C a, C b) {
    re = re + a.re * b.re - a.im * b.im;
    im = im + a.re * b.im + a.im * b.re;
  }
  FF_INLINE void subtract(C a, C b) {
    re = re - a.re * b.re + a.im * b.im;
    im = im - a.re * b.im - a.im * b.re;
  }
  FF_INLINE void add_conj(C a, C b) {  // += a conj(b)
    re = re + a.re * b.re + a.im * b.im;
    im = im + a.im * b.re - a.re * b.im;
  }
  FF_INLINE void subtract_conj(C a, C b) {  // -= a conj(b)
    re = re - a.re * b.re - a.im * b.im;
    im = im - a.im * b.re + a.re * b.im;
  }
};

// For a loaded value that is used more than once. GCC would fold the load into each use, and x86
// processors then run out of loads before they run out of multipliers.
template <class T>
FF_INLINE Lane<T> in_register(Lane<T> value) {
#ifdef __SSE2__
  asm("" : "+v"(value.v));
#endif
  return value;
}

template <class T>
FF_INLINE ComplexLane<T> in_register(ComplexLane<T> value) {
  return {in_register(value.re), in_register(value.im)};
}

// Of the lanes of a followed by those of b, those that Pick::at(0), Pick::at(1), ... name.
template <class Pick, class T, std::size_t... I>
FF_INLINE Lane<T> shuffle(Lane<T> a, Lane<T> b, std::index_sequence<I...>) {
  if constexpr (kLanes<T> == 1) {
    return Pick::at(0) == 0 ? a : b;
  } else {
#ifdef __clang__
    return Lane<T>::of(__builtin_shufflevector(a.v, b.v, Pick::at(I)...));
#else
    using Integer = std::conditional_t<sizeof(T) == 4, int, long long>;
    typedef Integer Indices __attribute__((vector_size(sizeof(a))));
    return Lane<T>::of(__builtin_shuffle(a.v, b.v, Indices{Pick::at(I)...}));
#endif
  }
}

template <int Part>
struct Unzip {
  static constexpr int at(int i) { return 2 * i + Part; }
};

template <int Half, int Lanes>
struct Zip {
  static constexpr int at(int i) { return (Half * Lanes + i) / 2 + (Half * Lanes + i) % 2 * Lanes; }
};

template <class T>
FF_INLINE Lane<T> load(const T* from) {
  return Lane<T>::load(from);
}

template <class T>
FF_INLINE ComplexLane<T> load(const std::complex<T>* from) {
  const T* parts = reinterpret_cast<const T*>(from);
  const Lane<T> a = load(parts), b = load(parts + kLanes<T>);
  constexpr auto lanes = std::make_index_sequence<kLanes<T>>();
  return {shuffle<Unzip<0>>(a, b, lanes), shuffle<Unzip<1>>(a, b, lanes)};
}

template <class T>
FF_INLINE void store(Lane<T> value, T* to) {
  value.store(to);
}

template <class T>
FF_INLINE void store(ComplexLane<T> value, std::complex<T>* to) {
  T* parts = reinterpret_cast<T*>(to);
  constexpr auto lanes = std::make_index_sequence<kLanes<T>>();
  shuffle<Zip<0, kLanes<T>>>(value.re, value.im, lanes).store(parts);
  shuffle<Zip<1, kLanes<T>>>(value.re, value.im, lanes).store(parts + kLanes<T>);
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// AVX2 is slow to shuffle across a register's halves, but loads and stores them apart for free.
FF_INLINE ComplexLane<float> load(const std::complex<float>* from) {
  const float* parts = reinterpret_cast<const float*>(from);
  const __m256 a = _mm256_loadu2_m128(parts + 8, parts),
               b = _mm256_loadu2_m128(parts + 12, parts + 4);
  return {Lane<float>::of(_mm256_shuffle_ps(a, b, 0x88)),
          Lane<float>::of(_mm256_shuffle_ps(a, b, 0xdd))};
}

FF_INLINE void store(ComplexLane<float> value, std::complex<float>* to) {
  float* parts = reinterpret_cast<float*>(to);
  _mm256_storeu2_m128(parts + 8, parts, _mm256_unpacklo_ps(value.re.v, value.im.v));
  _mm256_storeu2_m128(parts + 12, parts + 4, _mm256_unpackhi_ps(value.re.v, value.im.v));
}
#endif

// Transposes a square of kLanes rows of kLanes values: row(i) gives each row, and take(j, column)
// gets each column.
template <class T, class Row, class Take>
FF_INLINE void transpose(Row row, Take take) {
  packet::PacketBlock<typename Lane<T>::Packet, kLanes<T>> square;
  for (Index i = 0; i < kLanes<T>; ++i) square.packet[i] = row(i).v;
  if constexpr (kLanes<T> == 16) {
    // Each round zips the upper rows with the lower. Eigen's would work on halves of the registers.
    constexpr auto lanes = std::make_index_sequence<16>();
#pragma GCC unroll 4
    for (int round = 0; round < 4; ++round) {
      Lane<T> before[16];
      for (int i = 0; i < 16; ++i) before[i] = Lane<T>::of(square.packet[i]);
      for (int i = 0; i < 8; ++i) {
        square.packet[2 * i] = shuffle<Zip<0, 16>>(before[i], before[i + 8], lanes).v;
        square.packet[2 * i + 1] = shuffle<Zip<1, 16>>(before[i], before[i + 8], lanes).v;
      }
    }
  } else {
    packet::ptranspose(square);
  }
  for (Index j = 0; j < kLanes<T>; ++j) take(j, Lane<T>::of(square.packet[j]));
}

template <class T>
FF_INLINE void transpose(const T* from, Index from_stride, T* to, Index to_stride) {
  transpose<T>([&](Index i) { return load(from + i * from_stride); },
               [&](Index j, Lane<T> column) { column.store(to + j * to_stride); });
}

}  // namespace farfield
