// Matrix products for one frame at a time. Eigen's own would pack both operands anew in each.
#pragma once

#include <vector>

#include "numerics/packing.hpp"
#include "numerics/pairs.hpp"

namespace farfield {

// Of `count` lanes that lie `stride` apart.
FF_INLINE Lane<float> sum_of_squares(const Lane<float>* values, Index count, Index stride) {
  Lane<float> sums[4] = {0.f, 0.f, 0.f, 0.f};  // so that no addition waits for the last
  for (; count >= 4; count -= 4)
    for (Lane<float>& sum : sums) sum += *values * *values, values += stride;
  for (; count > 0; --count, values += stride) sums[0] += *values * *values;
  return sums[0] + sums[1] + sums[2] + sums[3];
}

// Pairs each even one of such lanes with the next, in steps of `unit`.
template <class Pairs>
FF_INLINE void pair_up(const Lane<float>* values, Index count, Index stride, Lane<float> unit,
                       Pairs* pairs, Index pair_stride) {
  const Lane<float> scale = 1.f / unit;
  for (; count > 1; count -= 2, values += 2 * stride, pairs += pair_stride)
    *pairs = {values[0] * scale, values[stride] * scale};
  if (count) *pairs = {values[0] * scale, 0.f};
}

class AffineLayer {
 public:
  virtual ~AffineLayer() = default;
  virtual void apply(const Lane<float>* in, Lane<float>* out) = 0;
};

// A layer with its outputs in the lanes.
template <class Pairs>
class DenseLayer final : public AffineLayer {
  using L = Lane<float>;
  using Sum = typename Pairs::Sum;
  static constexpr Index kWidth = kLanes<float>, kTile = 8;

 public:
  // `values` are (inputs, outputs) weights and then the biases.
  DenseLayer(const float* values, Index inputs, Index outputs)
      : input_blocks_(inputs / kWidth),
        blocks_(outputs / kWidth),
        paired_(ceil_div(input_blocks_, 2)),
        weights_(paired_.size() * kWidth * blocks_) {
    std::vector<L> column(inputs);
    // Each tile's weights lie together, since reading them is what takes the time.
    for (Index first = 0, count; first < blocks_; first += count) {
      count = tile_at(first);
      for (Index b = 0; b < count; ++b) {
        const float* own = values + (first + b) * kWidth;
        for (Index k = 0; k < inputs; ++k) column[k] = load(own + k * outputs);
        biases_.push_back(load(own + inputs * outputs));
        units_.push_back(paired_unit(sum_of_squares(column.data(), inputs, 1)));
        for (Index lane = 0; lane < kWidth; ++lane)
          pair_up(&column[lane], input_blocks_, kWidth, units_.back(),
                  tile_of(first) + lane * count + b, kWidth * count);
      }
    }
  }

  void apply(const L* in, L* out) override {
    const L unit = paired_unit(sum(sum_of_squares(in, input_blocks_, 1)));
    pair_up(in, input_blocks_, 1, unit, paired_.data(), 1);
    Pairs::with_adder([&](auto add) {
      for (Index first = 0, count; first < blocks_; first += count) {
        count = tile_at(first);
        if (count == kTile) tile<kTile>(first, unit, out, add);
        if (count == kTile / 2) tile<kTile / 2>(first, unit, out, add);
        if (count == 1) tile<1>(first, unit, out, add);
      }
    });
  }

 private:
  Index tile_at(Index first) const {
    return blocks_ - first >= kTile ? kTile : blocks_ - first >= kTile / 2 ? kTile / 2 : 1;
  }
  Pairs* tile_of(Index first) { return &weights_[paired_.size() * kWidth * first]; }

  template <int Blocks, class Add>
  FF_INLINE void tile(Index first, L unit, L* out, Add add) {
    Sum sums[Blocks];
#pragma GCC unroll 8
    for (Sum& sum : sums) sum.clear();
    const Pairs* weights = tile_of(first);
    for (const Pairs& inputs : paired_) {
#pragma GCC unroll 1
      for (Index lane = 0; lane < kWidth; ++lane)
#pragma GCC unroll 8
        for (Sum& sum : sums) add(sum, *weights++, Pairs(inputs[lane]));
    }
#pragma GCC unroll 8
    for (Index b = 0; b < Blocks; ++b)
      out[first + b] = sums[b].value() * (units_[first + b] * unit) + biases_[first + b];
  }

  Index input_blocks_, blocks_;
  std::vector<Pairs> paired_, weights_;
  std::vector<L> units_, biases_;
};

// A layer that all places in the spectrum share, with the places in the lanes.
template <class Pairs>
class SharedLayer final : public AffineLayer {
  using L = Lane<float>;
  using Sum = typename Pairs::Sum;
  // With their operands, the sums fill the registers.
  static constexpr Index kTileRows = kLanes<float> == 16 ? 8 : 3, kTileBlocks = 3;

 public:
  // `values` are (outputs, inputs) weights, and then a bias for each output or for each place of
  // it.
  SharedLayer(const float* values, Index inputs, Index outputs, Index biases, Index places)
      : inputs_(inputs),
        pairs_(ceil_div(inputs, 2)),
        outputs_(outputs),
        blocks_(places / kLanes<float>),
        weights_(ceil_div(outputs, kTileRows) * kTileRows * pairs_),
        paired_(pairs_ * kTileBlocks) {
    for (Index row = 0; row < outputs; ++row, values += inputs) {
      const std::vector<L> own(values, values + inputs);
      units_.push_back(paired_unit(sum_of_squares(own.data(), inputs, 1))[0]);
      pair_up(own.data(), inputs, 1, units_.back(), paired_.data(), 1);
      for (Index k = 0; k < pairs_; ++k)
        weights_[(row / kTileRows * pairs_ + k) * kTileRows + row % kTileRows] = paired_[k][0];
    }
    for (Index n = 0; n < outputs * blocks_; ++n)
      biases_.push_back(biases == outputs ? L(values[n / blocks_])
                                          : load(values + n * kLanes<float>));
  }

  // (inputs, places) to (outputs, places).
  void apply(const L* in, L* out) override {
    for (Index block = 0; block < blocks_; block += kTileBlocks) {
      L units[kTileBlocks];
      for (Index b = 0; b < kTileBlocks; ++b) {
        units[b] = paired_unit(sum_of_squares(in + block + b, inputs_, blocks_));
        pair_up(in + block + b, inputs_, blocks_, units[b], &paired_[b], kTileBlocks);
      }
      Pairs::with_adder([&](auto add) {
        for (Index row = 0; row < outputs_; row += kTileRows) tile(row, block, units, out, add);
      });
    }
  }

 private:
  template <class Add>
  FF_INLINE void tile(Index row, Index block, const L* units, L* out, Add add) const {
    Sum sums[kTileRows][kTileBlocks];
#pragma GCC unroll 8
    for (auto& row_sums : sums)
      for (Sum& sum : row_sums) sum.clear();
    const typename Pairs::Pair* weights = &weights_[row * pairs_];
    const Pairs *source = paired_.data(), *end = source + paired_.size();
#pragma GCC unroll 1
    for (; source < end; weights += kTileRows, source += kTileBlocks) {
#pragma GCC unroll 8
      for (Index r = 0; r < kTileRows; ++r)
        for (Index b = 0; b < kTileBlocks; ++b) add(sums[r][b], source[b], Pairs(weights[r]));
    }
    const Index rows = outputs_ - row, blocks = blocks_, first = row * blocks + block;
    const L* biases = &biases_[first];
    const float* row_units = &units_[row];
#pragma GCC unroll 8
    for (Index r = 0; r < kTileRows; ++r)
#pragma GCC unroll 8
      for (Index b = 0; b < kTileBlocks; ++b)
        if (r < rows)
          out[first + r * blocks + b] =
              sums[r][b].value() * units[b] * row_units[r] + biases[r * blocks + b];
  }

  Index inputs_, pairs_, outputs_, blocks_;
  std::vector<typename Pairs::Pair> weights_;
  std::vector<Pairs> paired_;
  std::vector<float> units_;
  std::vector<L> biases_;
};

}  // namespace farfield
