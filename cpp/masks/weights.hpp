// The weights file. docs/model-card.md describes the format.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <cstring>
#include <string>

#include "masks/api.hpp"
#include "numerics/require.hpp"

namespace farfield {

inline constexpr Index kMaxGroup = 6;

// A layer's weights and then its biases lie in the file in this order.
enum Layer { kGather, kWide, kHints, kLocal, kSummary, kNarrow, kOutput, kLayers };

struct LayerSize {
  Index inputs, outputs, biases;
  Index values() const { return inputs * outputs + biases; }
};

inline LayerSize size_of(const NetworkShape& s, int layer) {
  const Index places = s.bands / s.group, wide = s.wide, local = s.local, narrow = s.narrow;
  const Index summary = s.summary, hints = s.hints, group = s.group, outputs = s.outputs;
  switch (layer) {
    case kGather: return {summary * places, wide, wide};
    case kWide: return {2 * wide, 4 * wide, 4 * wide};
    case kHints: return {wide, hints * places, hints * places};
    case kLocal: return {3 * group * Index(s.features), local, local * places};
    case kSummary: return {local, summary, summary};
    case kNarrow: return {local + hints + narrow, 4 * narrow, 4 * narrow};
    default: return {narrow, group * outputs, group * outputs};
  }
}

inline Index first_value_of(const NetworkShape& shape, int layer) {
  return layer ? first_value_of(shape, layer - 1) + size_of(shape, layer - 1).values() : 0;
}

inline void check_shape(const NetworkShape& s) {
  const bool of_masks = s.role == NetworkRole::kMasks;
  require_range("the network's role", static_cast<Index>(s.role), 1, 2);
  require_range("the network's features", s.features, 1, of_masks ? kArrayFeatures : kBeamFeatures);
  require_range("the network's bands", s.bands, 48, kMaxBands);
  require_range("the network's group", s.group, 1, kMaxGroup);
  require_range("the network's knee in Hz", s.knee_hz, 100, 1e5);
  require_range("the network's outputs", s.outputs, of_masks ? 3 : 1, 4);
  require_range("the network's settling frames", s.settling_frames, 0, 1000);
  require_range("the size of the wide layer", s.wide, 16, 512);
  for (const Index size : {s.local, s.summary, s.hints, s.narrow})
    require_range("the size of a layer", size, 1, 128);
  if (s.bands % (48 * s.group) || s.wide % 16)
    throw std::invalid_argument("the network's sizes do not fill whole vectors");
}

// Version 1 does not name its role. But its postfilter learnt only the first of three outputs, so
// the other two still lie within the range that they started in.
inline NetworkRole role_of_version_1(const Weights& weights) {
  constexpr float kLargestAtStart = 0.25f;
  const Index narrow = weights.shape.narrow;
  const auto largest = [&](Index first_row, Index rows) {
    const float* values = &weights.values[first_value_of(weights.shape, kOutput)];
    return Eigen::Map<const Eigen::ArrayXf>(values + first_row * narrow, rows * narrow)
        .abs()
        .maxCoeff();
  };
  if (largest(1, 2) > kLargestAtStart) return NetworkRole::kMasks;
  return largest(0, 1) > kLargestAtStart ? NetworkRole::kPostfilter : NetworkRole::kUnknown;
}

// A version 1 postfilter keeps only the output that it learnt, and did not fade in.
inline void migrate_postfilter(Weights& weights) {
  const Index first = first_value_of(weights.shape, kOutput), narrow = weights.shape.narrow;
  weights.values[first + narrow] = weights.values[first + weights.shape.outputs * narrow];
  weights.values.resize(first + narrow + 1);
  weights.shape.outputs = 1, weights.shape.settling_frames = 0;
}

template <class Stored>
void read_values(std::string_view body, Index header_bytes, Weights& weights) {
  weights.values.resize(first_value_of(weights.shape, kLayers));
  if (const std::size_t bytes = weights.values.size() * sizeof(Stored); body.size() != bytes)
    throw std::invalid_argument("the weights need " + std::to_string(header_bytes + bytes) +
                                " bytes, got " + std::to_string(header_bytes + body.size()));
  weights.is_single_precision = std::is_same_v<Stored, float>;
  int damaged = 0;
  for (std::size_t n = 0; n < weights.values.size(); ++n) {
    Stored stored;
    std::memcpy(static_cast<void*>(&stored), body.data() + n * sizeof(Stored), sizeof(Stored));
    // Bounded weights keep every activation finite.
    damaged |= !(std::abs(weights.values[n] = static_cast<float>(stored)) < 1e4f);
  }
  if (damaged) throw std::invalid_argument("the weights are damaged: one is huge or not a number");
}

inline Weights read_weights(std::string_view file, NetworkRole role) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file is little-endian");
  constexpr std::string_view kMagic = "FFMN";
  constexpr std::size_t kStartBytes = 8, kHeaderBytes = kStartBytes + sizeof(NetworkShape);
  if (file.size() < kStartBytes || file.substr(0, kMagic.size()) != kMagic)
    throw std::invalid_argument("not a farfield weights file");
  std::uint32_t version;
  std::memcpy(&version, file.data() + kMagic.size(), sizeof(version));
  Weights weights;  // the defaults are the sizes of version 1
  if (version == 1) {
    read_values<float>(file.substr(kStartBytes), kStartBytes, weights);
    const NetworkRole guess = role_of_version_1(weights);
    weights.shape.role = guess == NetworkRole::kUnknown ? role : guess;
    if (weights.shape.role == NetworkRole::kPostfilter) migrate_postfilter(weights);
  } else if (version == 2) {
    if (file.size() < kHeaderBytes) throw std::invalid_argument("the weights are cut short");
    std::memcpy(&weights.shape, file.data() + kStartBytes, sizeof(NetworkShape));
    check_shape(weights.shape);
    read_values<Eigen::bfloat16>(file.substr(kHeaderBytes), kHeaderBytes, weights);
  } else {
    throw std::invalid_argument("the weights have format version " + std::to_string(version) +
                                "; this release reads versions 1 and 2");
  }
  if (weights.shape.role != role)
    throw std::invalid_argument(
        role == NetworkRole::kMasks
            ? "these are the weights of a postfilter, not of a mask network"
            : "these are the weights of a mask network, not of a postfilter");
  return weights;
}

}  // namespace farfield
