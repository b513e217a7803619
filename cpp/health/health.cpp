#include "health/judge.hpp"
#include "numerics/denormals.hpp"

namespace farfield {
namespace {

std::vector<ChannelStatus> judge_channels(ComplexIn<float, 3> spectra) {
  const FlushDenormals flush;
  const Index frames = spectra.shape[1];
  constexpr Index kEnoughFrames = 80;
  ChannelEvidence evidence(spectra.shape[0], 1, std::max<Index>(frames / kEnoughFrames, 1));
  // The frames that reach past either end hold a step, which all channels would seem to share.
  const Index margin = frames > 12 ? 4 : 0;
  for (Index t = margin; t < frames - margin; ++t) evidence.observe(spectra.swapped()[t]);
  if (evidence.frames() == 0)
    for (Index t = 0; t < frames; ++t) evidence.observe(spectra.swapped()[t]);
  const Judge judge(evidence);
  std::vector<ChannelStatus> statuses;
  for (Index c = 0; c < evidence.channels(); ++c) statuses.push_back(judge.status(c));
  return statuses;
}

}  // namespace

HealthKernels health_kernels() { return {judge_channels}; }

}  // namespace farfield
