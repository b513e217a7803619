// The kernels that pass over whole spectra.
#include "numerics/parallel.hpp"
#include "spatial/api.hpp"
#include "spatial/wpe.hpp"

namespace farfield {
namespace {

// Frames are taken a few at a time across all blocks, so that each row of the input is read
// front to back. Odd, to keep the channels out of each other's cache sets.
constexpr Index kChunkFrames = 31;

template <class T>
void covariances(ComplexIn<T, 3> spectra, In<T, 3> masks, bool normalise, ComplexOut<T, 4> result,
                 int threads) {
  const auto [channels, frames, bins] = spectra.shape;
  const Index classes = masks.shape[0];
  const auto work = [&, channels = channels, frames = frames](Index begin, Index end) {
    std::vector<Triangle<T>> sums((end - begin) * classes, Triangle<T>(channels));
    std::vector<Lane<T>> mask_sums(sums.size(), T(0)), weights(classes * kChunkFrames);
    std::vector<ComplexLane<T>> y(channels * kChunkFrames);
    for (Index first = 0; first < frames; first += kChunkFrames) {
      const Index count = std::min(kChunkFrames, frames - first);
      for (Index block = begin; block < end; ++block) {
        const Index slot = (block - begin) * classes;
        for (Index c = 0; c < channels; ++c)
          load_block(spectra[c].slice(0, first, count), block, &y[c * kChunkFrames]);
        for (Index k = 0; k < classes; ++k) {
          load_block(masks[k].slice(0, first, count), block, &weights[k * kChunkFrames]);
          Lane<T> total = T(0);
          for (Index t = 0; t < count; ++t) total += weights[k * kChunkFrames + t];
          mask_sums[slot + k] += total;
        }
        add_covariances<T>({y.data(), kChunkFrames}, weights.data(), kChunkFrames, classes, count,
                           &sums[slot]);
      }
    }
    MatrixPacker<T> packer(channels);
    for (std::size_t slot = 0; slot < sums.size(); ++slot) {
      if (normalise) sums[slot].scale(T(1) / max(mask_sums[slot], kTiny<T>));
      packer.store(sums[slot], begin + slot / classes, result[slot % classes]);
    }
  };
  parallel_ranges(block_count<T>(bins), frames * channels * (channels + 4) * (1 + classes), threads,
                  work);
}

template <class T>
void apply_weights(ComplexIn<T, 2> weights, ComplexIn<T, 3> spectra, ComplexOut<T, 2> output,
                   int threads) {
  const Index channels = spectra.shape[0], frames = spectra.shape[1];
  const Index blocks = block_count<T>(spectra.shape[2]);
  // Follow the input's memory: along a frame if its bins are packed, else along time.
  const Index chunk_frames = spectra.stride[2] == 1 ? 1 : 256;
  const auto work = [&](Index begin, Index end) {
    std::vector<ComplexLane<T>> w(blocks * channels), y(chunk_frames), sums(chunk_frames);
    for (Index block = 0; block < blocks; ++block)
      load_block(weights.swapped(), block, &w[block * channels]);
    for (Index chunk = begin; chunk < end; ++chunk) {
      const Index first = chunk * chunk_frames, count = std::min(chunk_frames, frames - first);
      const ComplexIn<T, 2> frame = spectra.swapped()[first];
      for (Index block = 0; block < blocks; ++block) {
        const ComplexLane<T>* beam = &w[block * channels];
        if (chunk_frames == 1) {
          auto total = ComplexLane<T>::zero();
          for (Index c = 0; c < channels; ++c) total.add_conj(load_block(frame[c], block), beam[c]);
          sums[0] = total;
        } else {
          std::fill(sums.begin(), sums.end(), ComplexLane<T>::zero());
          for (Index c = 0; c < channels; ++c) {
            load_block(spectra[c].slice(0, first, count), block, y.data());
            for (Index t = 0; t < count; ++t) sums[t].add_conj(y[t], beam[c]);
          }
        }
        store_block(sums.data(), block, output.slice(0, first, count));
      }
    }
  };
  parallel_ranges(ceil_div(frames, chunk_frames), chunk_frames * blocks * channels * 12, threads,
                  work);
}

template <class T>
void wpe(ComplexIn<T, 3> spectra, Index taps, Index delay, Index iterations, T power_floor,
         T loading, ComplexOut<T, 3> output, int threads) {
  const PredictionShape shape{spectra.shape[0], taps, delay};
  const Index frames = spectra.shape[1];
  const auto work = [&](Index begin, Index end) {
    Wpe<T> solver(shape, frames, power_floor, loading);
    for (Index block = begin; block < end; ++block) solver.run(spectra, iterations, block, output);
  };
  parallel_ranges(block_count<T>(spectra.shape[2]),
                  iterations * frames * shape.unknowns() * (shape.unknowns() + 16), threads, work);
}

}  // namespace

template <class T>
FilterKernels<T> filter_kernels() {
  return {covariances<T>, apply_weights<T>, wpe<T>};
}

template FilterKernels<float> filter_kernels();
template FilterKernels<double> filter_kernels();

}  // namespace farfield
