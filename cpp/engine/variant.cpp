// The one symbol that each instruction set's build of the kernels shows to the linker.
#include "engine/engine.hpp"

extern "C" const farfield::Engine* FARFIELD_ENTRY() {
  using namespace farfield;
  static const Engine engine{transform_kernels<float>(),
                             transform_kernels<double>(),
                             filter_kernels<float>(),
                             filter_kernels<double>(),
                             beamformer_kernels<float>(),
                             beamformer_kernels<double>(),
                             mask_kernels(),
                             health_kernels(),
                             online_kernels<float>(),
                             online_kernels<double>(),
                             stream_kernels(),
                             blocking_kernels<float>(),
                             blocking_kernels<double>(),
                             pair_kernels()};
  return &engine;
}
