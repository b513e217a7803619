#pragma once

#include <vector>

#include "masks/bands.hpp"
#include "numerics/packing.hpp"

namespace farfield {

inline constexpr Index kBandBlocks = kBands / kLanes<float>;
using BandRow = Lane<float>[kBandBlocks];

// Takes several quantities from bins to bands at once, one in each lane.
class BandPooler {
  using L = Lane<float>;
  static constexpr Index kPaddedBins = block_count<float>(kNetworkBins) * kLanes<float>;

 public:
  static constexpr Index kBinBlocks = kPaddedBins / kLanes<float>;

  explicit BandPooler(Index most_rows)
      : by_bins_(padded(most_rows) * kBinBlocks, 0.f), by_bands_(padded(most_rows) * kBandBlocks) {}

  const Bands& bands() const { return bands_; }
  L* bins_of(Index row) { return &by_bins_[row * kBinBlocks]; }
  L* bands_of(Index row) { return &by_bands_[row * kBandBlocks]; }

  void pool(Index rows) {
    const auto from = view_of(&by_bins_[0][0], padded(rows), kPaddedBins).swapped();
    const auto to = view_of(&by_bands_[0][0], padded(rows), kBands).swapped();
    for (Index block = 0; block < block_count<float>(rows); ++block) {
      load_block(from, block, bin_lanes_);
      bands_.pool(bin_lanes_, band_lanes_);
      store_block(band_lanes_, block, to);
    }
  }

 private:
  static Index padded(Index rows) { return block_count<float>(rows) * kLanes<float>; }

  Bands bands_;
  std::vector<L> by_bins_, by_bands_;
  L bin_lanes_[kPaddedBins], band_lanes_[kBands];
};

// Of (channels, bins).
inline bool is_silent(ComplexIn<float, 2> frame) {
  for (Index c = 0; c < frame.shape[0]; ++c)
    for (Index block = 0; block < block_count<float>(frame.shape[1]); ++block)
      if (largest(norm(load_block(frame[c], block))) > kTiny<float>) return false;
  return true;
}

// Keeps a feature in the range that training has seen.
inline Lane<float> bounded(Lane<float> feature) { return max(min(feature, 6.f), -6.f); }

}  // namespace farfield
