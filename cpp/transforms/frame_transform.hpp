#pragma once

#include <vector>

#include "numerics/fft.hpp"
#include "numerics/packing.hpp"

namespace farfield {

// Windowed transforms of a batch of frames, kLanes at a time.
//
// A window longer than the transform is folded onto it. That sum of polyphase components is what
// turns an STFT into a polyphase filterbank.
template <class T>
class FrameTransform {
 public:
  template <class Window>
  FrameTransform(const Window& window, Index fft_size)
      : fft_(fft_size), window_(window.begin(), window.end()), unfolded_(length() - fft_size) {}

  Index length() const { return window_.size(); }

  // (batch, length) to (batch, bins).
  void analyse(In<T, 2> frames, ComplexOut<T, 2> spectra) {
    const Index size = fft_.size(), extra = length() - size;
    Lane<T>* samples = fft_.samples();
    const T* window = window_.data();
    for (Index block = 0; block < block_count<T>(frames.shape[0]); ++block) {
      load_block(frames.swapped().slice(0, 0, size), block, samples);
      for (Index n = 0; n < size; ++n) samples[n] *= window[n];
      if (extra) load_block(frames.swapped().slice(0, size, extra), block, unfolded_.data());
      for (Index fold = 0; fold < extra; fold += size)
        for (Index n = 0; n < size; ++n)
          samples[n] += unfolded_[fold + n] * window[size + fold + n];
      fft_.forward();
      store_block(fft_.bins(), block, spectra.swapped());
    }
  }

  // (batch, bins) to windowed frames (batch, length), ready to overlap and add.
  void synthesise(ComplexIn<T, 2> spectra, Out<T, 2> frames) {
    const Index size = fft_.size();
    const T scale = T(1) / size;
    for (Index block = 0; block < block_count<T>(frames.shape[0]); ++block) {
      load_block(spectra.swapped(), block, fft_.bins());
      fft_.inverse();
      const Index first = block * kLanes<T>, count = std::min(kLanes<T>, frames.shape[0] - first);
      store_block(fft_.samples(), block, frames.swapped().slice(0, 0, size));
      for (Index i = first; i < first + count; ++i) {
        T* frame = frames[i].data;
        for (Index fold = length() - size; fold >= 0; fold -= size)
          for (Index n = 0; n < size; ++n) frame[fold + n] = frame[n] * scale * window_[fold + n];
      }
    }
  }

 private:
  RealFft<T> fft_;
  std::vector<T> window_;
  std::vector<Lane<T>> unfolded_;
};

}  // namespace farfield
