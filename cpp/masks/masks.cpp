#include "masks/network.hpp"
#include "numerics/denormals.hpp"

namespace farfield {
namespace {

class BuiltinEstimator final : public MaskEstimator {
 public:
  BuiltinEstimator(std::string_view weights, Index channels)
      : features_(channels), network_(weights) {}

  void process(ComplexIn<float, 3> spectra, Out<float, 3> masks) override {
    const FlushDenormals flush;
    // The running means are kept per channel, so they are void once the channels change.
    if (std::exchange(channels_, spectra.shape[0]) != spectra.shape[0]) features_.reset();
    for (Index t = 0; t < spectra.shape[1]; ++t) {
      BandRow features[kFeatures], band_masks[kMaskKinds] = {};
      if (features_.extract(spectra.swapped()[t], features)) network_.step(features, band_masks);
      // Until it has heard the background, the network takes any sound for the start of a word.
      const float heard = std::min(features_.frames_seen() / kSettlingFrames, 1.f);
      for (const MaskKind kind : {kSpeechMask, kTalkerShare})
        for (auto& mask : band_masks[kind]) mask *= heard * heard * heard;
      for (Index kind = 0; kind < kMaskKinds; ++kind)
        features_.bands().interpolate(&band_masks[kind][0][0], masks[kind][t]);
    }
  }

  void reset() override {
    features_.reset();
    network_.reset();
  }

 private:
  static constexpr float kSettlingFrames = 20;

  Index channels_ = 0;
  Features features_;
  Network network_;
};

std::unique_ptr<MaskEstimator> make_estimator(std::string_view weights, Index channels) {
  return std::make_unique<BuiltinEstimator>(weights, channels);
}

void extract_features(ComplexIn<float, 3> spectra, Out<float, 3> result) {
  const FlushDenormals flush;
  const auto features = std::make_unique<Features>(spectra.shape[0]);
  for (Index t = 0; t < spectra.shape[1]; ++t) {
    BandRow rows[kFeatures] = {};
    features->extract(spectra.swapped()[t], rows);
    for (Index f = 0; f < kFeatures; ++f)
      for (Index b = 0; b < kBandBlocks; ++b) store_block(rows[f][b], b, result[t][f]);
  }
}

void band_interpolation(Out<float, 2> matrix) {
  const Bands bands;
  for (Index band = 0; band < kBands; ++band) {
    float one_band[kBands] = {};
    one_band[band] = 1;
    bands.interpolate(one_band, matrix.swapped()[band]);
  }
}

}  // namespace

MaskKernels mask_kernels() { return {make_estimator, extract_features, band_interpolation}; }

}  // namespace farfield
