// The live mask-based pipeline: masks, dereverberation, beamformer.
#pragma once

#include "stream/frame_mvdr.hpp"
#include "stream/listener.hpp"
#include "stream/online_wpe.hpp"
#include "stream/reblocker.hpp"
#include "stream/segment_mvdr.hpp"

namespace farfield {

class MaskStream final : public Reblocker {
 public:
  MaskStream(const StreamConfig& config, Index size, std::string_view weights)
      : Reblocker(config.channels, size / kHopsPerFrame),
        config_(config),
        bins_(size / 2 + 1),
        listener_(config, size, weights),

        beamformer_(make_beamformer()),
        synthesis_(hann_windows(size, hop()), size, hop()) {
    // Rooms absorb quickly above the network's range, and recognisers do not listen there.
    if (config.dereverb) wpe_.emplace(config.channels, std::min(bins_, kNetworkBins));
    reset_stages();
  }

  void hold(bool held) override { beamformer_->hold(held_ = held); }
  float speech_probability() const override { return listener_.speech_probability(); }
  ChannelStatus channel_status(Index channel) const override { return listener_.status(channel); }

 private:
  std::unique_ptr<LiveBeamformer<float>> make_beamformer() const {
    if (config_.mode == StreamMode::kSegment)
      return std::make_unique<SegmentMvdr>(config_, bins_, 1. * hop() / config_.rate_hz);
    return std::make_unique<FrameMvdr<float>>(OnlineMvdrConfig{config_.channels, bins_});
  }

  Index delay_samples() const override {
    return synthesis_.delay_samples() + beamformer_->delay_frames() * hop();
  }

  void reset_stages() override {
    listener_.reset();
    synthesis_.reset();

    if (wpe_) wpe_->reset();
    beamformer_->reset();
    beamformer_->set_reference(listener_.reference());
    held_ = false;
  }

  void process_hop(In<float, 2> input, float* output) override {
    const ChannelSet left_out = listener_.left_out();
    const Index reference = listener_.reference();
    listener_.push(input);
    // A channel that comes back has no past in the covariances, so it waits for a held beam.
    const ComplexOut<float, 2> spectra = listener_.listen(!held_);
    if (listener_.left_out() != left_out)
      change_channels(left_out);
    else if (listener_.reference() != reference)
      beamformer_->set_reference(listener_.reference());
    const Out<float, 3> masks = listener_.masks();
    if (wpe_) wpe_->step(spectra.slice(1, 0, std::min(bins_, kNetworkBins)));

    beamformer_->process(view_of(spectra.data, config_.channels, 1, bins_), masks[kSpeechMask],
                         masks[kNoiseMask], synthesis_.spectrum());
    synthesis_.emit(output);
  }

  void change_channels(ChannelSet left_out_before) {
    const ChannelSet left_out = listener_.left_out();
    if ((left_out_before & ~left_out).any()) beamformer_->restart();
    for (Index c = 0; c < config_.channels; ++c)
      if (left_out[c] && !left_out_before[c]) beamformer_->forget_channel(c);
    beamformer_->set_reference(listener_.reference());
    if (wpe_) wpe_->reset();
    report(kChannelsChanged);
  }

  StreamConfig config_;
  Index bins_;
  Listener listener_;
  std::optional<OnlineWpe> wpe_;

  std::unique_ptr<LiveBeamformer<float>> beamformer_;
  SlidingSynthesis synthesis_;
  bool held_ = false;
};

}  // namespace farfield
