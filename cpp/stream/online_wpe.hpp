// Block-online WPE.
#pragma once

#include "spatial/prediction.hpp"

namespace farfield {

// Keeps the normal equations with forgetting and solves them anew every few frames. Unlike
// recursive least squares this cannot diverge, however long it runs. The blocks of bins take
// turns, so every frame costs the same.
class OnlineWpe {
  using C = ComplexLane<float>;
  using L = Lane<float>;
  static constexpr Index kBatchFrames = 16, kUnknowns = 32;
  static constexpr float kMemory = 0.97f;  // per batch: about eight seconds

 public:
  OnlineWpe(Index channels, Index bins)
      : shape_{channels, std::clamp<Index>(kUnknowns / channels, 1, 8), 2},
        stride_(shape_.reach() + kBatchFrames),
        blocks_(block_count<float>(bins), Block(shape_, stride_)),
        cholesky_(shape_.unknowns()) {
    reset();
  }

  void reset() {
    for (std::size_t index = 0; index < blocks_.size(); ++index) {
      Block& block = blocks_[index];
      block.sums.clear();
      std::fill(block.history.begin(), block.history.end(), C::zero());
      std::fill(block.filters.begin(), block.filters.end(), C::zero());
      std::fill(block.weights.begin(), block.weights.end(), 0.f);
      // Turns go by eight bins where the lanes allow, so that those instruction sets agree.
      block.filled = index / std::max<Index>(8 / kLanes<float>, 1) % kBatchFrames;
      block.mean_power = 0.f, block.frames = 0;
    }
  }

  // Dereverberates (channels, bins) in place.
  void step(ComplexOut<float, 2> frame) {
    const Index channels = shape_.channels;
    for (std::size_t index = 0; index < blocks_.size(); ++index) {
      Block& block = blocks_[index];
      const Index now = shape_.reach() + block.filled;
      L input_power = 0.f, output_power = 0.f;
      for (Index c = 0; c < channels; ++c)
        input_power += norm(block.history[c * stride_ + now] = load_block(frame[c], index));
      const Signals<float> y{&block.history[now], stride_};
      C x[kMaxChannels];
      subtract_prediction<1>(shape_, block.filters.data(), y, y, x, 1);
      for (Index c = 0; c < channels; ++c) output_power += norm(x[c]);
      // A prediction that adds much power is wrong: the room, or the level, has changed.
      const L limit = input_power * 4.f;
      for (Index c = 0; c < channels; ++c)
        store_block(where_less(limit, output_power, y[c][0], x[c]), index, frame[c]);

      block.mean_power += (input_power - block.mean_power) * 0.1f;
      const L floored = max(min(output_power, input_power), block.mean_power * 0.03f);
      block.weights[now] = where_less(kTiny<float> * 1e6f, input_power, 1.f / floored, 0.f);
      if (++block.filled == kBatchFrames) learn(block);
    }
  }

 private:
  struct Block {
    Block(PredictionShape shape, Index stride)
        : sums(shape),
          history(shape.channels * stride),
          filters(shape.channels * shape.unknowns()),
          weights(stride + shape.reach()) {}

    PredictionSums<float> sums;
    std::vector<C> history, filters;
    std::vector<L> weights;
    L mean_power = 0.f;
    Index filled = 0;
    float frames = 0;  // the effective number in the sums
  };

  void learn(Block& block) {
    const Index reach = shape_.reach();
    const L* weights = &block.weights[reach];
    if (std::any_of(weights, weights + kBatchFrames, [](L w) { return largest(w) > 0; })) {
      block.frames = kMemory * block.frames + kBatchFrames;
      block.sums.scale(kMemory);
      block.sums.add({&block.history[reach], stride_}, weights, kBatchFrames);
      // With few frames for each unknown, the filters would fit the speech itself.
      const float scarcity = shape_.unknowns() / block.frames;
      block.sums.solve(cholesky_, 1e-5f + 0.05f * scarcity * scarcity, block.filters.data());
    }
    for (Index c = 0; c < shape_.channels; ++c)
      std::copy_n(&block.history[c * stride_ + kBatchFrames], reach, &block.history[c * stride_]);
    block.filled = 0;
  }

  PredictionShape shape_;
  Index stride_;
  std::vector<Block> blocks_;
  Cholesky<float> cholesky_;
};

}  // namespace farfield
