// The live beamforming pipeline: dereverberation, masks, beamformer.
#pragma once

#include "stream/beam_switch.hpp"
#include "stream/frame_mvdr.hpp"
#include "stream/listener.hpp"
#include "stream/reblocker.hpp"
#include "stream/segment_mvdr.hpp"

namespace farfield {

class MaskStream final : public Reblocker {
 public:
  MaskStream(const StreamConfig& config, Index size, std::string_view weights)
      : Reblocker(config.channels, size / kHopsPerFrame),
        channels_(config.channels),
        bins_(size / 2 + 1),
        listener_(config, size, weights),
        synthesis_(hann_windows(size, hop()), size, hop()) {
    if (!config.microphones_m.empty())
      stages_.push_back(&beam_switch_.emplace(config.microphones_m, bins_, config.rate_hz));
    if (config.mode == StreamMode::kSegment)
      stages_.push_back(&segment_mvdr_.emplace(config, bins_, 1. * hop() / config.rate_hz));
    else if (config.method == StreamMethod::kMvdr)
      stages_.push_back(&frame_mvdr_.emplace(OnlineMvdrConfig{channels_, bins_}));
    reset_stages();
  }

  unsigned process_with_masks(In<float, 2> audio, In<float, 3> masks,
                              Out<float, 1> output) override {
    given_ = masks, next_given_ = masks.shape[1] - hops_completed_by(output.shape[0]);
    revises_ = segment_mvdr_ && next_given_ > 0;
    const unsigned events = process(audio, output);
    given_ = {};
    return events;
  }

  void hold(bool held) override {
    for (auto* stage : stages_) stage->hold(held_ = held);
  }
  std::array<Index, 2> segment_frames() const override {
    return segment_mvdr_ ? segment_mvdr_->frames() : Stream::segment_frames();
  }
  float speech_probability() const override { return listener_.speech_probability(); }
  double direction_deg() const override {
    return beam_switch_ ? beam_switch_->direction_deg() : Stream::direction_deg();
  }
  ChannelStatus channel_status(Index channel) const override { return listener_.status(channel); }

 private:
  LiveBeamformer<float>& beamformer() const { return *stages_.back(); }

  Index delay_samples() const override {
    return synthesis_.delay_samples() + beamformer().delay_frames() * hop();
  }

  void reset_stages() override {
    listener_.reset();
    synthesis_.reset();
    for (auto* stage : stages_) stage->reset();
    follow_channels(listener_.left_out());
    held_ = false;
  }

  void process_hop(In<float, 2> input, float* output) override {
    const ChannelSet left_out = listener_.left_out();
    const Index reference = listener_.reference();
    listener_.push(input);
    // A channel that comes back has no past in the covariances, so it waits for a held beam.
    const ComplexOut<float, 2> spectra = listener_.listen(!held_, take_given_masks());
    if (listener_.left_out() != left_out) {
      follow_channels(left_out);
      report(kChannelsChanged);
    } else if (listener_.reference() != reference) {
      for (auto* stage : stages_) stage->set_reference(listener_.reference());
    }
    const Out<float, 3> masks = listener_.masks();
    if (segment_mvdr_) segment_mvdr_->weigh_next_frame(listener_.frame_weight());
    // Beside another beamformer, the fixed beams only tell the direction.
    if (stages_.size() > 1) beam_switch_->observe(spectra);
    beamformer().process(view_of(spectra.data, channels_, 1, bins_), masks[kSpeechMask],
                         masks[kNoiseMask], synthesis_.spectrum());
    synthesis_.emit(output);
  }

  // This hop's (2, bins) masks from the caller, or none.
  In<float, 2> take_given_masks() {
    if (!given_.data) return {};
    if (std::exchange(revises_, false))
      segment_mvdr_->revise_masks(given_.slice(1, 0, next_given_));
    const Index frame = next_given_++;
    return frame < 0 ? In<float, 2>() : given_.swapped()[frame];
  }

  void follow_channels(ChannelSet left_out_before) {
    const ChannelSet left_out = listener_.left_out();
    for (auto* stage : stages_) {
      if ((left_out_before & ~left_out).any()) stage->restart();
      for (Index c = 0; c < channels_; ++c)
        if (left_out[c]) stage->forget_channel(c);
      stage->set_reference(listener_.reference());
    }
  }

  Index channels_, bins_;
  Listener listener_;
  std::optional<BeamSwitch> beam_switch_;
  std::optional<FrameMvdr<float>> frame_mvdr_;
  std::optional<SegmentMvdr> segment_mvdr_;
  std::vector<LiveBeamformer<float>*>
      stages_;  // those of the three in use; the last makes the output
  SlidingSynthesis synthesis_;
  In<float, 3> given_;
  Index next_given_ = 0;
  bool held_ = false, revises_ = false;
};

}  // namespace farfield
