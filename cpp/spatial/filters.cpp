// The kernels that pass over whole spectra.
#include <atomic>
#include <memory>

#include "numerics/denormals.hpp"
#include "numerics/factory.hpp"
#include "numerics/parallel.hpp"
#include "spatial/api.hpp"
#include "spatial/mixture.hpp"
#include "spatial/recursive_wpe.hpp"
#include "spatial/second_pass.hpp"
#include "spatial/wpe.hpp"

namespace farfield {
namespace {

// Frames are taken a few at a time across all blocks, so that each row of the input is read
// front to back. Odd, to keep the channels out of each other's cache sets.
constexpr Index kChunkFrames = 31, kChunkFramesAlongTime = 88;

template <class T>
bool covariances(ComplexIn<T, 3> spectra, In<T, 3> masks, T slack, ComplexOut<T, 4> result,
                 int threads) {
  const auto [channels, frames, bins] = spectra.shape;
  const Index classes = masks.shape[0];
  // If the frames of a bin lie together instead, each block is read to its end before the next.
  const bool along_time = spectra.stride[1] == 1;
  const Index chunk_frames = std::min(along_time ? kChunkFramesAlongTime : kChunkFrames, frames);
  std::atomic<bool> sound{true};
  const auto work = [&, channels = channels, frames = frames](Index begin, Index end) {
    std::vector<Triangle<T>> sums((end - begin) * classes, Triangle<T>(channels));
    std::vector<Lane<T>> mask_sums(sums.size(), T(0)), weights(classes * chunk_frames);
    std::vector<ComplexLane<T>> y(channels * chunk_frames);
    Lane<T> negative = T(0);
    const Index chunks = frames ? ceil_div(frames, chunk_frames) : 0, blocks = end - begin;
    for (Index task = 0; task < chunks * blocks; ++task) {
      const Index first = (along_time ? task % chunks : task / blocks) * chunk_frames;
      const Index block = begin + (along_time ? task / chunks : task % blocks);
      const Index count = std::min(chunk_frames, frames - first), slot = (block - begin) * classes;
      for (Index k = 0; k < classes; ++k) {
        Lane<T>*mask = &weights[k * chunk_frames], total = T(0), size = T(0);
        load_block(masks[k].slice(0, first, count), block, mask);
        for (Index t = 0; t < count; ++t) total += mask[t], size += abs(mask[t]);
        mask_sums[slot + k] += total, negative += size - total;
      }
      // One channel's products are formed while the memory answers that channel's prefetches.
      add_covariances<T>({y.data(), chunk_frames}, weights.data(), chunk_frames, classes, count,
                         &sums[slot], [&](Index c) {
                           load_block(spectra[c].slice(0, first, count), block,
                                      &y[c * chunk_frames]);
                         });
    }
    if (sum(negative) != 0) sound = false;
    MatrixPacker<T> packer(channels);
    for (std::size_t slot = 0; slot < sums.size(); ++slot) {
      const Lane<T> divisor = mask_sums[slot] + slack;
      if (slack >= 0) sums[slot].scale(where_less(kTiny<T>, abs(divisor), T(1) / divisor, T(0)));
      packer.store(sums[slot], begin + slot / classes, result[slot % classes]);
    }
  };
  parallel_ranges(block_count<T>(bins), frames * channels * (channels + 4) * (1 + classes), threads,
                  work);
  return sound;
}

// Blocks consecutive blocks of sum over c of conj(weight(c, block)) rows[c], whose rows are packed.
template <int Blocks, class T, class Weight>
FF_INLINE void weigh_rows(ComplexIn<T, 2> rows, Index block, Weight weight,
                          std::complex<T>* output) {
  ComplexLane<T> totals[Blocks];
  for (auto& total : totals) total = ComplexLane<T>::zero();
  const std::complex<T>* row = rows.data + block * kLanes<T>;
  for (Index c = 0; c < rows.shape[0]; ++c, row += rows.stride[0])
    for (int n = 0; n < Blocks; ++n)
      totals[n].add_conj(load_ahead(row + n * kLanes<T>), weight(c, block + n));
  for (int n = 0; n < Blocks; ++n) store(totals[n], output + (block + n) * kLanes<T>);
}

// The same for whole rows of any strides.
template <class T, class Weight>
FF_INLINE void weigh_rows(ComplexIn<T, 2> rows, Weight weight, ComplexOut<T, 1> output) {
  const Index packed = rows.stride[1] == 1 && output.stride[0] == 1 ? rows.shape[1] / kLanes<T> : 0;
  Index block = 0;
  for (; block + 4 <= packed; block += 4) weigh_rows<4>(rows, block, weight, output.data);
  for (; block < block_count<T>(rows.shape[1]); ++block) {
    auto total = ComplexLane<T>::zero();
    for (Index c = 0; c < rows.shape[0]; ++c)
      total.add_conj(load_block(rows[c], block), weight(c, block));
    store_block(total, block, output);
  }
}

// Follows the input's memory: other libraries keep a bin's frames together, and these go in the
// lanes.
template <class T>
void apply_weights(ComplexIn<T, 2> weights, ComplexIn<T, 3> spectra, ComplexOut<T, 2> output,
                   int threads) {
  const Index channels = spectra.shape[0], frames = spectra.shape[1], bins = spectra.shape[2];
  const auto along_time = [&](Index begin, Index end) {
    ComplexLane<T> beam[kMaxChannels];
    for (Index bin = begin; bin < end; ++bin) {
      for (Index c = 0; c < channels; ++c)
        beam[c] = {weights[bin][c].real(), weights[bin][c].imag()};
      weigh_rows(
          spectra.swapped(0, 2)[bin].swapped(), [&](Index c, Index) { return beam[c]; },
          output.swapped()[bin]);
    }
  };
  const auto along_bins = [&](Index begin, Index end) {
    std::vector<ComplexLane<T>> beams(block_count<T>(bins) * channels);
    for (Index block = 0; block < block_count<T>(bins); ++block)
      load_block(weights.swapped(), block, &beams[block * channels]);
    for (Index t = begin; t < end; ++t)
      weigh_rows(
          spectra.swapped()[t], [&](Index c, Index block) { return beams[block * channels + c]; },
          output[t]);
  };
  if (std::abs(spectra.stride[1]) < std::abs(spectra.stride[2]) && frames >= kLanes<T>)
    return parallel_ranges(bins, block_count<T>(frames) * channels * 12, threads, along_time);
  parallel_ranges(frames, block_count<T>(bins) * channels * 12, threads, along_bins);
}

template <class T>
void total_power(ComplexIn<T, 3> spectra, Out<T, 2> power, int threads) {
  const Index blocks = block_count<T>(power.shape[1]);
  const auto work = [&](Index begin, Index end) {
    std::vector<Lane<T>> totals(blocks);
    for (Index t = begin; t < end; ++t) {
      std::fill(totals.begin(), totals.end(), T(0));
      for (Index c = 0; c < spectra.shape[0]; ++c) {
        const ComplexIn<T, 1> row = spectra[c][t];
        for (Index block = 0; block < blocks; ++block)
          totals[block] += norm(load_block(row, block));
      }
      for (Index block = 0; block < blocks; ++block) store_block(totals[block], block, power[t]);
    }
  };
  parallel_ranges(power.shape[0], blocks * (spectra.shape[0] + 1) * 12, threads, work);
}

template <class T>
void cross_spectra(ComplexIn<T, 3> spectra, ComplexIn<T, 2> probe, Index stretch_frames,
                   ComplexOut<T, 3> sums) {
  std::vector<ComplexLane<T>> totals(block_count<T>(spectra.shape[2]));
  const Index blocks = totals.size();
  for (Index stretch = 0; stretch < sums.shape[1]; ++stretch) {
    const Index end = std::min((stretch + 1) * stretch_frames, spectra.shape[1]);
    for (Index c = 0; c < spectra.shape[0]; ++c) {
      std::fill(totals.begin(), totals.end(), ComplexLane<T>::zero());
      for (Index t = stretch * stretch_frames; t < end; ++t)
        for (Index block = 0; block < blocks; ++block)
          totals[block].add_conj(load_block(spectra[c][t], block), load_block(probe[t], block));
      for (Index block = 0; block < blocks; ++block)
        store_block(totals[block], block, sums[c][stretch]);
    }
  }
}

// nara_wpe's users often call it for one (channels, frames) bin at a time, which would fill one
// lane.
template <class T>
void wpe_of_one_bin(ComplexIn<T, 2> bin, WpeConfig config, ComplexOut<T, 2> output) {
  const FlushDenormals flush;
  const Index channels = bin.shape[0], frames = bin.shape[1], stretch = ceil_div(frames, kLanes<T>);
  const Index reach = config.skipped_frames = config.delay + config.taps - 1;
  // Zeros at the front add nothing to the sums.
  const Index length = reach + kLanes<T> * stretch, lead = length - frames;
  std::vector<std::complex<T>> padded(channels * length),
      cleaned(channels * (reach + stretch) * kLanes<T>);
  for (Index c = 0; c < channels; ++c)
    for (Index t = 0; t < frames; ++t) padded[c * length + lead + t] = bin[c][t];
  const auto stretches = view_of(cleaned.data(), channels, reach + stretch, kLanes<T>);
  Wpe<T>(config, channels, reach + stretch, true)
      .run({padded.data(), stretches.shape, {length, 1, stretch}}, 0, stretches);
  for (Index c = 0; c < channels; ++c)
    for (Index t = 0, place = lead - reach; t < frames; ++t, ++place)
      output[c][t] = stretches[c][reach + place % stretch][place / stretch];
}

template <class T>
void wpe(ComplexIn<T, 3> spectra, const WpeConfig& config, ComplexOut<T, 3> output, int threads) {
  const Index frames = spectra.shape[1], unknowns = spectra.shape[0] * config.taps;
  if (spectra.shape[2] == 1 && config.floor_follows_peak && !config.context_frames &&
      !config.skipped_frames)
    return wpe_of_one_bin(spectra.swapped(0, 2)[0].swapped(), config,
                          output.swapped(0, 2)[0].swapped());
  const auto work = [&](Index begin, Index end) {
    Wpe<T> solver(config, spectra.shape[0], frames);
    for (Index block = begin; block < end; ++block) solver.run(spectra, block, output);
  };
  parallel_ranges(block_count<T>(spectra.shape[2]),
                  config.iterations * frames * unknowns * (unknowns + 16), threads, work);
}

template <class T>
void mixture(ComplexIn<T, 3> spectra, In<T, 3> prior, Index iterations, Index guided_iterations,
             Out<T, 3> masks, int threads) {
  const Index channels = spectra.shape[0], frames = spectra.shape[1], classes = prior.shape[0];
  const auto work = [&](Index begin, Index end) {
    const auto model = std::make_unique<Mixture<T>>(channels, frames, classes);
    for (Index block = begin; block < end; ++block)
      model->run(spectra, prior, iterations, guided_iterations, block, masks);
  };
  parallel_ranges(block_count<T>(spectra.shape[2]),
                  iterations * frames * channels * channels * 2 * classes, threads, work);
}

void second_pass_masks(In<float, 3> masks, In<float, 2> input_power, In<float, 2> output_power,
                       Out<float, 3> refined) {
  const FlushDenormals flush;
  const Index frames = masks.shape[1], blocks = block_count<float>(masks.shape[2]);
  std::vector<Lane<float>> gains(2 * blocks, kTiny<float> * frames);
  for (Index t = 0; t < frames; ++t)
    for (Index b = 0; b < blocks; ++b)
      gains[2 * b] += load_block(input_power[t], b),
          gains[2 * b + 1] += load_block(output_power[t], b);
  for (Lane<float>& gain : gains) gain = float(frames) / gain;
  for (Index t = 0; t < frames; ++t) {
    for (Index b = 0; b < blocks; ++b) {
      const Lane<float> input = load_block(input_power[t], b) * gains[2 * b];
      const Lane<float> output = load_block(output_power[t], b) * gains[2 * b + 1];
      store_block(second_speech_mask(load_block(masks[0][t], b), input), b, refined[0][t]);
      store_block(second_noise_mask(load_block(masks[1][t], b), output, 1), b, refined[1][t]);
    }
  }
}

}  // namespace

SpatialKernels spatial_kernels() {
  return {make<RecursiveWpe, LeastSquaresWpe>, second_pass_masks};
}

template <class T>
FilterKernels<T> filter_kernels() {
  return {covariances<T>, apply_weights<T>, total_power<T>, cross_spectra<T>, wpe<T>, mixture<T>};
}

template FilterKernels<float> filter_kernels();
template FilterKernels<double> filter_kernels();

}  // namespace farfield
