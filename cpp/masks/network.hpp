// The layers of farfield_fast/training/network.py, one frame at a time.
#pragma once

#include "masks/layers.hpp"
#include "masks/weights.hpp"

namespace farfield {

// Lambert's continued fraction, up to just before it passes one. It is within 0.00001, in fewer
// steps than Eigen's.
FF_INLINE Lane<float> quick_tanh(Lane<float> x) {
  x = max(min(x, 6.2f), -6.2f);
  const Lane<float> s = x * x;
  return x * ((((s + 990.f) * s + 135135.f) * s + 4729725.f) * s + 34459425.f) /
         ((((s * 45.f + 13860.f) * s + 945945.f) * s + 16216200.f) * s + 34459425.f);
}

FF_INLINE Lane<float> sigmoid(Lane<float> x) { return quick_tanh(x * 0.5f) * 0.5f + 0.5f; }

// Each group of neighbouring bands is one place, at which the shared layers run once.
class Network {
  using L = Lane<float>;
  static constexpr Index kWidth = kLanes<float>;

 public:
  explicit Network(const Weights& weights)
      : shape_(weights.shape),
        places_(shape_.bands / shape_.group),
        blocks_(places_ / kWidth),
        wide_blocks_(shape_.wide / kWidth),
        gather_(dense(weights, kGather)),
        wide_(dense(weights, kWide)),
        hints_(dense(weights, kHints)),
        local_(shared(weights, kLocal)),
        summary_(shared(weights, kSummary)),
        narrow_(shared(weights, kNarrow)),
        output_(shared(weights, kOutput)),
        neighbours_(size_of(shape_, kLocal).inputs * blocks_, 0.f),
        summaries_(shape_.summary * blocks_),
        wide_state_(3 * wide_blocks_),
        narrow_state_(wide_blocks_ + (size_of(shape_, kNarrow).inputs + shape_.narrow) * blocks_),
        scratch_(4 * wide_blocks_ + (4 * shape_.narrow + shape_.group * shape_.outputs) * blocks_) {
    reset();
  }

  const NetworkShape& shape() const { return shape_; }

  void reset() {
    std::fill(wide_state_.begin(), wide_state_.end(), 0.f);
    std::fill(narrow_state_.begin(), narrow_state_.end(), 0.f);
  }

  // The layers before the LSTMs turn (features, bands) into a code. They share nothing with `step`,
  // so another thread may run them meanwhile.
  void encode(const L* features, L* code) {
    L *gathered = code, *local = code + wide_blocks_;
    gather_neighbours(reinterpret_cast<const float*>(features));
    local_->apply(neighbours_.data(), local);
    rectify(local, shape_.local * blocks_);
    summary_->apply(local, summaries_.data());
    gather_->apply(summaries_.data(), gathered);
    rectify(gathered, wide_blocks_);
  }

  // Where `step` takes the code from, and its size in lanes.
  L* code() { return narrow_state_.data(); }
  Index code_size() const { return wide_blocks_ + shape_.local * blocks_; }

  void step() {
    // Each LSTM's input lies just before its last output, so one product covers both.
    L *local = code() + wide_blocks_, *hints = local + shape_.local * blocks_;
    L *hidden = hints + shape_.hints * blocks_, *cell = hidden + shape_.narrow * blocks_;
    L *gathered = wide_state_.data(), *wide_hidden = gathered + wide_blocks_,
      *scratch = scratch_.data();

    std::copy_n(code(), wide_blocks_, gathered);
    wide_->apply(gathered, scratch);
    lstm(scratch, wide_blocks_, wide_hidden + wide_blocks_, wide_hidden);
    for (Index i = 0; i < wide_blocks_; ++i) scratch[i] = wide_hidden[i] + gathered[i];
    hints_->apply(scratch, hints);

    narrow_->apply(local, scratch);
    lstm(scratch, shape_.narrow * blocks_, cell, hidden);
    output_->apply(hidden, scratch);
  }

  // Writes one output of the last step for each band, from 0 to 1.
  void output(Index kind, float* bands) const {
    with_group([&](auto members) {
      for (Index block = 0; block < blocks_; ++block) {
        L values[kMaxGroup];
        for (Index member = 0; member < members; ++member)
          values[member] = sigmoid(logits(kind, member)[block]);
        for (Index lane = 0; lane < kWidth; ++lane)
          for (Index member = 0; member < members; ++member)
            bands[(block * kWidth + lane) * members + member] = values[member][lane];
      }
    });
  }

  // An output that stands for the whole frame.
  float pooled_output(Index kind) const {
    L total = 0.f;
    for (Index member = 0; member < Index(shape_.group); ++member)
      for (Index block = 0; block < blocks_; ++block) total += logits(kind, member)[block];
    return sigmoid(sum(total) / shape_.bands)[0];
  }

 private:
  // Weights that were stored in single precision may need it: those of release 0.2 have moments at
  // which they magnify rounding a hundredfold.
  template <template <class> class Kind, class... Sizes>
  static std::unique_ptr<AffineLayer> make(const Weights& weights, Layer layer, Sizes... sizes) {
    const float* values = &weights.values[first_value_of(weights.shape, layer)];
    if (weights.is_single_precision) return std::make_unique<Kind<FloatPairs>>(values, sizes...);
    return std::make_unique<Kind<QuickPairs>>(values, sizes...);
  }

  static std::unique_ptr<AffineLayer> dense(const Weights& weights, Layer layer) {
    const LayerSize size = size_of(weights.shape, layer);
    return make<DenseLayer>(weights, layer, size.inputs, size.outputs);
  }

  std::unique_ptr<AffineLayer> shared(const Weights& weights, Layer layer) const {
    const LayerSize size = size_of(shape_, layer);
    return make<SharedLayer>(weights, layer, size.inputs, size.outputs, size.biases, places_);
  }

  const L* logits(Index kind, Index member) const {
    return &scratch_[(member * shape_.outputs + kind) * blocks_];
  }

  // With a constant group, as the built-in networks have, the compiler moves bands by shuffles.
  template <class Work>
  FF_INLINE void with_group(Work work) const {
    if (shape_.group == 2) return work(std::integral_constant<Index, 2>());
    if (shape_.group == 4) return work(std::integral_constant<Index, 4>());
    work(Index(shape_.group));
  }

  static void rectify(L* x, Index count) {
    for (Index i = 0; i < count; ++i) x[i] = max(x[i], 0.f);
  }

  // Gates come in Torch's order: input, forget, candidate, output.
  static void lstm(L* gates, Index count, L* cell, L* hidden) {
    // Short loops let the processor overlap the long chains of neighbouring values.
    for (Index i = 0; i < 2 * count; ++i) gates[i] = sigmoid(gates[i]);
    for (Index i = 0; i < count; ++i) {
      const L next = gates[count + i] * cell[i] + gates[i] * quick_tanh(gates[2 * count + i]);
      // Far into tanh's flat ends. A cell that drifted for days would take days to come back.
      cell[i] = max(min(next, 256.f), -256.f);
    }
    for (Index i = 0; i < count; ++i) gates[i] = sigmoid(gates[3 * count + i]);
    for (Index i = 0; i < count; ++i) hidden[i] = gates[i] * quick_tanh(cell[i]);
  }

  // Rows go by (the place before, this one, the next), then by the group's member, then by feature.
  void gather_neighbours(const float* features) {
    const Index group = shape_.group, count = shape_.features, third = group * count * places_;
    float* own = reinterpret_cast<float*>(neighbours_.data()) + third;
    with_group([&](auto members) {
      for (Index f = 0; f < count; ++f) {
        for (Index first = 0; first < places_; first += kWidth) {
          const float* from = features + f * shape_.bands + first * members;
          L dealt[kMaxGroup];
          for (Index lane = 0; lane < kWidth; ++lane)
            for (Index member = 0; member < members; ++member)
              dealt[member][lane] = from[lane * members + member];
          for (Index member = 0; member < members; ++member)
            store(dealt[member], own + (member * count + f) * places_ + first);
        }
      }
    });
    std::copy_n(own, third - 1, own - third + 1);
    std::copy_n(own + 1, third - 1, own + third);
    for (Index row = 0; row < third; row += places_)
      own[row - third] = own[third + row + places_ - 1] = 0;
  }

  NetworkShape shape_;
  Index places_, blocks_, wide_blocks_;
  std::unique_ptr<AffineLayer> gather_, wide_, hints_, local_, summary_, narrow_, output_;
  std::vector<L> neighbours_, summaries_, wide_state_, narrow_state_, scratch_;
};

}  // namespace farfield
