// The two-channel kernels on whole signals.
#include "blocking/pair_scene.hpp"
#include "blocking/trinicon.hpp"
#include "blocking/wiener.hpp"

namespace farfield {
namespace {

template <class T>
void trinicon_offline(In<T, 2> audio, const TriniconConfig& config, Out<T, 3> filters) {
  const FlushDenormals flush;
  Trinicon<T> trinicon(audio.shape[0], filters.shape[2], config,
                       ceil_div(audio.shape[1], config.block_samples));
  trinicon.set_filters(filters);
  trinicon.load(audio, 0);
  for (Index i = 0; i < config.iterations; ++i) trinicon.correlate(), trinicon.descend();
  trinicon.get_filters(filters);
}

template <class T>
void trinicon_online(In<T, 2> audio, const TriniconConfig& config, Out<T, 3> filters,
                     Out<T, 2> outputs) {
  const FlushDenormals flush;
  const Index samples = audio.shape[1], taps = filters.shape[2], hop = config.hop_samples;
  const Index span = config.blocks * config.block_samples;
  Trinicon<T> trinicon(audio.shape[0], taps, config, config.blocks);
  trinicon.set_filters(filters);
  for (Index start = 0; start < samples; start += hop) {
    const Index first = start + hop - span;
    trinicon.load(audio, first);
    // Blocks from before the start would dilute the mean, unless there will never be enough.
    if (first >= taps || samples < span + taps) {
      for (Index i = 0; i < config.iterations; ++i) trinicon.correlate(), trinicon.descend();
      trinicon.blend_into(filters);
    }
    trinicon.write(first - start, outputs.slice(1, start, std::min(hop, samples - start)));
  }
}

template <class T>
void demix(In<T, 2> audio, In<T, 3> filters, Index advance, Out<T, 2> outputs) {
  const FlushDenormals flush;
  const auto [channels, output_count, taps] = filters.shape;
  Demixer<T> demixer(channels, output_count, taps, 2 * std::max<Index>(taps, 128));
  demixer.set_filters(view_of(filters.data, channels * output_count, taps));
  auto batch = demixer.make_batch();
  for (Index first = 0; first < outputs.shape[1]; first += kLanes<T> * demixer.block_samples()) {
    demixer.load(audio, first + advance, kLanes<T>, batch);
    demixer.write(batch, first, outputs);
  }
}

template <class T>
void wiener(ComplexIn<T, 3> subbands, ComplexIn<T, 2> noise, In<T, 2> blocker,
            ComplexIn<T, 1> coherence, double delay_samples, const WienerConfig& config,
            ComplexOut<T, 3> output) {
  const FlushDenormals flush;
  WienerFilter<T> filter(subbands.shape[2], blocker.shape[1], config);
  filter.tune(blocker, coherence, delay_samples);
  for (Index t = 0; t < subbands.shape[1]; ++t)
    filter.step(subbands.swapped()[t], noise[t], output.swapped()[t]);
}

std::unique_ptr<PairScene> make_scene(Index bins, double memory) {
  return std::make_unique<MaskedPairScene>(bins, memory);
}

}  // namespace

template <class T>
BlockingKernels<T> blocking_kernels() {
  return {trinicon_offline<T>, trinicon_online<T>, demix<T>, wiener<T>};
}

template BlockingKernels<float> blocking_kernels();
template BlockingKernels<double> blocking_kernels();

PairKernels pair_kernels() { return {make_scene}; }

}  // namespace farfield
