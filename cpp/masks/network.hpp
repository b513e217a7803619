// The layers of farfield_fast/training/network.py, one frame at a time.
#pragma once

#include "masks/band_pooler.hpp"
#include "masks/weights.hpp"

namespace farfield {

class Network {
  using L = Lane<float>;
  static constexpr Index kWidth = kLanes<float>;
  static constexpr Index kLocal = NetworkWeights::kLocal, kSummary = NetworkWeights::kSummary;
  static constexpr Index kWide = NetworkWeights::kWide, kHints = NetworkWeights::kHints;
  static constexpr Index kNarrow = NetworkWeights::kNarrow, kWideBlocks = kWide / kWidth;

 public:
  explicit Network(std::string_view file) {
    read_weights(file, weights_);
    reset();
  }

  void reset() { state_ = {}; }

  // Maps kFeatures rows to kMaskKinds rows.
  void step(const BandRow* features, BandRow* masks) {
    const NetworkWeights& w = weights_;
    L *local = state_.narrow[0], *hints = state_.narrow[kLocal];
    L* narrow_hidden = state_.narrow[kLocal + kHints];

    gather_neighbours(features);
    for (Index i = 0; i < kLocal * kBandBlocks; ++i) local[i] = load(w.band_bias + i * kWidth);
    multiply_add<kLocal, 3 * kFeatures, kBands>(w.local, values(neighbours_[0]), local);
    rectify(local, kLocal * kBandBlocks);

    L *gathered = state_.wide, *wide_hidden = state_.wide + kWideBlocks;
    per_band<kSummary, kLocal>(w.summary, w.summary_bias, local, scratch_);
    dense<kWide, kSummary * kBands>(w.gather, w.gather_bias, scratch_, gathered);
    rectify(gathered, kWideBlocks);
    dense<4 * kWide, 2 * kWide>(w.wide, w.wide_bias, state_.wide, scratch_);
    lstm(scratch_, kWideBlocks, state_.wide_cell, wide_hidden);
    for (Index i = 0; i < kWideBlocks; ++i) scratch_[i] = wide_hidden[i] + gathered[i];
    dense<kHints * kBands, kWide>(w.hints, w.hints_bias, scratch_, hints);

    per_band<4 * kNarrow, kLocal + kHints + kNarrow>(w.narrow, w.narrow_bias, local, scratch_);
    lstm(scratch_, kNarrow * kBandBlocks, state_.narrow_cell[0], narrow_hidden);
    per_band<kMaskKinds, kNarrow>(w.output, w.output_bias, narrow_hidden, masks[0]);
    for (Index kind = 0; kind < kMaskKinds; ++kind)
      for (L& mask : masks[kind]) mask = max(sigmoid(mask), 0.f);
  }

 private:
  static const float* values(const L* lanes) { return reinterpret_cast<const float*>(lanes); }
  static FF_INLINE L sigmoid(L x) { return tanh(x * 0.5f) * 0.5f + 0.5f; }

  static void rectify(L* x, Index count) {
    for (Index i = 0; i < count; ++i) x[i] = max(x[i], 0.f);
  }

  // out (Rows, Columns) += left (Rows, Depth) right (Depth, Columns). Eigen's own product would
  // pack both operands anew in every frame.
  template <Index Rows, Index Depth, Index Columns>
  static void multiply_add(const float* left, const float* right, L* out) {
    constexpr Index kBlocks = Columns / kWidth, kTileRows = Rows % 4 == 0 ? 4 : Rows;
    constexpr Index kTileBlocks = Rows > 1 ? 3 : kBlocks % 12 == 0 ? 12 : 6;
    for (Index block = 0; block < kBlocks; block += kTileBlocks) {
      for (Index row = 0; row < Rows; row += kTileRows) {
        L sums[kTileRows][kTileBlocks], *corner = out + row * kBlocks + block;
        for (Index r = 0; r < kTileRows; ++r)
          for (Index b = 0; b < kTileBlocks; ++b) sums[r][b] = corner[r * kBlocks + b];
#pragma GCC unroll 1
        for (Index k = 0; k < Depth; ++k)
          for (Index r = 0; r < kTileRows; ++r)
            for (Index b = 0; b < kTileBlocks; ++b)
              sums[r][b] += in_register(load(right + k * Columns + (block + b) * kWidth)) *
                            left[(row + r) * Depth + k];
        for (Index r = 0; r < kTileRows; ++r)
          for (Index b = 0; b < kTileBlocks; ++b) corner[r * kBlocks + b] = sums[r][b];
      }
    }
  }

  // A layer with its outputs in the lanes.
  template <Index Outputs, Index Inputs>
  static void dense(const float* weights, const float* bias, const L* in, L* out) {
    for (Index i = 0; i < Outputs / kWidth; ++i) out[i] = load(bias + i * kWidth);
    multiply_add<1, Inputs, Outputs>(values(in), weights, out);
  }

  // A layer that all bands share, with the bands in the lanes.
  template <Index Outputs, Index Inputs>
  static void per_band(const float* weights, const float* bias, const L* in, L* out) {
    for (Index row = 0; row < Outputs; ++row)
      std::fill_n(out + row * kBandBlocks, kBandBlocks, bias[row]);
    multiply_add<Outputs, Inputs, kBands>(weights, values(in), out);
  }

  // Gates come in Torch's order: input, forget, candidate, output.
  static void lstm(L* gates, Index count, L* cell, L* hidden) {
    // Short loops let the processor overlap the long chains of neighbouring values.
    for (Index i = 0; i < 2 * count; ++i) gates[i] = sigmoid(gates[i]);
    for (Index i = 0; i < count; ++i) {
      const L next = gates[count + i] * cell[i] + gates[i] * tanh(gates[2 * count + i]);
      // Far into tanh's flat ends. A cell that drifted for days would take days to come back.
      cell[i] = max(min(next, 256.f), -256.f);
    }
    for (Index i = 0; i < count; ++i) gates[i] = sigmoid(gates[3 * count + i]);
    for (Index i = 0; i < count; ++i) hidden[i] = gates[i] * tanh(cell[i]);
  }

  void gather_neighbours(const BandRow* features) {
    for (Index f = 0; f < kFeatures; ++f) {
      const float* row = values(features[f]);
      std::copy_n(row, kBands - 1, &neighbours_[f][0][1]);
      std::copy_n(features[f], kBandBlocks, neighbours_[kFeatures + f]);
      std::copy_n(row + 1, kBands - 1, &neighbours_[2 * kFeatures + f][0][0]);
    }
  }

  // Each LSTM's input lies just before its last output, so one product covers both.
  struct State {
    L wide[2 * kWideBlocks], wide_cell[kWideBlocks];
    BandRow narrow[kLocal + kHints + kNarrow], narrow_cell[kNarrow];
  };

  NetworkWeights weights_;
  State state_;
  BandRow neighbours_[3 * kFeatures] = {};
  L scratch_[4 * kNarrow * kBandBlocks];
};

}  // namespace farfield
