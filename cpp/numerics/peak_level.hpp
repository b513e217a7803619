#pragma once

#include <algorithm>

namespace farfield {

// The recent peak power of frames that come every 16 ms.
//
// Running sums divide each frame by it. A bang, or the time before the gain was turned down, would
// otherwise rule them for many times their memory.
class PeakLevel {
 public:
  void reset() { level_ = 0; }

  // Returns the factor for this frame.
  float weigh(float power) {
    // The level holds through a pause, and falls fast only while it is far above all that is heard.
    level_ = std::max(power, level_ * (level_ > 300 * power ? 0.9f : 0.997f));
    return 1 / (level_ + 1e-20f);
  }

 private:
  float level_ = 0;
};

}  // namespace farfield
