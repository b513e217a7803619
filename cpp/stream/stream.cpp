#include "numerics/factory.hpp"
#include "stream/blocking_stream.hpp"
#include "stream/mask_stream.hpp"
#include "stream/recursive_wpe.hpp"

namespace farfield {
namespace {

template <class T>
std::unique_ptr<OnlineMvdr<T>> make_mvdr(const OnlineMvdrConfig& config) {
  return std::make_unique<FrameMvdr<T>>(config);
}

void check_geometry(const StreamConfig& config) {
  const bool differential = config.method == StreamMethod::kDifferential;
  if (differential && config.mode != StreamMode::kFrame)
    throw std::invalid_argument("the differential method needs frame mode");
  if (!differential && config.microphones_m.empty()) return;
  require_range("the number of positions in the geometry", config.microphones_m.size(),
                config.channels, config.channels);
  const Point* first = nullptr;
  for (const Point& point : config.microphones_m) {
    if (std::isnan(point[0])) continue;
    if (!first) first = &point;
    for (int axis = 0; axis < 3; ++axis)
      require_range("the metres between microphones", std::abs(point[axis] - (*first)[axis]), 0,
                    kLargestArrayM);
  }
  if (!first) throw std::invalid_argument("the geometry places no microphone");
}

std::unique_ptr<Stream> make_stream(const StreamConfig& config, std::string_view weights) {
  require_range("channels", config.channels, 1, kMaxChannels);
  require_range("reference", config.reference, -1, config.channels - 1);
  check_geometry(config);
  const Index size = frame_size(config.rate_hz);
  if (config.method == StreamMethod::kBlockingWiener)
    return std::make_unique<BlockingStream>(config, size, weights);
  return std::make_unique<MaskStream>(config, size, weights);
}

void switch_beams(ComplexIn<float, 3> spectra, const std::vector<Point>& microphones_m,
                  Index rate_hz, Index reference, ComplexOut<float, 2> output) {
  BeamSwitch beams(microphones_m, spectra.shape[2], rate_hz);
  beams.set_reference(reference);
  beams.process(spectra, {}, {}, output);
}

void dereverberate_live(ComplexOut<float, 3> spectra) {
  const FlushDenormals flush;
  OnlineWpe wpe(spectra.shape[0], spectra.shape[2]);
  for (Index t = 0; t < spectra.shape[1]; ++t) wpe.step(spectra.swapped()[t]);
}

}  // namespace

template <class T>
OnlineKernels<T> online_kernels() {
  return {make_mvdr<T>};
}

template OnlineKernels<float> online_kernels();
template OnlineKernels<double> online_kernels();

StreamKernels stream_kernels() {
  return {make_stream, make<RecursiveWpe, LeastSquaresWpe>, switch_beams, dereverberate_live};
}

}  // namespace farfield
