// Weighted sums of products over time: the inner loop of covariances and of WPE.
#pragma once

#include "numerics/hermitian.hpp"

namespace farfield {

// One block of bins of several signals, each contiguous in time.
template <class T>
struct Signals {
  const ComplexLane<T>* data;
  Index stride;

  FF_INLINE const ComplexLane<T>* operator[](Index signal) const { return data + signal * stride; }
  Signals from(Index signal, Index frame) const { return {(*this)[signal] + frame, stride}; }
};

// sums[k][j] = sum over t of weights[k][t] a[t] conj(b[j][t]). Each product is formed once
// and used with all of its weights.
template <int Weights, int Columns, bool Keep = false, class T, class Sink>
FF_INLINE void product_tile(const ComplexLane<T>* a, Signals<T> b, const Lane<T>* const* weights,
                            Index frames, Sink sink, ComplexLane<T>* kept = nullptr) {
  ComplexLane<T> sums[Weights][Columns];
  const Lane<T>* rows[Weights];
  for (int k = 0; k < Weights; ++k) {
    rows[k] = weights[k];
    for (int j = 0; j < Columns; ++j) sums[k][j] = ComplexLane<T>::zero();
  }
  for (Index t = 0; t < frames; ++t) {
    if constexpr (Weights == 1) {
      const ComplexLane<T> weighted = a[t] * in_register(rows[0][t]);
      for (int j = 0; j < Columns; ++j) sums[0][j].add_conj(weighted, in_register(b[j][t]));
    } else {
      const ComplexLane<T> left = in_register(a[t]);
      ComplexLane<T> products[Columns];
      for (int j = 0; j < Columns; ++j) products[j] = times_conj(left, in_register(b[j][t]));
      if constexpr (Keep) kept[t] = products[0];
      for (int k = 0; k < Weights; ++k) {
        const Lane<T> weight = in_register(rows[k][t]);
        for (int j = 0; j < Columns; ++j) sums[k][j] += products[j] * weight;
      }
    }
  }
#pragma GCC unroll 8
  for (int k = 0; k < Weights; ++k)
#pragma GCC unroll 8
    for (int j = 0; j < Columns; ++j) sink(k, j, sums[k][j]);
}

template <int Weights, int Columns, class T>
__attribute__((noinline)) void product_rows(const ComplexLane<T>* a, Signals<T> b, Index columns,
                                            const Lane<T>* const* weights, Index frames,
                                            ComplexLane<T>* const* sums, Index first = 0) {
  for (; first + Columns <= columns; first += Columns)
    product_tile<Weights, Columns>(a, b.from(first, 0), weights, frames,
                                   [&](int k, int j, auto sum) { sums[k][first + j] += sum; });
  if constexpr (Columns > 1)
    if (first < columns)
      product_rows<Weights, Columns - 1>(a, b, columns, weights, frames, sums, first);
}

inline constexpr Index kMaxProductFrames = 160;

// For more weights than the registers hold: the first ones keep the products for the rest.
template <int First, int Rest, class T>
__attribute__((noinline)) void two_pass_rows(const ComplexLane<T>* a, Signals<T> b, Index columns,
                                             const Lane<T>* const* weights, Index frames,
                                             ComplexLane<T>* const* sums) {
  ComplexLane<T> products[kMaxProductFrames], rest[Rest];
  for (Index j = 0; j < columns; ++j) {
    product_tile<First, 1, true>(
        a, b.from(j, 0), weights, frames, [&](int k, int, auto sum) { sums[k][j] += sum; },
        products);
    for (int k = 0; k < Rest; ++k) rest[k] = ComplexLane<T>::zero();
    for (Index t = 0; t < frames; ++t) {
      const ComplexLane<T> product = in_register(products[t]);
      for (int k = 0; k < Rest; ++k) rest[k] += product * in_register(weights[First + k][t]);
    }
    for (int k = 0; k < Rest; ++k) sums[First + k][j] += rest[k];
  }
}

// sums[k][j] += sum over t of weights[k][t] a[t] conj(b[j][t]), for k < count and j < columns.
template <class T>
void add_weighted_products(const ComplexLane<T>* a, Signals<T> b, Index columns,
                           const Lane<T>* const* weights, Index count, Index frames,
                           ComplexLane<T>* const* sums) {
  // Tiles hold at most twelve sums for each sixteen registers, which their operands then fill.
  constexpr int kWide = sizeof(Lane<T>) == 64 ? 2 : 1;
  while (count > 0) {
    const Index taken = ceil_div(count, ceil_div(count, frames <= kMaxProductFrames ? 10 : 6));
    switch (taken) {
      case 1: product_rows<1, 4>(a, b, columns, weights, frames, sums); break;
      case 2: product_rows<2, 2 * kWide>(a, b, columns, weights, frames, sums); break;
      case 3: product_rows<3, kWide>(a, b, columns, weights, frames, sums); break;
      case 4: product_rows<4, kWide>(a, b, columns, weights, frames, sums); break;
      case 5: product_rows<5, kWide>(a, b, columns, weights, frames, sums); break;
      case 6: product_rows<6, 1>(a, b, columns, weights, frames, sums); break;
      case 7: two_pass_rows<2, 5>(a, b, columns, weights, frames, sums); break;
      case 8: two_pass_rows<3, 5>(a, b, columns, weights, frames, sums); break;
      case 9: two_pass_rows<4, 5>(a, b, columns, weights, frames, sums); break;
      default: two_pass_rows<5, 5>(a, b, columns, weights, frames, sums);
    }
    count -= taken, weights += taken, sums += taken;
  }
}

// *covariances[k] += sum over t of masks[k * mask_stride + t] y[t] y[t]^H. Signal i is not read
// before fetch(i).
template <class T, class Fetch = void (*)(Index)>
void add_covariances(
    Signals<T> y, const Lane<T>* masks, Index mask_stride, Index classes, Index frames,
    Triangle<T>* const* covariances, Fetch fetch = [](Index) {}) {
  const Lane<T>* weights[kMaxClasses];
  ComplexLane<T>* rows[kMaxClasses];
  for (Index k = 0; k < classes; ++k) weights[k] = masks + k * mask_stride;
  for (Index i = 0; i < covariances[0]->size(); ++i) {
    fetch(i);
    for (Index k = 0; k < classes; ++k) rows[k] = (*covariances[k])[i];
    add_weighted_products(y[i], y, i + 1, weights, classes, frames, rows);
  }
}

// The same for covariances that lie side by side.
template <class T, class... Fetch>
void add_covariances(Signals<T> y, const Lane<T>* masks, Index mask_stride, Index classes,
                     Index frames, Triangle<T>* covariances, Fetch... fetch) {
  Triangle<T>* each[kMaxClasses] = {};
  for (Index k = 0; k < classes; ++k) each[k] = covariances + k;
  add_covariances<T>(y, masks, mask_stride, classes, frames, each, fetch...);
}

}  // namespace farfield
