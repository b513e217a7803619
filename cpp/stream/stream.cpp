#include "stream/blocking_stream.hpp"
#include "stream/mask_stream.hpp"

namespace farfield {
namespace {

template <class T>
std::unique_ptr<OnlineMvdr<T>> make_mvdr(const OnlineMvdrConfig& config) {
  return std::make_unique<FrameMvdr<T>>(config);
}

std::unique_ptr<Stream> make_stream(const StreamConfig& config, std::string_view weights) {
  require_range("channels", config.channels, 1, kMaxChannels);
  require_range("reference", config.reference, -1, config.channels - 1);
  const Index size = frame_size(config.rate_hz);
  if (config.method == StreamMethod::kBlockingWiener)
    return std::make_unique<BlockingStream>(config, size, weights);
  return std::make_unique<MaskStream>(config, size, weights);
}

}  // namespace

template <class T>
OnlineKernels<T> online_kernels() {
  return {make_mvdr<T>};
}

template OnlineKernels<float> online_kernels();
template OnlineKernels<double> online_kernels();

StreamKernels stream_kernels() { return {make_stream}; }

}  // namespace farfield
