// The kernels that work on whole signals.
#include "bindings/binding.hpp"
#include "transforms/windows.hpp"

namespace farfield {
namespace {

template <class T>
void bind_transforms(py::module_& module) {
  def_kernel(module, "analyse", &TransformKernels<T>::analyse);
  def_kernel(module, "synthesise", &TransformKernels<T>::synthesise);
}

template <class T>
void bind_spatial(py::module_& module) {
  using Filters = FilterKernels<T>;
  def_kernel(module, "covariances", &Filters::covariances);
  def_kernel(module, "apply_weights", &Filters::apply_weights);
  def_kernel(module, "wpe", &Filters::wpe);
  using Beamformers = BeamformerKernels<T>;
  def_kernel(module, "solve", &Beamformers::solve);
  def_kernel(module, "souden", &Beamformers::souden);
  def_kernel(module, "souden_powers", &Beamformers::souden_powers);
  def_kernel(module, "steered_mvdr", &Beamformers::steered_mvdr);
  def_kernel(module, "gev", &Beamformers::gev);
  def_kernel(module, "rank_one", &Beamformers::rank_one);
  def_kernel(module, "ban", &Beamformers::ban);
  def_kernel(module, "normalise_group_delay", &Beamformers::normalise_group_delay);
}

void bind_masks(py::module_& module) {
  LockedClass<MaskEstimator>(module, "MaskEstimator", &MaskKernels::make_estimator)
      .def("process", &MaskEstimator::process)
      .def("reset", &MaskEstimator::reset);
  def_kernel(module, "features", &MaskKernels::features);
  def_kernel(module, "band_interpolation", &MaskKernels::band_interpolation);
}

void bind_health(py::module_& module) {
  py::enum_<ChannelStatus>(module, "ChannelStatus")
      .value("usable", ChannelStatus::kUsable)
      .value("silent", ChannelStatus::kSilent)
      .value("duplicate", ChannelStatus::kDuplicate)
      .value("unrelated", ChannelStatus::kUnrelated)
      .value("processed", ChannelStatus::kProcessed);
  def_kernel(module, "judge_channels", &HealthKernels::judge_channels);
}

}  // namespace

void bind_kernels(py::module_& module) {
  module.attr("MAX_CHANNELS") = kMaxChannels;
  module.attr("MIN_RATE_HZ") = kMinRateHz;
  module.attr("MAX_RATE_HZ") = kMaxRateHz;
  module.def("frame_size", frame_size);
  module.def("hann_windows", hann_windows);
  bind_transforms<float>(module);
  bind_transforms<double>(module);
  bind_spatial<float>(module);
  bind_spatial<double>(module);
  bind_masks(module);
  bind_health(module);
}

}  // namespace farfield
