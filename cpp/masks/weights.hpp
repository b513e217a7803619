// The weights file. docs/model-card.md describes the format.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

#include "masks/api.hpp"

namespace farfield {

// The body of a version 1 file, value for value.
struct alignas(64) NetworkWeights {
  static constexpr Index kLocal = 16, kSummary = 4, kWide = 96, kHints = 4, kNarrow = 16;

  // Layers over all bands are (inputs, outputs).
  float gather[kSummary * kBands * kWide], gather_bias[kWide];
  float wide[2 * kWide * 4 * kWide], wide_bias[4 * kWide];
  float hints[kWide * kHints * kBands], hints_bias[kHints * kBands];
  // Layers that the bands share are (outputs, inputs).
  float local[kLocal * 3 * kFeatures], band_bias[kLocal * kBands];
  float summary[kSummary * kLocal], summary_bias[kSummary];
  float narrow[4 * kNarrow * (kLocal + kHints + kNarrow)], narrow_bias[4 * kNarrow];
  float output[kMaskKinds * kNarrow], output_bias[kMaskKinds];
};

inline void read_weights(std::string_view file, NetworkWeights& weights) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file is little-endian");
  constexpr std::string_view kMagic = "FFMN";
  constexpr std::size_t kHeaderBytes = 8;
  constexpr std::size_t kBodyBytes =
      offsetof(NetworkWeights, output_bias) + sizeof(weights.output_bias);
  if (file.size() < kHeaderBytes || file.substr(0, kMagic.size()) != kMagic)
    throw std::invalid_argument("not a farfield weights file");
  std::uint32_t version;
  std::memcpy(&version, file.data() + kMagic.size(), sizeof(version));
  if (version != 1)
    throw std::invalid_argument("the weights have format version " + std::to_string(version) +
                                "; this release reads version 1");
  if (file.size() != kHeaderBytes + kBodyBytes)
    throw std::invalid_argument("the weights need " + std::to_string(kHeaderBytes + kBodyBytes) +
                                " bytes, got " + std::to_string(file.size()));
  std::memcpy(&weights, file.data() + kHeaderBytes, kBodyBytes);
  // Bounded weights keep every activation finite.
  int damaged = 0;
  for (std::size_t offset = kHeaderBytes; offset < file.size(); offset += sizeof(float)) {
    float value;
    std::memcpy(&value, file.data() + offset, sizeof(value));
    damaged |= !(std::abs(value) < 1e4f);
  }
  if (damaged) throw std::invalid_argument("the weights are damaged: one is huge or not a number");
}

}  // namespace farfield
