// A network must hear its frames in order, so a second thread works ahead on what needs no memory
// of the network's own.
#pragma once

#include <vector>

#include "masks/network.hpp"
#include "numerics/denormals.hpp"
#include "numerics/parallel.hpp"

namespace farfield {

// extract(t) fills `features`, and returns how many frames it has heard, or 0 for digital silence.
// use(t, heard) follows the network's step. One thread allocates nothing.
template <class Extract, class Use>
void run_frames(Network& network, const Lane<float>* features, Index frames, int threads,
                Extract extract, Use use) {
  constexpr Index kBatch = 8, kBatchesAhead = 6, kSlots = kBatch * kBatchesAhead;
  const auto prepare = [&](Index t, Lane<float>* code) {
    const int heard = extract(t);
    if (heard) network.encode(features, code);
    return heard;
  };
  const auto finish = [&](Index t, int heard) {
    if (heard) network.step();
    use(t, heard);
  };
  if (threads < 2 || frames < kSlots) {
    const FlushDenormals flush;
    for (Index t = 0; t < frames; ++t) finish(t, prepare(t, network.code()));
    return;
  }
  const Index size = network.code_size();
  std::vector<Lane<float>> codes(kSlots * size);
  int heard[kSlots];
  const auto batch_of = [&](auto work) {
    return [=](Index batch) {
      for (Index t = batch * kBatch; t < std::min((batch + 1) * kBatch, frames); ++t)
        work(t, t % kSlots);
    };
  };
  pipeline(ceil_div(frames, kBatch), kBatchesAhead,
           batch_of([&](Index t, Index slot) { heard[slot] = prepare(t, &codes[slot * size]); }),
           batch_of([&](Index t, Index slot) {
             std::copy_n(&codes[slot * size], size, network.code());
             finish(t, heard[slot]);
           }));
}

}  // namespace farfield
