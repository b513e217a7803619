// Analysis and synthesis, one hop at a time.
#pragma once

#include "transforms/frame_transform.hpp"
#include "transforms/windows.hpp"

namespace farfield {

class SlidingAnalysis {
 public:
  SlidingAnalysis(Index channels, const Windows& windows, Index fft_size)
      : channels_(channels),
        transform_(windows.first, fft_size),
        frames_(channels * transform_.length()),
        spectra_(channels * (fft_size / 2 + 1)) {}

  void reset() { std::fill(frames_.begin(), frames_.end(), 0.f); }

  // Takes (channels, hop) samples with packed rows.
  void push(In<float, 2> samples) {
    const Index hop = samples.shape[1];
    std::copy(frames_.begin() + hop, frames_.end(), frames_.begin());
    for (Index c = 0; c < channels_; ++c)
      std::copy_n(samples[c].data, hop, &frames_[(c + 1) * transform_.length() - hop]);
  }

  // The (channels, bins) spectra of the newest frame, which the caller may overwrite.
  ComplexOut<float, 2> analyse() {
    const auto spectra = view_of(spectra_.data(), channels_, spectra_.size() / channels_);
    transform_.analyse(view_of(frames_.data(), channels_, transform_.length()), spectra);
    return spectra;
  }

 private:
  Index channels_;
  FrameTransform<float> transform_;
  std::vector<float> frames_;
  std::vector<std::complex<float>> spectra_;
};

class SlidingSynthesis {
 public:
  SlidingSynthesis(const Windows& windows, Index fft_size, Index hop)
      : hop_(hop),
        transform_(windows.second, fft_size),
        frame_(transform_.length()),
        overlap_(transform_.length()),
        spectrum_(fft_size / 2 + 1) {}

  void reset() { std::fill(overlap_.begin(), overlap_.end(), 0.f); }
  Index delay_samples() const { return transform_.length() - hop_; }

  // (1, bins), for the caller to fill before each `emit`.
  ComplexOut<float, 2> spectrum() { return view_of(spectrum_.data(), 1, spectrum_.size()); }

  void emit(float* hop) {
    transform_.synthesise(spectrum(), view_of(frame_.data(), 1, frame_.size()));
    for (Index n = 0; n < hop_; ++n) hop[n] = overlap_[n] + frame_[n];
    for (Index n = hop_; n < transform_.length(); ++n) overlap_[n - hop_] = overlap_[n] + frame_[n];
  }

 private:
  Index hop_;
  FrameTransform<float> transform_;
  std::vector<float> frame_, overlap_;
  std::vector<std::complex<float>> spectrum_;
};

}  // namespace farfield
