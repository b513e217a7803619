#pragma once

#include "numerics/hermitian.hpp"

namespace farfield {

// The eigenvector of the largest eigenvalue, by repeated squaring. Unlike QR iteration this has
// no branch that differs between lanes, and k squarings do the work of 2^k power steps.
template <class T>
class TopEigenvector {
  using C = ComplexLane<T>;

 public:
  explicit TopEigenvector(Index size) : power_(size), square_(size * size) {}

  // Writes a unit vector.
  void find(const Triangle<T>& matrix, C* vector) {
    const Index n = power_.size();
    Lane<T> peak = kTiny<T>;
    for (Index i = 0; i < n; ++i)
      for (Index j = 0; j <= i; ++j) peak = max(peak, abs(matrix[i][j].re) + abs(matrix[i][j].im));
    power_.assign(matrix, T(1) / peak);
    // The shift makes the largest eigenvalue also the largest in magnitude. A zero matrix gets
    // the first axis for its answer.
    const Lane<T> shift = sqrt(trace_of_product(power_, power_));
    power_.add_to_diagonal(shift);
    power_[0][0].re += where_less(shift, T(0.1), T(1), T(0));
    for (int step = 0; step < std::numeric_limits<T>::digits; ++step)
      if (largest(T(1) - square()) < std::sqrt(kEpsilon<T>)) break;

    Lane<T> best = T(-1);
    std::fill_n(vector, n, C::zero());
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i)
        vector[i] = where_less(best, power_[j][j].re, power_.hermitian(i, j), vector[i]);
      best = max(best, power_[j][j].re);
    }
    const Lane<T> gain = T(1) / sqrt(inner(vector, vector, n).re);
    for (Index i = 0; i < n; ++i) vector[i] *= gain;
  }

 private:
  // Squares power_ at unit trace. Returns the new trace, which reaches one at rank one.
  Lane<T> square() {
    const Index n = power_.size();
    const Lane<T> gain = T(1) / power_.trace();
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j <= i; ++j) {
        const C entry = power_[i][j] * gain;
        square_[j * n + i] = conj(entry), square_[i * n + j] = entry;
      }
    }
    for (Index i = 0; i < n; ++i)
      for (Index j = 0; j <= i; ++j) power_[i][j] = inner(&square_[i * n], &square_[j * n], n);
    return power_.trace();
  }

  Triangle<T> power_;
  std::vector<C> square_;
};

}  // namespace farfield
