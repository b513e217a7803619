// Block-online WPE.
#pragma once

#include "spatial/prediction.hpp"
#include "transforms/windows.hpp"

namespace farfield {

// Keeps the normal equations with forgetting and solves them anew every few frames. Unlike
// recursive least squares this cannot diverge, however long it runs. The blocks of bins take
// turns, so every frame costs the same.
class OnlineWpe {
  using C = ComplexLane<float>;
  using L = Lane<float>;
  static constexpr Index kBatchFrames = 16, kUnknowns = 32;
  static constexpr Index kTrebleBin = 256;  // 4 kHz, above which half the taps do
  static constexpr float kMemory = 0.97f;   // per batch: about eight seconds
  static constexpr float kLeastGain = 0.2f;

 public:
  OnlineWpe(Index channels, Index bins)
      : shape_{channels, std::clamp<Index>(kUnknowns / channels, 1, 8), 2},
        stride_(shape_.reach() + kBatchFrames) {
    blocks_.reserve(block_count<float>(bins));
    const PredictionShape treble{channels, ceil_div(shape_.taps, 2), shape_.delay};
    for (Index bin = 0; bin < bins; bin += kLanes<float>)
      blocks_.emplace_back(bin < kTrebleBin ? shape_ : treble, stride_);
    reset();
  }

  void reset() {
    frames_to_skip_ = 0;
    for (std::size_t index = 0; index < blocks_.size(); ++index) {
      Block& block = blocks_[index];
      block.sums.clear();
      std::fill(block.history.begin(), block.history.end(), C::zero());
      std::fill(block.filters.begin(), block.filters.end(), C::zero());
      std::fill(block.weights.begin(), block.weights.end(), 0.f);
      // Turns go by the widest block, so that all instruction sets agree.
      block.filled = index * kLanes<float> / 16 % kBatchFrames;
      block.mean_power = 0.f, block.frames = 0;
    }
  }

  // The next frame holds a gap in all channels. No room makes sound start or stop like that, so
  // nothing is learnt while the gap is within reach.
  void skip_gap() { frames_to_skip_ = kHopsPerFrame + shape_.reach() + 1; }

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
      subtract_prediction<1>(block.sums.shape, block.filters.data(), y, y, x, 1);
      for (Index c = 0; c < channels; ++c) output_power += norm(x[c]);
      block.mean_power += (input_power - block.mean_power) * 0.1f;
      const L floored = max(min(output_power, input_power), block.mean_power * 0.03f);
      block.weights[now] = where_less(kTiny<float> * 1e6f, input_power, 1.f / floored, 0.f);

      const L gain =
          block.frames < kBatchFrames ? 1.f : hindsight_gain(block, y, block.weights[now]);
      // A prediction that adds power is wrong: the talker has moved, or the level has changed.
      for (Index c = 0; c < channels; ++c)
        store_block(where_less(input_power, output_power, y[c][0], x[c]) * gain, index, frame[c]);
      if (frames_to_skip_) block.weights[now] = 0.f;
      if (++block.filled == kBatchFrames) learn(block);
    }
    frames_to_skip_ -= frames_to_skip_ > 0;
  }

 private:
  struct Block {
    Block(PredictionShape shape, Index stride)
        : sums(shape),
          cholesky(shape.unknowns()),
          history(shape.channels * stride),
          filters(shape.channels * shape.unknowns()),
          weights(2 * stride - kBatchFrames) {}

    PredictionSums<float> sums;
    Cholesky<float> cholesky;  // of sums.past
    std::vector<C> history, filters;
    std::vector<L> weights;
    L mean_power = 0.f;
    Index filled = 0;
    float frames = 0;  // the effective number in the sums
  };

  // Filters that had also learnt from this frame would leave less of it, by this factor
  // (Sherman-Morrison). It is small where they are unsure, which spares a recogniser their errors.
  L hindsight_gain(const Block& block, Signals<float> y, L weight) const {
    const PredictionShape& shape = block.sums.shape;
    C past[std::max(kUnknowns, kMaxChannels)], *next = past;
    for (Index tap = 0; tap < shape.taps; ++tap)
      for (Index c = 0; c < shape_.channels; ++c) *next++ = y[c][-shape_.delay - tap];
    block.cholesky.forward(past);
    const L leverage = inner(past, past, shape.unknowns()).re * weight * block.cholesky.gain();
    return max(1.f / (leverage + 1.f), kLeastGain);
  }

  void learn(Block& block) {
    const Index reach = shape_.reach();
    const L* weights = &block.weights[reach];
    const auto has_sound = [](L weight) { return largest(weight) > 0; };
    if (const Index heard = std::count_if(weights, weights + kBatchFrames, has_sound)) {
      block.frames = kMemory * block.frames + heard;
      block.sums.scale(kMemory);
      block.sums.add({&block.history[reach], stride_}, weights, kBatchFrames);
      // With few frames for each unknown, the filters would fit the speech itself.
      const float scarcity = block.sums.shape.unknowns() / block.frames;
      block.sums.solve(block.cholesky, 1e-5f + 0.03f * scarcity * scarcity, block.filters.data());
    }
    for (Index c = 0; c < shape_.channels; ++c)
      std::copy_n(&block.history[c * stride_ + kBatchFrames], reach, &block.history[c * stride_]);
    block.filled = 0;
  }

  PredictionShape shape_;  // the longest, which lays out every block's history
  Index stride_, frames_to_skip_ = 0;
  std::vector<Block> blocks_;
};

}  // namespace farfield
