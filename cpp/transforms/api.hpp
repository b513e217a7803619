#pragma once

#include "numerics/view.hpp"

namespace farfield {

// Audio is (channels, samples) and spectra are (channels, frames, size / 2 + 1).
//
// Frame t ends at sample (t + 1) hop, and zeros stand in for samples outside the audio. A window
// is a whole number of transforms long: one for an STFT, more for a polyphase filterbank.
template <class T>
struct TransformKernels {
  void (*analyse)(In<T, 2> audio, In<T, 1> window, Index hop, ComplexOut<T, 3> spectra,
                  int threads);
  void (*synthesise)(ComplexIn<T, 3> spectra, In<T, 1> window, Index hop, Out<T, 2> audio,
                     int threads);
};

template <class T>
TransformKernels<T> transform_kernels();

}  // namespace farfield
