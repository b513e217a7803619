// The first stages of every live pipeline: the STFT, channel health and the mask network.
#pragma once

#include <optional>

#include "health/monitor.hpp"
#include "masks/api.hpp"
#include "numerics/peak_level.hpp"
#include "stream/api.hpp"
#include "transforms/sliding.hpp"

namespace farfield {

class Listener {
 public:
  Listener(const StreamConfig& config, Index size, std::string_view weights)
      : channels_(config.channels),
        bins_(size / 2 + 1),
        wanted_reference_(config.reference),
        // BAN undoes the attenuation of bins where noise has leaked into the speech covariance.
        sharpen_speech_(config.mode == StreamMode::kSegment),
        analysis_(channels_, hann_windows(size, size / kHopsPerFrame), size),
        estimator_(mask_kernels().make_estimator(weights, channels_)),
        usable_spectra_(channels_ * bins_),
        masks_(kMaskKinds * bins_) {
    if (config.check_channels) monitor_.emplace(channels_, config.first_statuses);
  }

  void reset() {
    analysis_.reset();
    if (monitor_) monitor_->reset();
    estimator_->reset();
    left_out_.reset();
    reference_ = std::max<Index>(wanted_reference_, 0);
    if (monitor_) follow_monitor(true);
    level_.reset();
    speech_probability_ = 0;
  }

  void push(In<float, 2> samples) { analysis_.push(samples); }

  // Returns the newest (channels, bins) frame, with zeros for the channels that are left out.
  // Unless `readmit`, a channel that has recovered stays out.
  ComplexOut<float, 2> listen(bool readmit) {
    const ComplexOut<float, 2> spectra = analysis_.analyse();
    if (monitor_) monitor_->observe(spectra), follow_monitor(readmit);
    Index usable = 0;
    for (Index c = 0; c < channels_; ++c) {
      if (left_out_[c])
        std::fill_n(spectra[c].data, bins_, 0.f);
      else
        std::copy_n(spectra[c].data, bins_, &usable_spectra_[usable++ * bins_]);
    }
    estimator_->process(view_of(usable_spectra_.data(), usable, 1, bins_), masks());
    weigh_speech(usable);
    return spectra;
  }

  Out<float, 3> masks() { return view_of(masks_.data(), kMaskKinds, 1, bins_); }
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
    if (std::exchange(left_out_, faulty) != faulty) level_.reset();
    if (wanted_reference_ < 0 && monitor_->is_weak(reference_)) ++reference_;
    reference_ = usable_from(reference_);
  }

  void weigh_speech(Index usable) {
    constexpr Index kFirstBin = 8, kEndBin = 248;
    Lane<float> power = 0.f, amplitude = 0.f, speech = 0.f;
    for (Index bin = kFirstBin; bin < kEndBin; bin += kLanes<float>) {
      Lane<float> own = 0.f;
      for (Index c = 0; c < usable; ++c) own += norm(load(&usable_spectra_[c * bins_ + bin]));
      power += own, amplitude += sqrt(own);
      speech += sqrt(own) * load(&masks_[kTalkerShare * bins_ + bin]);
    }
    prepare_masks(level_.weigh(sum(power) / usable));
    // Noise and reverberation keep the talker's share of a spoken frame well below one.
    constexpr float kEvenShare = 0.13f;
    const float odds = std::pow(sum(speech) / (sum(amplitude) + kTiny<float>) / kEvenShare, 4.f);
    speech_probability_ += 0.4f * (odds / (1 + odds) - speech_probability_);
  }

  void prepare_masks(float gain) {
    float *speech = masks()[kSpeechMask].data, *noise = masks()[kNoiseMask].data;
    const float* share = masks()[kTalkerShare].data;
    // The two masks were trained for whole utterances, and are too selective for the few frames
    // that a stream has. The talker's share fills them in.
    for (Index f = 0; f < bins_; ++f) {
      const float filled = speech[f] + share[f] * share[f];
      speech[f] = gain * (sharpen_speech_ ? filled * filled * filled : filled);
      noise[f] = gain * (noise[f] + (1 - share[f]) * (1 - share[f]));
    }
  }

  Index channels_, bins_, wanted_reference_, reference_ = 0;
  bool sharpen_speech_;
  SlidingAnalysis analysis_;
  std::optional<ChannelMonitor> monitor_;
  std::unique_ptr<MaskEstimator> estimator_;
  std::vector<std::complex<float>> usable_spectra_;
  std::vector<float> masks_;
  ChannelSet left_out_;
  ChannelStatus statuses_[kMaxChannels] = {};
  PeakLevel level_;
  float speech_probability_ = 0;
};

}  // namespace farfield
