// Moving between users' strided arrays and lanes.
//
// A view here is (items, lanes): its last axis goes into the lanes, kLanes at a time. One such
// group is a block. The lanes past the end of the last block read as zero and are not written.
#pragma once

#include <algorithm>
#include <cstring>

#include "numerics/lanes.hpp"

namespace farfield {

template <class T>
constexpr Index block_count(Index lanes) {
  return ceil_div(lanes, kLanes<T>);
}

template <class Element>
struct Packing {
  using Real = Element;
  using Packed = Lane<Element>;
};

template <class T>
struct Packing<std::complex<T>> {
  using Real = T;
  using Packed = ComplexLane<T>;
};

template <class Element>
using Packed = typename Packing<std::remove_const_t<Element>>::Packed;

// to[j][i] = from[i][j], for i < rows and j < columns. Both have packed rows.
template <class T>
__attribute__((noinline)) void transpose_rows(const T* from, Index from_stride, Index rows,
                                              Index columns, T* to, Index to_stride) {
  const Index whole_rows = rows - rows % kLanes<T>, whole_columns = columns - columns % kLanes<T>;
  for (Index i = 0; i < whole_rows; i += kLanes<T>)
    for (Index j = 0; j < whole_columns; j += kLanes<T>)
      transpose(from + i * from_stride + j, from_stride, to + j * to_stride + i, to_stride);
  for (Index j = whole_columns; j < columns; ++j)
    for (Index i = 0; i < whole_rows; ++i) to[j * to_stride + i] = from[i * from_stride + j];
  for (Index i = whole_rows; i < rows; ++i)
    for (Index j = 0; j < columns; ++j) to[j * to_stride + i] = from[i * from_stride + j];
}

// Asks the memory for one block of a packed row, which will soon be loaded or stored.
// Locality 3 brings it into the first cache, and 2 into the second.
template <int Locality = 2, class Element>
FF_INLINE void prefetch_lanes(const Element* first) {
  for (std::size_t byte = 0; byte < sizeof(Packed<Element>); byte += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(first) + byte, 0, Locality);
}

// For one of several rows that are read side by side. The hardware follows fewer rows at once than
// an array has channels.
template <class T>
FF_INLINE ComplexLane<T> load_ahead(const std::complex<T>* first) {
  constexpr Index kBytesAhead = 1024;
  prefetch_lanes<3>(first + kBytesAhead / sizeof(*first));
  return load(first);
}

template <class Element>
FF_INLINE void prefetch_block(View<Element, 2> rows, Index block) {
  constexpr Index kWidth = sizeof(Packed<Element>) / sizeof(Element);
  for (Index i = 0; i < rows.shape[0] && rows.stride[1] == 1; ++i)
    prefetch_lanes(&rows[i][block * kWidth]);
}

template <class Element>
void load_block(View<Element, 2> from, Index block, Packed<Element>* to) {
  using T = typename Packing<std::remove_const_t<Element>>::Real;
  constexpr Index kParts = sizeof(Element) / sizeof(T), kWidth = kLanes<T>;
  const Index items = from.shape[0], lanes = std::min(kWidth, from.shape[1] - block * kWidth);
  const Element* first = from.data + block * kWidth * from.stride[1];
  if (from.stride[1] == 1 && lanes == kWidth) {
    // The rows are too many and too far apart for the hardware to follow. A short column will be
    // followed by its neighbours while it is still cached, and a long one will not.
    constexpr Index kRowsAhead = 16, kBlocksAhead = 3, kShortItems = 96;
    const Index ahead = items > kShortItems ? kRowsAhead * from.stride[0] : kBlocksAhead * kWidth;
    for (Index i = 0; i < items; ++i, first += from.stride[0]) {
      prefetch_lanes(first + ahead);
      to[i] = load(first);
    }
    return;
  }
  T* values = reinterpret_cast<T*>(to);
  const T* parts = reinterpret_cast<const T*>(first);
  if (lanes < kWidth) std::fill_n(values, items * kParts * kWidth, T(0));
  if (from.stride[0] == 1)
    return transpose_rows(parts, from.stride[1] * kParts, lanes, items * kParts, values, kWidth);
  for (Index i = 0; i < items; ++i)
    for (Index lane = 0; lane < lanes; ++lane)
      for (Index part = 0; part < kParts; ++part)
        values[(i * kParts + part) * kWidth + lane] =
            parts[(i * from.stride[0] + lane * from.stride[1]) * kParts + part];
}

template <class Element>
void store_block(const Packed<Element>* from, Index block, View<Element, 2> to) {
  using T = typename Packing<Element>::Real;
  constexpr Index kParts = sizeof(Element) / sizeof(T), kWidth = kLanes<T>;
  const Index items = to.shape[0], lanes = std::min(kWidth, to.shape[1] - block * kWidth);
  Element* first = to.data + block * kWidth * to.stride[1];
  if (to.stride[1] == 1 && lanes == kWidth) {
    for (Index i = 0; i < items; ++i) store(from[i], first + i * to.stride[0]);
    return;
  }
  const T* values = reinterpret_cast<const T*>(from);
  T* parts = reinterpret_cast<T*>(first);
  if (to.stride[0] == 1)
    return transpose_rows(values, kWidth, items * kParts, lanes, parts, to.stride[1] * kParts);
  for (Index i = 0; i < items; ++i)
    for (Index lane = 0; lane < lanes; ++lane)
      for (Index part = 0; part < kParts; ++part)
        parts[(i * to.stride[0] + lane * to.stride[1]) * kParts + part] =
            values[(i * kParts + part) * kWidth + lane];
}

template <class Element>
View<Element, 2> as_row(View<Element, 1> lanes) {
  return {lanes.data, {1, lanes.shape[0]}, {0, lanes.stride[0]}};
}

template <class Element>
FF_INLINE Packed<Element> load_block(View<Element, 1> from, Index block) {
  constexpr Index kWidth = sizeof(Packed<Element>) / sizeof(Element);
  if (from.stride[0] == 1 && (block + 1) * kWidth <= from.shape[0]) {
    if constexpr (sizeof(Packed<Element>) > sizeof(Lane<float>))
      return load_ahead(from.data + block * kWidth);
    else
      return load(from.data + block * kWidth);
  }
  Packed<Element> value;
  load_block(as_row(from), block, &value);
  return value;
}

template <class Element>
FF_INLINE void store_block(Packed<Element> value, Index block, View<Element, 1> to) {
  constexpr Index kWidth = sizeof(Packed<Element>) / sizeof(Element);
  if (to.stride[0] == 1 && (block + 1) * kWidth <= to.shape[0])
    return store(value, to.data + block * kWidth);
  const Packed<Element> spilled = value;
  store_block(&spilled, block, as_row(to));
}

}  // namespace farfield
