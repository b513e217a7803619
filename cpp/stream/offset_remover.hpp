#pragma once

#include <Eigen/Core>
#include <algorithm>

#include "numerics/view.hpp"

namespace farfield {

// Takes one channel's DC offset out, a hop at a time. Unlike a highpass filter it knows the offset
// from the first hop on, and leaves digital silence as it is.
class OffsetRemover {
 public:
  float offset() const { return offset_; }

  void remove(float* samples, Index count) {
    Eigen::Map<Eigen::ArrayXf> hop(samples, count);
    if ((hop == 0).all()) return;
    // About the first sample, so that a constant comes out as exact zeros.
    const float mean = hop[0] + (hop - hop[0]).mean();
    const float before = hops_ ? offset_ : mean;
    hops_ = std::min(hops_ + 1, kMemoryHops);
    offset_ = before + (mean - before) / hops_;
    const float slope = (offset_ - before) / count;
    for (int n = 0; n < count; ++n) samples[n] -= before + slope * n;
  }

 private:
  static constexpr int kMemoryHops = 64;
  int hops_ = 0;
  float offset_ = 0;
};

}  // namespace farfield
