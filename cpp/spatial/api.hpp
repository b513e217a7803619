#pragma once

#include <memory>

#include "numerics/view.hpp"

namespace farfield {

// Spectra are (channels, frames, bins), masks (frames, bins), covariances (bins, channels,
// channels), weights and steering vectors (bins, channels). Callers check the shapes.
// `loading` is added to a matrix's diagonal, relative to the mean of that diagonal.

struct WpeConfig {
  Index taps = 10, delay = 3, iterations = 3;
  Index context_frames = 0;  // on either side, over which the power is averaged
  Index skipped_frames = 0;  // at the start, which the statistics leave out
  // Each stretch of about this length gets its own filter, to which each farther one counts 1/e
  // less.
  Index memory_frames = 0;  // 0: one filter
  double loading = 0;
  // The least power, relative to the bin's mean; digital silence is then left out. Or relative to
  // its peak, and silence counts.
  double power_floor = 1e-4;
  bool floor_follows_peak = false;
};

template <class T>
struct FilterKernels {
  // One covariance for each of (classes, frames, bins) masks, divided by its sum plus `slack`,
  // or not at all if that is negative. Returns false if a mask is negative or NaN.
  bool (*covariances)(ComplexIn<T, 3> spectra, In<T, 3> masks, T slack,
                      ComplexOut<T, 4> covariances, int threads);
  void (*apply_weights)(ComplexIn<T, 2> weights, ComplexIn<T, 3> spectra, ComplexOut<T, 2> output,
                        int threads);
  // Summed over the channels.
  void (*total_power)(ComplexIn<T, 3> spectra, Out<T, 2> power, int threads);
  // Sums of y conj(probe) over stretches of frames, as (channels, stretches, bins).
  void (*cross_spectra)(ComplexIn<T, 3> spectra, ComplexIn<T, 2> probe, Index stretch_frames,
                        ComplexOut<T, 3> sums);
  void (*wpe)(ComplexIn<T, 3> spectra, const WpeConfig& config, ComplexOut<T, 3> output,
              int threads);
  // Posteriors (classes, frames, bins). The prior, of that shape, starts the fit and weighs the
  // posteriors of the first `guided_iterations`.
  void (*mixture)(ComplexIn<T, 3> spectra, In<T, 3> prior, Index iterations,
                  Index guided_iterations, Out<T, 3> masks, int threads);
};

template <class T>
struct BeamformerKernels {
  // Right sides and solutions are (bins, columns, size). `floor` is added to the diagonal as it
  // is. Returns the matrices' `Cholesky::health`, or -1 if one is not Hermitian.
  T (*solve)(ComplexIn<T, 3> matrices, ComplexIn<T, 3> right_sides, T loading, T floor,
             ComplexOut<T, 3> solutions, int threads);
  // For the drop-ins, three that overwrite any reference vectors r. The rest is as for `solve`.
  // N^-1 S r / (trace(N^-1 S) + slack)
  T (*souden_mix)(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading, T floor, T slack,
                  ComplexOut<T, 2> vectors, int threads);
  // N (N^-1 S)^steps r
  T (*power_steps)(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading, T floor, Index steps,
                   ComplexOut<T, 2> vectors, int threads);
  // N^-1 v / (v^H N^-1 v + slack min(v^H v, 1)), times v^H r if `referred`
  T (*steered_mix)(ComplexIn<T, 2> steering, ComplexIn<T, 3> noise, T loading, T floor, T slack,
                   bool referred, ComplexOut<T, 2> vectors, int threads);
  void (*top_eigenvector)(ComplexIn<T, 3> matrices, ComplexOut<T, 2> vectors, int threads);
  void (*souden)(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, Index reference, T loading,
                 bool ban, ComplexOut<T, 2> weights, int threads);
  // The speech and noise power that each choice of reference lets through, (2, channels, bins).
  void (*souden_powers)(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading, Out<T, 3> powers,
                        int threads);
  void (*steered_mvdr)(ComplexIn<T, 2> steering, ComplexIn<T, 3> noise, T loading,
                       ComplexOut<T, 2> weights, int threads);
  void (*gev)(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, Index reference, T loading, bool ban,
              ComplexOut<T, 2> weights, int threads);
  void (*rank_one)(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading,
                   ComplexOut<T, 3> covariance, int threads);
  void (*ban)(ComplexIn<T, 2> weights, ComplexIn<T, 3> noise, T loading,
              ComplexOut<T, 2> normalised, int threads);
  void (*normalise_group_delay)(ComplexIn<T, 2> weights, ComplexOut<T, 2> normalised);
};

// WPE by recursive least squares. It keeps taps + delay + 1 frames and predicts from the oldest.
class RecursiveWpe {
 public:
  virtual ~RecursiveWpe() = default;
  // Dereverberates one of (frames, channels, bins), then takes them all in and learns from it.
  virtual void step(ComplexIn<double, 3> frames, Index predicted, ComplexOut<double, 2> output) = 0;
  // (channels, taps * channels, bins), the oldest frame's channels first.
  virtual void filters(ComplexOut<double, 3> result) const = 0;
};

// Those that exist in one precision.
struct SpatialKernels {
  std::unique_ptr<RecursiveWpe> (*make_recursive_wpe)(Index channels, Index bins, Index taps,
                                                      Index delay, double memory);
  // From (2, frames, bins) masks, and the power of the input and of a first beam.
  void (*second_pass_masks)(In<float, 3> masks, In<float, 2> input_power, In<float, 2> output_power,
                            Out<float, 3> refined);
};

SpatialKernels spatial_kernels();
template <class T>
FilterKernels<T> filter_kernels();
template <class T>
BeamformerKernels<T> beamformer_kernels();

}  // namespace farfield
