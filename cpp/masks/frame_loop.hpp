// A network must hear its frames in order, so all that a second thread can do is to prepare them.
#pragma once

#include <vector>

#include "numerics/denormals.hpp"
#include "numerics/lanes.hpp"
#include "numerics/parallel.hpp"

namespace farfield {

// extract(t) fills the `size` lanes at `features`, and returns how many frames it has heard, or 0
// for digital silence. use(t, features, heard) follows it. One thread allocates nothing.
template <class Extract, class Use>
void for_each_frame(Index frames, const Lane<float>* features, Index size, int threads,
                    Extract extract, Use use) {
  constexpr Index kBatch = 48, kCostPerFrame = 30000;
  if (threads < 2 || frames < 2 * kBatch) {
    const FlushDenormals flush;
    for (Index t = 0; t < frames; ++t) use(t, features, extract(t));
    return;
  }
  std::vector<Lane<float>> prepared(2 * kBatch * size);
  int heard[2 * kBatch];
  for (Index first = -kBatch; first < frames; first += kBatch) {
    parallel_ranges(2, kBatch * kCostPerFrame, threads, [&](Index begin, Index end) {
      for (Index lead = begin; lead < end; ++lead) {
        const Index from = first + lead * kBatch, to = std::min(from + kBatch, frames);
        for (Index t = std::max<Index>(from, 0); t < to; ++t) {
          const Index slot = t % (2 * kBatch);
          if (lead)
            heard[slot] = extract(t), std::copy_n(features, size, &prepared[slot * size]);
          else
            use(t, &prepared[slot * size], heard[slot]);
        }
      }
    });
  }
}

}  // namespace farfield
