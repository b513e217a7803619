#pragma once

#include "numerics/view.hpp"

namespace farfield {

// Spectra are (channels, frames, bins), masks (frames, bins), covariances (bins, channels,
// channels), weights and steering vectors (bins, channels). Callers check the shapes.
// `loading` is added to a matrix's diagonal, relative to the mean of that diagonal.

template <class T>
struct FilterKernels {
  // One covariance for each of (classes, frames, bins) masks, divided by its sum if `normalise`.
  void (*covariances)(ComplexIn<T, 3> spectra, In<T, 3> masks, bool normalise,
                      ComplexOut<T, 4> covariances, int threads);
  void (*apply_weights)(ComplexIn<T, 2> weights, ComplexIn<T, 3> spectra, ComplexOut<T, 2> output,
                        int threads);

  void (*wpe)(ComplexIn<T, 3> spectra, Index taps, Index delay, Index iterations, T power_floor,
              T loading, ComplexOut<T, 3> output, int threads);
};

template <class T>
struct BeamformerKernels {
  // Right sides and solutions are (bins, columns, size).
  void (*solve)(ComplexIn<T, 3> matrices, ComplexIn<T, 3> right_sides, T loading,
                ComplexOut<T, 3> solutions, int threads);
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

template <class T>
FilterKernels<T> filter_kernels();
template <class T>
BeamformerKernels<T> beamformer_kernels();

}  // namespace farfield
