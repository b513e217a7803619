// The first stages of every live pipeline: the STFT, channel health, WPE and the mask network.
#pragma once

#include <optional>

#include "health/monitor.hpp"
#include "masks/api.hpp"
#include "numerics/peak_level.hpp"
#include "stream/api.hpp"
#include "stream/online_wpe.hpp"
#include "transforms/sliding.hpp"

namespace farfield {

class Listener {
 public:
  Listener(const StreamConfig& config, Index size, std::string_view weights)
      : channels_(config.channels),
        bins_(size / 2 + 1),
        wanted_reference_(config.reference),
        segments_(config.mode == StreamMode::kSegment),
        ban_(segments_ && config.segment_ban),
        outside_masks_(config.outside_masks),
        analysis_(channels_, hann_windows(size, size / kHopsPerFrame), size),
        estimator_(mask_kernels().make_estimator(weights, channels_)),
        usable_spectra_(channels_ * bins_),
        masks_(kMaskKinds * bins_) {
    for (std::size_t c = 0; c < config.microphones_m.size(); ++c)
      unplaced_[c] = std::isnan(config.microphones_m[c][0]);
    if (config.check_channels) monitor_.emplace(channels_, config.first_statuses);
    // Rooms absorb quickly above the network's range, and recognisers do not listen there.
    if (config.dereverb && config.method != StreamMethod::kBlockingWiener)
      wpe_.emplace(channels_, std::min(bins_, kNetworkBins));
  }

  void reset() {
    analysis_.reset();
    if (monitor_) monitor_->reset();
    if (wpe_) wpe_->reset();
    estimator_->reset();
    left_out_ = unplaced_;
    reference_ = usable_from(std::max<Index>(wanted_reference_, 0));
    if (monitor_) follow_monitor(true);
    level_.reset();
    speech_probability_ = 0;
  }

  void push(In<float, 2> samples) { analysis_.push(samples); }

  // Returns the newest (channels, bins) frame, with zeros for the channels that are left out.
  // Unless `readmit`, a channel that has recovered stays out. `given` are the caller's (2, bins)
  // masks.
  ComplexOut<float, 2> listen(bool readmit, In<float, 2> given = {}) {
    const ComplexOut<float, 2> spectra = analysis_.analyse();
    if (monitor_) monitor_->observe(spectra), follow_monitor(readmit);
    for (Index c = 0; c < channels_; ++c)
      if (left_out_[c]) std::fill_n(spectra[c].data, bins_, 0.f);
    if (wpe_) wpe_->step(spectra.slice(1, 0, std::min(bins_, kNetworkBins)));
    usable_ = 0;
    for (Index c = 0; c < channels_; ++c)
      if (!left_out_[c]) std::copy_n(spectra[c].data, bins_, &usable_spectra_[usable_++ * bins_]);
    if (given.data) {
      for (Index kind = 0; kind < kMaskKinds; ++kind)
        for (Index f = 0; f < bins_; ++f) masks_[kind * bins_ + f] = given[kind == kNoiseMask][f];
    } else {
      estimator_->process(view_of(usable_spectra_.data(), usable_, 1, bins_), masks());
    }
    weigh_frame();
    if (!outside_masks_) {
      prepare_masks();
    } else {
      // A segment's context is short, and its masks may be replaced without knowledge of the
      // weight.
      for (Index n = 0; n < 2 * bins_; ++n) masks_[n] *= !given.data ? 0 : segments_ ? 1 : weight_;
    }
    return spectra;
  }

  Out<float, 3> masks() { return view_of(masks_.data(), kMaskKinds, 1, bins_); }
  // The newest frame's weight in running sums, which the built-in masks include.
  float frame_weight() const { return weight_; }
  // It moves on when its channel fails, and does not come back: each move changes the sound.
  Index reference() const { return reference_; }
  ChannelSet left_out() const { return left_out_; }

  float speech_probability() const { return speech_probability_; }

  ChannelStatus status(Index channel) const {
    return left_out_[channel] ? statuses_[channel] : ChannelStatus::kUsable;
  }

  // `channel`, or else the next one round that is usable. There always is one.
  Index usable_from(Index channel) const {
    while (left_out_[channel % channels_]) ++channel;
    return channel % channels_;
  }

 private:
  void follow_monitor(bool readmit) {
    ChannelSet faulty;
    for (Index c = 0; c < channels_; ++c) {
      const ChannelStatus status = monitor_->status(c);
      if (status != ChannelStatus::kUsable) faulty.set(c), statuses_[c] = status;
    }
    const bool keep_out = !readmit && static_cast<Index>((faulty | left_out_).count()) < channels_;
    if (keep_out) faulty |= left_out_;
    faulty |= unplaced_;
    if (static_cast<Index>(faulty.count()) == channels_) faulty = unplaced_;
    if (std::exchange(left_out_, faulty) != faulty) {
      level_.reset();
      if (wpe_) wpe_->reset();
    }
    if (wanted_reference_ < 0 && monitor_->is_weak(reference_)) ++reference_;
    reference_ = usable_from(reference_);
  }

  // Updates the speech probability and the frame's weight.
  void weigh_frame() {
    constexpr Index kFirstBin = 8, kEndBin = 248;
    Lane<float> power = 0.f, amplitude = 0.f, speech = 0.f;
    for (Index bin = kFirstBin; bin < kEndBin; bin += kLanes<float>) {
      Lane<float> own = 0.f;
      for (Index c = 0; c < usable_; ++c) own += norm(load(&usable_spectra_[c * bins_ + bin]));
      power += own, amplitude += sqrt(own);
      speech += sqrt(own) * load(&masks_[kTalkerShare * bins_ + bin]);
    }
    // Noise and reverberation keep the talker's share of a spoken frame well below one.
    constexpr float kEvenShare = 0.13f;
    const float odds = std::pow(sum(speech) / (sum(amplitude) + kTiny<float>) / kEvenShare, 4.f);
    speech_probability_ += 0.4f * (odds / (1 + odds) - speech_probability_);
    weight_ = level_.weigh(sum(power) / usable_);
  }

  void prepare_masks() {
    float *speech = masks()[kSpeechMask].data, *noise = masks()[kNoiseMask].data;
    const float* share = masks()[kTalkerShare].data;
    // The two masks were trained for whole utterances, and are too selective for the few frames
    // that a stream has. The talker's share fills them in.
    for (Index f = 0; f < bins_; ++f) {
      const float filled = speech[f] + share[f] * share[f];
      // BAN undoes the attenuation of bins where noise has leaked into the speech covariance.
      speech[f] = weight_ * (ban_ ? filled * filled * filled : filled);
      noise[f] = weight_ * (noise[f] + (1 - share[f]) * (1 - share[f]));
    }
  }

  Index channels_, bins_, wanted_reference_, reference_ = 0, usable_ = 0;
  bool segments_, ban_, outside_masks_;
  SlidingAnalysis analysis_;
  std::optional<ChannelMonitor> monitor_;
  std::optional<OnlineWpe> wpe_;
  std::unique_ptr<MaskEstimator> estimator_;
  std::vector<std::complex<float>> usable_spectra_;
  std::vector<float> masks_;
  ChannelSet left_out_, unplaced_;
  ChannelStatus statuses_[kMaxChannels] = {};
  PeakLevel level_;
  float speech_probability_ = 0, weight_ = 0;
};

}  // namespace farfield
