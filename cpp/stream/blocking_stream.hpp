// The live two-channel pipeline: blocking matrix, filterbank, Wiener filter.
#pragma once

#include "stream/analysing_stream.hpp"
#include "stream/frame_history.hpp"
#include "stream/frame_meter.hpp"
#include "stream/live_blocker.hpp"
#include "stream/resynthesis.hpp"

namespace farfield {

class BlockingStream final : public AnalysingStream {
 public:
  BlockingStream(const Layout& layout, const StreamConfig& config, Index taps,
                 std::string_view weights)
      : BlockingStream(layout, config, taps, weights, polyphase_windows(taps)) {}

  ChannelPair pair() const override {
    return {layout_.microphones()[pair_[0]], layout_.microphones()[pair_[1]]};
  }

 private:
  // The blocker filters samples, which WPE on spectra would delay.
  BlockingStream(const Layout& layout, const StreamConfig& config, Index taps,
                 std::string_view weights, const Windows& prototype)
      : AnalysingStream(layout, config, taps / 8, false),
        config_(checked(config, taps)),
        taps_(taps),
        estimator_(mask_kernels().make_estimator(weights, config.channels)),
        history_(config.channels, taps / 2 + 1, 0),
        blocker_(config.pair, config.rate_hz, taps, hop()),
        filterbank_(3, prototype, taps / 2),
        wiener_(taps / 4 + 1, taps, config.pair.wiener),
        synthesis_(prototype, taps / 2, hop()),
        signals_(3 * hop()) {
    if (analysis_.cancels_echo()) unechoed_.emplace(config.channels, taps);
    reset_stages();
  }

  static const StreamConfig& checked(const StreamConfig& config, Index taps) {
    const PairConfig& pair = config.pair;
    require_range("the mode of a blocking-wiener stream", static_cast<int>(config.mode), 0, 0);
    if (pair.channels != kAnyPair && pair.channels[0] == pair.channels[1])
      throw std::invalid_argument("the pair needs two different channels");
    if (!std::isnan(pair.delay_s))
      require_range("the delay in seconds", pair.delay_s, -kLongestDelayS, kLongestDelayS);
    require_range("the spacing in seconds", pair.spacing_s, 0, kLongestDelayS);
    require_range("noise_factor", pair.wiener.noise_factor, 0, 100);
    require_range("gain_floor", pair.wiener.gain_floor, 0, 1);
    if (!pair.blocker.empty()) {
      require_range("the number of the blocker's taps", pair.blocker.size() / 2., taps, taps);
      require_range("the delay in seconds, which a blocker needs,", pair.delay_s, -1, 1);
      for (const float tap : pair.blocker) require_range("a tap of the blocker", tap, -1e3, 1e3);
    }
    return config;
  }

  Index delay_samples() const override {
    return taps_ / 2 + synthesis_.delay_samples() +
           (unechoed_ ? unechoed_->delay_samples() + hop() : 0);
  }

  void reset_stages() override {
    AnalysingStream::reset_stages();
    estimator_->reset(), meter_.reset();
    if (unechoed_) unechoed_->reset();
    filterbank_.reset();
    synthesis_.reset();
    wiener_.reset();
    blocker_.reset(wiener_);
    pair_ = choose_pair();
    second_hop_ = false;
  }

  // Both are the same channel if no other is usable.
  ChannelPair choose_pair() const {
    const auto [first, second] = config_.pair.channels;
    const MicrophoneChoice& microphones = analysis_.microphones();
    const ChannelSet left_out = microphones.now().left_out;
    if (config_.pair.channels == kAnyPair) {
      // A known delay or blocker holds only for the channels in their order.
      const Index reference = std::isnan(config_.pair.delay_s) ? microphones.now().reference
                                                               : microphones.usable_from(0);
      return {reference, microphones.usable_from(reference + 1)};
    }
    const Index kept = left_out[first] ? microphones.usable_from(second) : first;
    return left_out[first] || left_out[second] ? ChannelPair{kept, kept}
                                               : ChannelPair{first, second};
  }

  void process_hop(In<float, 2> input, float* output) override {
    analysis_.push(input);
    // The network's frames are two of these hops apart.
    if (std::exchange(second_hop_, !second_hop_)) listen();
    if (unechoed_) input = unechoed_->samples().slice(1, second_hop_ * hop(), hop());
    const auto signals = view_of(signals_.data(), 3, hop());
    blocker_.filter(input[pair_[0]], input[pair_[1]], signals);
    filterbank_.push(signals);
    const ComplexOut<float, 2> subbands = filterbank_.analyse(), enhanced = synthesis_.spectrum();
    if (pair_[0] == pair_[1])
      std::copy(subbands[0].begin(), subbands[0].end(), enhanced.data);
    else
      wiener_.step(subbands.slice(0, 0, 2), subbands[2], enhanced);
    synthesis_.emit(output);
    control_gain(output);
    blocker_.adapt(wiener_, held_);
  }

  void listen() {
    const Frame frame = analyse();
    if (unechoed_) unechoed_->take(frame.heard);
    FrameHistory::Entry& entry = history_.add(frame);
    float presence;
    estimator_->process(entry.usable_spectra(), entry.echo(), entry.masks(), view_of(&presence, 1),
                        1);
    hear_presence(presence, frame.spectra[frame.in_use.reference], entry.masks()[kSpeechMask][0]);
    talkers_.observe(frame, entry.masks()[kSpeechMask][0], presence);
    const float weight = meter_.weigh(frame);
    for (Index n = 0; n < 2 * entry.bins(); ++n) entry.rows[n] *= weight;
    const ComplexIn<float, 2> spectra = frame.spectra;
    const ChannelPair chosen = choose_pair();
    if (std::exchange(pair_, chosen) != chosen) blocker_.forget_scene();
    const Index bins = spectra.shape[1];
    const ComplexIn<float, 3> pair{
        spectra[pair_[0]].data, {2, 1, bins}, {(pair_[1] - pair_[0]) * bins, 0, 1}};
    blocker_.scene().observe(pair, entry.masks());
  }

  StreamConfig config_;
  Index taps_;
  std::unique_ptr<MaskEstimator> estimator_;
  FrameHistory history_;
  FrameMeter meter_;
  std::optional<Resynthesis> unechoed_;
  LiveBlocker blocker_;
  SlidingAnalysis filterbank_;
  WienerFilter<float> wiener_;
  SlidingSynthesis synthesis_;
  std::vector<float> signals_;
  ChannelPair pair_{};
  bool second_hop_ = false;
};

}  // namespace farfield
