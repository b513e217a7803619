// Frame sizes and windows.
#pragma once

#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "numerics/view.hpp"

namespace farfield {

inline constexpr Index kMinRateHz = 8000, kMaxRateHz = 192000, kHopsPerFrame = 4;

// The frame size nearest to 64 ms that transforms fast. Bins are then about as wide at every
// rate, and the mask network needs no resampling.
inline Index frame_size(Index rate_hz) {
  if (rate_hz < kMinRateHz || rate_hz > kMaxRateHz)
    throw std::invalid_argument("the sample rate must be from " + std::to_string(kMinRateHz) +
                                " to " + std::to_string(kMaxRateHz) + " Hz, got " +
                                std::to_string(rate_hz));
  const auto is_smooth = [](Index value) {
    for (const Index prime : {2, 3, 5})
      while (value % prime == 0) value /= prime;
    return value == 1;
  };
  const Index hop = (rate_hz * 16 + 500) / 1000;
  for (Index distance = 0;; ++distance)
    for (const Index candidate : {hop - distance, hop + distance})
      if (is_smooth(candidate)) return kHopsPerFrame * candidate;
}

// Analysis, then synthesis.
using Windows = std::pair<std::vector<double>, std::vector<double>>;

// A periodic Hann window, and the synthesis window of least energy that inverts it.
inline Windows hann_windows(Index size, Index hop) {
  std::vector<double> analysis(size), synthesis(size), overlap(hop, 0.0);
  for (Index n = 0; n < size; ++n) {
    analysis[n] = 0.5 - 0.5 * std::cos(2 * kPi * n / size);
    overlap[n % hop] += analysis[n] * analysis[n];
  }
  for (Index n = 0; n < size; ++n) synthesis[n] = analysis[n] / overlap[n % hop];
  return {analysis, synthesis};
}

}  // namespace farfield
