#include <numeric>

#include "masks/beam_features.hpp"
#include "masks/features.hpp"
#include "masks/frame_pipeline.hpp"
#include "masks/network.hpp"
#include "masks/presence.hpp"
#include "masks/rival_gate.hpp"
#include "numerics/denormals.hpp"
#include "numerics/factory.hpp"

namespace farfield {
namespace {

// Networks that never heard speech from the first frame take any sound there for the start of a
// word.
float settling_gain(const NetworkShape& shape, Index frame) {
  return frame < Index(shape.settling_frames) ? std::pow(1.f * frame / shape.settling_frames, 3.f)
                                              : 1;
}

class BuiltinEstimator final : public MaskEstimator {
 public:
  BuiltinEstimator(std::string_view file, Index channels)
      : network_(read_weights(file, NetworkRole::kMasks)), features_(network_.shape(), channels) {}

  void process(ComplexIn<float, 3> spectra, In<float, 3> echo, Out<float, 3> masks,
               Out<float, 1> presence, int threads) override {
    const auto extract = [&](Index t) {
      return features_.extract(spectra, echo, t) ? features_.frames_seen() : 0;
    };
    const auto use = [&](Index t, int heard) {
      const float gain = settling_gain(network_.shape(), heard);
      for (Index kind = 0; kind < kMaskKinds; ++kind) {
        float bands[kMaxBands] = {};
        if (heard) network_.output(kind, bands);
        for (Index b = 0; b < kMaxBands && gain < 1 && kind != kNoiseMask; ++b) bands[b] *= gain;
        features_.bands().interpolate(bands, masks[kind][t]);
      }
      presence[t] = !heard ? 0
                    : network_.shape().outputs > kMaskKinds
                        ? network_.pooled_output(kMaskKinds)
                        : presence_from(masks[kSpeechShare][t], spectra[0][t]);
    };
    run_frames(network_, features_.rows(), spectra.shape[1], threads, extract, use);
  }

  void reset() override {
    features_.reset();
    network_.reset();
  }

 private:
  Network network_;
  Features features_;
};

// Its outputs are the gain for each purpose and then a rival's share, as far as the network has
// them.
class Postfilter final : public GainEstimator {
  static constexpr Index kRival = 2;

 public:
  Postfilter(std::string_view file, Index channels, Purpose purpose)
      : network_(read_weights(file, NetworkRole::kPostfilter)),
        features_(network_.shape(), channels),
        purpose_(purpose),
        kind_(std::min<Index>(static_cast<Index>(purpose), network_.shape().outputs - 1)) {}

  void process(const BeamView& view, Out<float, 2> gains, int threads) override {
    const bool minds_rivals = view.spectra.shape[0] == 2 && purpose_ == Purpose::kRecognition &&
                              network_.shape().outputs > kRival;
    const auto extract = [&](Index t) { return features_.extract(view, t); };
    const auto use = [&](Index t, bool heard) {
      float bands[kMaxBands] = {};
      if (heard) network_.output(kind_, bands);
      if (heard && minds_rivals) watch_rival(view, t, bands);
      shape_gains(bands, view.spectra.shape[0]);
      ride_out_loss(bands, view.spectra.shape[0]);
      features_.bands().interpolate(bands, gains[t]);
      if (minds_rivals) rival_gate_.apply(view.stray[t], gains[t]);
      silence_echo(view, t, gains[t]);
    };
    run_frames(network_, features_.rows(), gains.shape[0], threads, extract, use);
  }

  void reset() override {
    features_.reset();
    network_.reset();
    rival_gate_.reset();
    channels_ = 0, doubt_ = 0;
    playing_ = spoken_ = 0;
  }

 private:
  // When a microphone drops out, the network takes the sudden change of the beam for noise.
  void ride_out_loss(float* gains, Index channels) {
    constexpr float kFirstDoubt = 0.5f, kDoubtKept = 0.85f;  // 100 ms
    doubt_ = channels < std::exchange(channels_, channels) ? kFirstDoubt : doubt_ * kDoubtKept;
    for (Index b = 0; b < features_.bands().count(); ++b) gains[b] += (1 - gains[b]) * doubt_;
  }

  // Beside a rival the network is unsure of the talker too, so its gains give way to the gate's.
  void watch_rival(const BeamView& view, Index t, float* gains) {
    float rival[kMaxBands];
    network_.output(kRival, rival);
    const float opening = rival_gate_.observe(features_.bands(), rival, view, t);
    for (Index b = 0; b < features_.bands().count(); ++b)
      gains[b] += (std::sqrt(gains[b]) - gains[b]) * opening;
  }

  // An echo annoys, and is taken down as words, at a level at which noise is not. So while the
  // device plays, and for as long as a room rings, the speech mask has a say too: for listening in
  // each bin, and for recognition only in the talker's pauses.
  void silence_echo(const BeamView& view, Index t, Out<float, 1> gains) {
    constexpr float kAudiblePlayback = 0.003f,
                    kPlayingKept = 0.97f;  // -25 dB of its peak; half a second
    playing_ *= kPlayingKept;
    if (view.echo.shape[1] > 0) {
      const In<float, 1> played = within_network(view.echo[kPlaybackPower][t]);
      const float power = std::accumulate(played.begin(), played.end(), 0.f) / kNetworkBins;
      playing_ = std::clamp(power / kAudiblePlayback, playing_, 1.f);
    }
    if (playing_ < 1e-3f) return;
    constexpr float kSpokenKept = 0.9f, kEvenShare = 0.08f, kLeastInPause = 0.1f;
    spoken_ =
        std::max(voice_band(view.speech_mask[t], view.beam[t]).masked_share, spoken_ * kSpokenKept);
    const float speaks = soft_threshold(spoken_, kEvenShare);
    for (Index block = 0; block < block_count<float>(gains.shape[0]); ++block) {
      const Lane<float> share = purpose_ == Purpose::kListening
                                    ? sqrt(load_block(view.speech_mask[t], block)) * speaks
                                    : std::max(speaks, kLeastInPause);
      store_block(load_block(In<float, 1>(gains), block) * ((share - 1.f) * playing_ + 1.f), block,
                  gains);
    }
  }

  // Some of the unfiltered beam hides the artefacts of the gains from a recogniser. For listening
  // the network gives the gain's root, and the gain is applied twice: listeners prefer a lost faint
  // bin to noise that comes and goes.
  void shape_gains(float* bands, Index channels) const {
    constexpr float kListeningFloor = 0.003f, kArrayFloor = 0.3f, kPairFloor = 0.2f;
    const bool listens = purpose_ == Purpose::kListening;
    const float floor = listens ? kListeningFloor : channels > 2 ? kArrayFloor : kPairFloor;
    for (Index b = 0; b < features_.bands().count(); ++b) {
      const float square = bands[b] * bands[b];
      bands[b] = floor + (1 - floor) * (listens ? square * square : bands[b]);
    }
  }

  Network network_;
  BeamFeatures features_;
  RivalGate rival_gate_;
  Purpose purpose_;
  Index kind_, channels_ = 0;
  float playing_ = 0, spoken_ = 0, doubt_ = 0;
};

// Writes the first rows of a frame's features, or zeros if it has none.
void store_features(bool heard, const Lane<float>* rows, Out<float, 2> result) {
  const Index blocks = block_count<float>(result.shape[1]);
  for (Index f = 0; f < result.shape[0]; ++f)
    for (Index b = 0; b < blocks; ++b)
      store_block(heard ? rows[f * blocks + b] : 0.f, b, result[f]);
}

class BuiltinExtractor final : public FeatureExtractor {
 public:
  BuiltinExtractor(const NetworkShape& shape, Index channels) : features_(shape, channels) {}

  void process(ComplexIn<float, 3> spectra, In<float, 3> echo, Out<float, 3> result) override {
    const FlushDenormals flush;
    for (Index t = 0; t < result.shape[0]; ++t)
      store_features(features_.extract(spectra, echo, t), features_.rows(), result[t]);
  }

 private:
  Features features_;
};

void beam_features(const NetworkShape& shape, const BeamView& view, Out<float, 3> result) {
  const FlushDenormals flush;
  const auto features = std::make_unique<BeamFeatures>(shape, view.spectra.shape[0]);
  for (Index t = 0; t < result.shape[0]; ++t)
    store_features(features->extract(view, t), features->rows(), result[t]);
}

// Two microphones tell a network little of where a bin comes from, and a second voice fills its
// masks.
void sharpen(In<float, 2> stray, Out<float, 3> masks) {
  constexpr float kSharpness = 4,
                  kLeastAgreement = 0.05f;  // diffuse sound keeps -12 dB of its mask
  for (Index t = 0; t < stray.shape[0]; ++t) {
    for (Index block = 0; block < block_count<float>(stray.shape[1]); ++block) {
      const Lane<float> agreement =
          exp(load_block(stray[t], block) * -kSharpness) * (1 - kLeastAgreement) + kLeastAgreement;
      store_block(load_block(masks[kSpeechMask][t], block) * agreement, block,
                  masks[kSpeechMask][t]);
      store_block(1.f - (1.f - load_block(masks[kNoiseMask][t], block)) * agreement, block,
                  masks[kNoiseMask][t]);
    }
  }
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

void band_interpolation(const NetworkShape& shape, Out<float, 2> matrix) {
  const Bands bands(shape);
  for (Index band = 0; band < bands.count(); ++band) {
    float one_band[kMaxBands] = {};
    one_band[band] = 1;
    bands.interpolate(one_band, matrix.swapped()[band]);
  }
}

}  // namespace

MaskKernels mask_kernels() {
  return {read_weights,
          make<MaskEstimator, BuiltinEstimator>,
          make<GainEstimator, Postfilter>,
          make<FeatureExtractor, BuiltinExtractor>,
          beam_features,
          sharpen,
          median,
          band_interpolation,
          settling_gain};
}

}  // namespace farfield
