#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "numerics/view.hpp"

namespace farfield {

// The networks hear the lowest kNetworkBins bins of 64 ms frames: 0 to 8 kHz.
inline constexpr Index kNetworkBins = 513;
// From 125 Hz to 3.9 kHz, where voices have most of their power, in whole blocks of any width.
inline constexpr Index kVoiceBins[] = {8, 248};

// The mask network hears the array. The postfilter hears a beam.
enum class NetworkRole : std::uint32_t { kUnknown, kMasks, kPostfilter };
inline constexpr Index kArrayFeatures = 11, kBeamFeatures = 15, kMaxBands = 288;

// Masks for the covariances of the most prominent talker and of all else, and how much of the power
// is speech, whoever speaks.
enum MaskKind : Index { kSpeechMask, kNoiseMask, kSpeechShare, kMaskKinds };
enum class Purpose { kRecognition, kListening };
// What the echo canceller knows of a bin: the power that it removed, and that of the playback.
enum EchoKind : Index { kEchoPower, kPlaybackPower, kEchoKinds };

// The header of a weights file. docs/model-card.md describes the layers.
struct NetworkShape {
  NetworkRole role = NetworkRole::kUnknown;
  std::uint32_t features = 7, bands = 96, knee_hz = 900, group = 1;
  std::uint32_t local = 16, summary = 4, wide = 96, hints = 4, narrow = 16, outputs = 3;
  std::uint32_t settling_frames = 20;  // over which speech is faded in
};

// Each estimator has state, skips frames of digital silence, and on one thread allocates only at
// construction. `echo` is (kEchoKinds, frames, bins), or has no frames if nothing is played.

class MaskEstimator {
 public:
  virtual ~MaskEstimator() = default;
  // (channels, frames, bins) to (kMaskKinds, frames, bins), and the probability of speech in each
  // frame. Silence gets zeros.
  virtual void process(ComplexIn<float, 3> spectra, In<float, 3> echo, Out<float, 3> masks,
                       Out<float, 1> presence, int threads) = 0;
  virtual void reset() = 0;
};

struct BeamView {
  ComplexIn<float, 3> spectra;  // what the mask network heard
  In<float, 3> echo;
  In<float, 2> speech_mask;
  In<float, 2> stray;        // from the talker's direct path, from 0 to 2
  In<float, 2> heard_power;  // of the microphones, before WPE
  ComplexIn<float, 2> beam;  // (frames, bins)
  bool looks_ahead = false;  // whether a frame's features may use later frames of the beam
};

class GainEstimator {
 public:
  virtual ~GainEstimator() = default;
  // Writes (frames, bins) gains from 0 to 1.
  virtual void process(const BeamView& view, Out<float, 2> gains, int threads) = 0;
  virtual void reset() = 0;
};

// What the mask network is fed, for training and for a network that was exported.
class FeatureExtractor {
 public:
  virtual ~FeatureExtractor() = default;
  // Writes (frames, features, bands). Silence gets zeros.
  virtual void process(ComplexIn<float, 3> spectra, In<float, 3> echo, Out<float, 3> features) = 0;
};

struct Weights {
  NetworkShape shape;
  std::vector<float> values;
  bool is_single_precision = false;  // as stored; otherwise bfloat16
};

struct MaskKernels {
  // These three take a weights file, and throw std::invalid_argument unless it has the right role.
  Weights (*read_weights)(std::string_view file, NetworkRole role);
  std::unique_ptr<MaskEstimator> (*make_estimator)(std::string_view file, Index channels);
  std::unique_ptr<GainEstimator> (*make_postfilter)(std::string_view file, Index channels,
                                                    Purpose purpose);
  std::unique_ptr<FeatureExtractor> (*make_extractor)(const NetworkShape& shape, Index channels);
  // What the postfilter is fed, for training: (frames, features, bands).
  void (*beam_features)(const NetworkShape& shape, const BeamView& view, Out<float, 3> features);
  // Takes from (speech and noise, frames, bins) masks what strays from the talker's direct path.
  void (*sharpen)(In<float, 2> stray, Out<float, 3> masks);
  // The median of (channels, rows, columns) over the channels whose bit is set in `used`.
  void (*median)(In<float, 3> masks, std::uint32_t used, Out<float, 2> pooled);
  // The (kNetworkBins, bands) matrix that interpolates bands to bins.
  void (*band_interpolation)(const NetworkShape& shape, Out<float, 2> matrix);
  // By which speech is scaled in the frame that is this many into a recording, counted from 1.
  float (*settling_gain)(const NetworkShape& shape, Index frame);
};

MaskKernels mask_kernels();

// The weights file that is compiled in.
std::string_view builtin_weights(NetworkRole role);

}  // namespace farfield
