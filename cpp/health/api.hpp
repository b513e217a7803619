#pragma once

#include <bitset>
#include <vector>

#include "numerics/view.hpp"

namespace farfield {

using ChannelSet = std::bitset<kMaxChannels>;

enum class ChannelStatus {
  kUsable,
  kSilent,     // zero or constant
  kDuplicate,  // a copy, negation or average of other channels
  kUnrelated,  // does not hear what the others hear: noise, crackle or a playback loopback
  kProcessed,  // the others' sound, delayed or with gain control
};

struct HealthKernels {
  // Judges each channel of (channels, frames, bins) spectra of 64 ms frames, with packed bins.
  // Unless all channels are silent, at least one is usable.
  std::vector<ChannelStatus> (*judge_channels)(ComplexIn<float, 3> spectra);
};

HealthKernels health_kernels();

}  // namespace farfield
