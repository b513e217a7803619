// Small Hermitian matrices, one in each lane.
#pragma once

#include <algorithm>
#include <vector>

#include "numerics/packing.hpp"

namespace farfield {

// Gives every lane the sum of all lanes.
template <class T>
void pool_lanes(std::vector<ComplexLane<T>>& values) {
  for (ComplexLane<T>& value : values) value = {sum(value.re), sum(value.im)};
}

// The lower triangle, packed by rows, of a Hermitian or a lower-triangular matrix.
template <class T>
class Triangle {
  using C = ComplexLane<T>;

 public:
  explicit Triangle(Index size) : size_(size), entries_(size * (size + 1) / 2, C::zero()) {}

  Index size() const { return size_; }
  FF_INLINE C* operator[](Index row) { return entries_.data() + row * (row + 1) / 2; }
  FF_INLINE const C* operator[](Index row) const { return entries_.data() + row * (row + 1) / 2; }
  FF_INLINE C hermitian(Index i, Index j) const {
    return i >= j ? (*this)[i][j] : conj((*this)[j][i]);
  }

  void clear() { std::fill(entries_.begin(), entries_.end(), C::zero()); }
  void assign(const Triangle& other, Lane<T> gain) {
    const C* from = other.entries_.data();
    for (C& entry : entries_) entry = *from++ * gain;
  }
  void pool_lanes() { farfield::pool_lanes(entries_); }
  void scale(Lane<T> gain) { assign(*this, gain); }
  void add_to_diagonal(Lane<T> amount) {
    for (Index i = 0; i < size_; ++i) (*this)[i][i].re += amount;
  }
  Lane<T> trace() const {
    Lane<T> total = T(0);
    for (Index i = 0; i < size_; ++i) total += (*this)[i][i].re;
    return total;
  }

 private:
  Index size_;
  std::vector<C> entries_;
};

template <class T>
void erase_channel(Triangle<T>& matrix, Index channel) {
  for (Index other = 0; other < matrix.size(); ++other)
    matrix[std::max(channel, other)][std::min(channel, other)] = ComplexLane<T>::zero();
}

// trace(a b)
template <class T>
Lane<T> trace_of_product(const Triangle<T>& a, const Triangle<T>& b) {
  Lane<T> diagonal = T(0), real = T(0), imaginary = T(0);
  for (Index i = 0; i < a.size(); ++i) {
    for (Index j = 0; j < i; ++j) {
      real += a[i][j].re * b[i][j].re;
      imaginary += a[i][j].im * b[i][j].im;
    }
    diagonal += a[i][i].re * b[i][i].re;
  }
  return diagonal + (real + imaginary) * T(2);
}

// product = matrix vector
template <class T>
void multiply(const Triangle<T>& matrix, const ComplexLane<T>* vector, ComplexLane<T>* product) {
  for (Index i = 0; i < matrix.size(); ++i) {
    const ComplexLane<T>*row = matrix[i], value = vector[i];
    ComplexLane<T> total = value * row[i].re;
    for (Index j = 0; j < i; ++j) {
      total.add(row[j], vector[j]);
      product[j].add_conj(value, row[j]);
    }
    product[i] = total;
  }
}

// b^H a
template <class T>
FF_INLINE ComplexLane<T> inner(const ComplexLane<T>* a, const ComplexLane<T>* b, Index size) {
  auto total = ComplexLane<T>::zero();
  for (Index i = 0; i < size; ++i) total.add_conj(a[i], b[i]);
  return total;
}

// Factors gain A + loading I = L L^H, where the gain brings the mean of A's diagonal to one.
//
// A dead or doubled microphone makes A singular. Loading follows the trace, so the input's level
// changes nothing, and a zero matrix acts as the identity.
template <class T>
class Cholesky {
  using C = ComplexLane<T>;

 public:
  explicit Cholesky(Index size) : lower_(size), reciprocals_(size) {}

  Index size() const { return lower_.size(); }
  Lane<T> gain() const { return gain_; }
  const Triangle<T>& lower() const { return lower_; }
  // The least pivot: about zero for a singular matrix, and well below for an indefinite one.
  Lane<T> health() const { return health_; }

  void factor(const Triangle<T>& matrix, Lane<T> loading) {
    const Index n = size();
    gain_ = Lane<T>(T(n)) / max(matrix.trace(), kTiny<T> * n);
    lower_.assign(matrix, gain_);
    health_ = T(1);
    for (Index j = 0; j < n; ++j) {
      C* pivot_row = lower_[j];
      const Lane<T> diagonal = abs(pivot_row[j].re) + loading;
      const Lane<T> pivot = diagonal - inner(pivot_row, pivot_row, j).re;
      health_ = min(health_, min(pivot, pivot_row[j].re + loading));
      // A pivot lost to rounding marks a row that repeats earlier ones. Restoring the diagonal
      // takes that row out of the solution, where dividing by rounding error would blow up.
      const Lane<T> root =
          sqrt(where_less(diagonal * kEpsilon<T>, pivot, pivot, max(diagonal, kEpsilon<T>)));
      const Lane<T> reciprocal = reciprocals_[j] = T(1) / root;
      pivot_row[j] = {root, T(0)};
      Index i = j + 1;
      for (; i + 4 <= n; i += 4) eliminate<4>(i, j, reciprocal);
      for (; i < n; ++i) eliminate<1>(i, j, reciprocal);
    }
  }

  // x = L^-1 x, for Count vectors that start `stride` apart and have entries `step` apart.
  template <int Count = 1>
  FF_INLINE void forward(C* x, Index stride = 0, Index step = 1) const {
    // With one sum alone, each step would wait for the last.
    constexpr int kRows = Count == 1 ? 4 : 1;
    Index i = 0;
    for (; i + kRows <= size(); i += kRows) substitute<kRows, Count>(i, x, stride, step);
    for (; kRows > 1 && i < size(); ++i) substitute<1, Count>(i, x, stride, step);
  }

  // x = L x, which undoes `forward`.
  template <int Count = 1>
  FF_INLINE void colour(C* x, Index stride = 0, Index step = 1) const {
    for (Index i = size() - 1; i >= 0; --i) {
      const C* row = lower_[i];
      C value[Count];
      for (int v = 0; v < Count; ++v) value[v] = x[v * stride + i * step] * row[i].re;
      for (Index k = 0; k < i; ++k)
        for (int v = 0; v < Count; ++v)
          value[v].add(in_register(row[k]), in_register(x[v * stride + k * step]));
      for (int v = 0; v < Count; ++v) x[v * stride + i * step] = value[v];
    }
  }

  // x = L^-H x
  template <int Count = 1>
  FF_INLINE void backward(C* x, Index stride = 0) const {
    for (Index i = size() - 1; i >= 0; --i) {
      C value[Count];
      for (int v = 0; v < Count; ++v) value[v] = x[v * stride + i];
      const C* below = lower_[i] + i;
      for (Index k = i + 1; k < size(); ++k) {
        below += k;
        for (int v = 0; v < Count; ++v)
          value[v].subtract_conj(in_register(x[v * stride + k]), in_register(*below));
      }
      for (int v = 0; v < Count; ++v) x[v * stride + i] = value[v] * reciprocals_[i];
    }
  }

  // x = (L L^H)^-1 x, for `count` packed vectors.
  void solve(C* x, Index count = 1) const {
    const Index n = size();
    for (; count >= 4; count -= 4, x += 4 * n) forward<4>(x, n), backward<4>(x, n);
    for (; count > 0; --count, x += n) forward(x), backward(x);
  }

  // inverse = (L L^H)^-1, from its last row up: inverse L = L^-H is upper triangular.
  void invert(Triangle<T>& inverse) const {
    const Index n = size();
    C column[kMaxChannels], product[kMaxChannels];
    for (Index j = n - 1; j >= 0; --j) {
      const Index below = n - 1 - j;
      for (Index i = 0; i < below; ++i) {
        const C *row = inverse[j + 1 + i] + j + 1, value = lower_[j + 1 + i][j] * -reciprocals_[j];
        C total = value * row[i].re;
        for (Index k = 0; k < i; ++k) {
          total.add(row[k], column[k]);
          product[k].add_conj(value, row[k]);
        }
        column[i] = value, product[i] = total;
      }
      Lane<T> diagonal = reciprocals_[j] * reciprocals_[j];
      for (Index i = 0; i < below; ++i) {
        inverse[j + 1 + i][j] = product[i];
        diagonal += dot(product[i], column[i]);
      }
      inverse[j][j] = {diagonal, T(0)};
    }
  }

 private:
  template <int Rows, int Count>
  FF_INLINE void substitute(Index first_row, C* x, Index stride, Index step) const {
    const auto entry = [=](int v, Index i) -> C& { return x[v * stride + i * step]; };
    const C* rows[Rows];
    C value[Rows][Count];
    for (int r = 0; r < Rows; ++r) {
      rows[r] = lower_[first_row + r];
      for (int v = 0; v < Count; ++v) value[r][v] = entry(v, first_row + r);
    }
    for (Index k = 0; k < first_row; ++k)
      for (int r = 0; r < Rows; ++r)
        for (int v = 0; v < Count; ++v)
          value[r][v].subtract(in_register(rows[r][k]), in_register(entry(v, k)));
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r)
      for (int v = 0; v < Count; ++v) {
        for (int k = 0; k < r; ++k) value[r][v].subtract(rows[r][first_row + k], value[k][v]);
        entry(v, first_row + r) = value[r][v] *= reciprocals_[first_row + r];
      }
  }

  template <int Rows>
  FF_INLINE void eliminate(Index first_row, Index j, Lane<T> reciprocal) {
    const C* pivot_row = lower_[j];
    C *rows[Rows], value[Rows];
    for (int r = 0; r < Rows; ++r) rows[r] = lower_[first_row + r], value[r] = rows[r][j];
    for (Index k = 0; k < j; ++k)
      for (int r = 0; r < Rows; ++r)
        value[r].subtract_conj(in_register(rows[r][k]), in_register(pivot_row[k]));
    for (int r = 0; r < Rows; ++r) rows[r][j] = value[r] * reciprocal;
  }

  Triangle<T> lower_;
  std::vector<Lane<T>> reciprocals_;
  Lane<T> gain_ = T(1), health_ = T(1);
};

// Moves Hermitian matrices between (bins, size, size) arrays and lanes. Reads the lower triangle.
template <class T>
class MatrixPacker {
 public:
  explicit MatrixPacker(Index size) : size_(size), square_(size * size) {}

  void load(ComplexIn<T, 3> matrices, Index block, Triangle<T>& to) {
    by_rows(matrices, [&](auto rows, ComplexLane<T>* square) { load_block(rows, block, square); });
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j < i; ++j) to[i][j] = square_[i * size_ + j];
      to[i][i] = {square_[i * size_ + i].re, T(0)};
    }
  }

  // -1 in the lanes where the matrix last loaded is not Hermitian, and 1 elsewhere.
  Lane<T> symmetry() const {
    Lane<T> gap = T(0), size = T(0);
    for (Index i = 0; i < size_; ++i) {
      size += abs(square_[i * size_ + i].re);
      for (Index j = 0; j <= i; ++j) {
        const ComplexLane<T> difference = square_[i * size_ + j] - conj(square_[j * size_ + i]);
        gap = max(gap, abs(difference.re) + abs(difference.im));
      }
    }
    return where_less(size * T(1e-5), gap, Lane<T>(T(-1)), T(1));
  }

  void store(const Triangle<T>& from, Index block, ComplexOut<T, 3> matrices) {
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j < size_; ++j) square_[i * size_ + j] = from.hermitian(i, j);
      square_[i * size_ + i].im = T(0);
    }
    by_rows(matrices, [&](auto rows, ComplexLane<T>* square) { store_block(square, block, rows); });
  }

 private:
  template <class Element, class Move>
  void by_rows(View<Element, 3> matrices, Move move) {
    if (matrices.stride[1] == size_ * matrices.stride[2])
      return move(View<Element, 2>{matrices.data,
                                   {size_ * size_, matrices.shape[0]},
                                   {matrices.stride[2], matrices.stride[0]}},
                  square_.data());
    for (Index i = 0; i < size_; ++i) move(matrices.swapped()[i].swapped(), &square_[i * size_]);
  }

  Index size_;
  std::vector<ComplexLane<T>> square_;
};

}  // namespace farfield
