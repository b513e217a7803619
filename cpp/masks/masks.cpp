#include "masks/beam_features.hpp"
#include "masks/features.hpp"
#include "masks/network.hpp"
#include "numerics/denormals.hpp"
#include "numerics/factory.hpp"

namespace farfield {
namespace {

class BuiltinEstimator final : public MaskEstimator {
 public:
  BuiltinEstimator(std::string_view weights, Index channels)
      : features_(channels), network_(weights) {}

  void process(ComplexIn<float, 3> spectra, Out<float, 3> masks) override {
    const FlushDenormals flush;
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

  Features features_;
  Network network_;
};

void postfilter(std::string_view weights, ComplexIn<float, 3> spectra, In<float, 2> share,
                ComplexOut<float, 2> beam) {
  // Some of the unfiltered beam hides the artefacts of the gain from a recogniser.
  constexpr float kGainFloor = 0.1f;
  const FlushDenormals flush;
  const auto features = std::make_unique<BeamFeatures>(spectra.shape[0]);
  const auto network = std::make_unique<Network>(weights);
  std::vector<float> gains(beam.shape[1]);
  for (Index t = 0; t < spectra.shape[1]; ++t) {
    BandRow rows[kFeatures], outputs[kMaskKinds];
    if (!features->extract(spectra.swapped()[t], beam[t], share[t], rows)) continue;
    network->step(rows, outputs);
    for (auto& gain : outputs[0]) gain = gain * (1 - kGainFloor) + kGainFloor;
    features->bands().interpolate(&outputs[0][0][0], view_of(gains.data(), gains.size()));
    for (Index bin = 0; bin < beam.shape[1]; ++bin) beam[t][bin] *= gains[bin];
  }
}

// Calls extract(t, rows) for each frame.
template <class Extract>
void store_features(Out<float, 3> result, Extract extract) {
  const FlushDenormals flush;
  for (Index t = 0; t < result.shape[0]; ++t) {
    BandRow rows[kFeatures] = {};
    extract(t, rows);
    for (Index f = 0; f < kFeatures; ++f)
      for (Index b = 0; b < kBandBlocks; ++b) store_block(rows[f][b], b, result[t][f]);
  }
}

class BuiltinExtractor final : public FeatureExtractor {
 public:
  explicit BuiltinExtractor(Index channels) : features_(channels) {}

  void process(ComplexIn<float, 3> spectra, Out<float, 3> result) override {
    store_features(result,
                   [&](Index t, BandRow* rows) { features_.extract(spectra.swapped()[t], rows); });
  }

 private:
  Features features_;
};

void beam_features(ComplexIn<float, 3> spectra, In<float, 2> share, ComplexIn<float, 2> beam,
                   Out<float, 3> result) {
  const auto features = std::make_unique<BeamFeatures>(spectra.shape[0]);
  store_features(result, [&](Index t, BandRow* rows) {
    features->extract(spectra.swapped()[t], beam[t], share[t], rows);
  });
}

// An insertion sort without branches, which stops at the middle.
void median(In<float, 3> masks, std::uint32_t used, Out<float, 2> pooled) {
  Index channels[kMaxChannels], count = 0;
  for (Index c = 0; c < masks.shape[0]; ++c)
    if (used >> c & 1) channels[count++] = c;
  for (Index row = 0; row < pooled.shape[0]; ++row) {
    const In<float, 2> values = masks.swapped()[row];
    for (Index block = 0; block < block_count<float>(pooled.shape[1]); ++block) {
      Lane<float> least[kMaxChannels], spoiled = 0.f;
      for (Index n = 0; n < count; ++n) {
        Lane<float> value = load_block(values[channels[n]], block);
        spoiled += value * 0.f;  // min and max could lose a NaN
        for (Index k = 0; k < std::min(n, count / 2 + 1); ++k) {
          const Lane<float> kept = least[k];
          least[k] = min(kept, value), value = max(kept, value);
        }
        least[n] = value;
      }
      store_block((least[(count - 1) / 2] + least[count / 2]) * 0.5f + spoiled, block, pooled[row]);
    }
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

MaskKernels mask_kernels() {
  return {make<MaskEstimator, BuiltinEstimator>,
          make<FeatureExtractor, BuiltinExtractor>,
          postfilter,
          beam_features,
          median,
          band_interpolation};
}

}  // namespace farfield
