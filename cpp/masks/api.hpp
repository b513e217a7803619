#pragma once

#include <memory>
#include <string_view>

#include "numerics/view.hpp"

namespace farfield {

// The network hears the lowest kNetworkBins bins of 64 ms frames: 0 to 8 kHz.
inline constexpr Index kNetworkBins = 513, kBands = 96, kFeatures = 7;
// Speech and noise masks for the covariances, and the talker's share of the power.
enum MaskKind : Index { kSpeechMask, kNoiseMask, kTalkerShare, kMaskKinds };

// The built-in network with its state. Frames of digital silence get zero masks and leave the
// state as it was. Nothing allocates after construction.
class MaskEstimator {
 public:
  virtual ~MaskEstimator() = default;
  // (channels, frames, bins) to (kMaskKinds, frames, bins), going on from the last call.
  virtual void process(ComplexIn<float, 3> spectra, Out<float, 3> masks) = 0;
  virtual void reset() = 0;
};

struct MaskKernels {
  // `weights` holds a weights file. Throws std::invalid_argument if it is not one.
  std::unique_ptr<MaskEstimator> (*make_estimator)(std::string_view weights, Index channels);
  // What the network is fed, for training: (frames, kFeatures, kBands).
  void (*features)(ComplexIn<float, 3> spectra, Out<float, 3> features);
  // The (kNetworkBins, kBands) matrix that interpolates bands to bins.
  void (*band_interpolation)(Out<float, 2> matrix);
};

MaskKernels mask_kernels();

// The weights file that is compiled in.
std::string_view builtin_weights();

}  // namespace farfield
