// The live beamforming pipeline with the built-in networks.
#pragma once

#include "stream/beam_stream.hpp"
#include "stream/frame_history.hpp"
#include "talkers/level_keeper.hpp"
#include "talkers/safety_net.hpp"

namespace farfield {

class MaskStream final : public BeamStream {
  using Entry = FrameHistory::Entry;

 public:
  MaskStream(const Layout& layout, const StreamConfig& config, Index size,
             const StreamWeights& weights)
      : BeamStream(layout, config, size, true),
        keeps_reference_(config.reference >= 0),
        is_mvdr_(config.method == StreamMethod::kMvdr),
        estimator_(mask_kernels().make_estimator(weights.masks, config.channels)),
        history_(config.channels, bins_, beam_.delay_frames()),
        safety_net_(config.purpose),
        beam_masks_(2 * bins_),
        gains_(bins_) {
    if (!weights.postfilter.empty() && is_mvdr_)
      postfilter_ =
          mask_kernels().make_postfilter(weights.postfilter, config.channels, config.purpose);
    reset_stages();
  }

  void trace_into(const StreamTrace& trace) { trace_ = trace; }

 private:
  void reset_stages() override {
    BeamStream::reset_stages();
    estimator_->reset(), history_.reset(), level_keeper_.reset(), safety_net_.reset();
    level_gain_ = 1;
    if (postfilter_) postfilter_->reset();
  }

  void process_hop(In<float, 2> input, float* output) override {
    analysis_.push(input);
    const Frame frame = analyse();
    Entry& entry = history_.add(frame);
    float presence;
    estimator_->process(entry.usable_spectra(), entry.echo(), entry.masks(), view_of(&presence, 1),
                        1);
    const Speaking speaking = attend(frame, entry.row(Entry::kShare)[0], entry.masks(), presence);
    entry.presence = presence,
    entry.reference = (~frame.in_use.left_out << (kMaxChannels - speaking.reference)).count();
    entry.gate = beam_.focus() && !beam_.focus()->has_the_room() ? beam_.focus()->activity() : -1;
    bearing().measure(frame.spectra, entry.row(Entry::kStray)[0]);
    keep_fallback(frame, speaking.reference, entry);

    const auto masks = view_of(beam_masks_.data(), 2, 1, bins_);
    std::copy_n(entry.masks().data, 2 * bins_, masks.data);
    if (entry.usable == 2) mask_kernels().sharpen(entry.row(Entry::kStray), masks);
    const ComplexOut<float, 2> beam = form_beam(frame, masks);
    if (trace_) record(entry, beam[0]);
    if (is_mvdr_) finish(history_.oldest(), beam);
    synthesis_.emit(output);
    control_gain(output);
  }

  void keep_fallback(const Frame& frame, Index reference, Entry& entry) {
    const Out<float, 1> heard_power = entry.row(Entry::kHeardPower)[0];
    float channel_powers[kMaxChannels] = {};
    Eigen::Map<Eigen::ArrayXf> powers(channel_powers, frame.heard.shape[0]);
    Lane<float> totals[kMaxChannels];
    std::fill_n(totals, powers.size(), 0.f);
    for (Index block = 0; block < block_count<float>(bins_); ++block) {
      Lane<float> all = 0.f, own = 0.f;
      for (Index c = 0; c < powers.size(); ++c) {
        const Lane<float> power = norm(load_block(frame.heard[c], block));
        all += power, totals[c] += power, own = c == reference ? power : own;
      }
      store_block(keeps_reference_ ? own : all * (1.f / entry.usable), block, heard_power);
    }
    for (Index c = 0; c < powers.size(); ++c) powers[c] = sum(totals[c]);
    std::copy_n(frame.heard[keeps_reference_ ? reference : reference_for(powers, reference)].data,
                bins_, entry.fallback.data());
  }

  void finish(Entry& entry, ComplexOut<float, 2> beam) {
    if (postfilter_) {
      postfilter_->process({entry.usable_spectra(), entry.echo(), entry.row(Entry::kSpeech),
                            entry.row(Entry::kStray), entry.row(Entry::kHeardPower), beam},
                           view_of(gains_.data(), 1, bins_), 1);
      for (Index f = 0; f < bins_; ++f) beam.data[f] *= gains_[f];
    }
    restore_level(entry, beam[0]);
    if (entry.gate >= 0) turn_down_rivals(entry, beam[0]);
    const In<float, 1> echo_power = entry.has_echo ? entry.echo()[kEchoPower][0] : In<float, 1>();
    const float mix = safety_net_.step(entry.row(Entry::kHeardPower)[0], echo_power, beam[0]);
    for (Index f = 0; f < bins_ && mix > 0 && entry.gate < 0; ++f)
      beam.data[f] += (entry.fallback[f] - beam.data[f]) * mix;
  }

  void restore_level(Entry& entry, ComplexOut<float, 1> beam) {
    constexpr float kMemoryRate = 0.015f, kGainRate = 0.1f;  // 1 s and 160 ms of speech
    if (entry.usable > 1)
      level_keeper_.observe(entry.usable_spectra()[entry.reference][0], beam,
                            entry.row(Entry::kSpeech)[0], 1 - kMemoryRate * entry.presence);
    level_gain_ += (level_keeper_.gain() - level_gain_) * kGainRate * entry.presence;
    for (Index f = 0; f < bins_; ++f) beam.data[f] *= level_gain_;
  }

  // The postfilter keeps anyone's speech, and a recogniser transcribes even a faint rival in a
  // pause.
  void turn_down_rivals(Entry& entry, ComplexOut<float, 1> beam) const {
    constexpr float kLeastInPause = 0.2f, kLeastInBin = 0.3f;
    const float gain = kLeastInPause + (1 - kLeastInPause) * entry.gate;
    const In<float, 1> speech = entry.row(Entry::kSpeech)[0];
    for (Index f = 0; f < bins_; ++f)
      beam.data[f] *= gain * (kLeastInBin + (1 - kLeastInBin) * std::sqrt(std::sqrt(speech[f])));
  }

  void record(Entry& entry, ComplexIn<float, 1> beam) {
    const Index t = traced_++;
    const auto copy = [](auto from, auto to) { std::copy(from.begin(), from.end(), to.data); };
    for (Index c = 0; c < entry.usable; ++c)
      copy(entry.usable_spectra()[c][0], trace_->spectra[c][t]);
    for (Index kind = 0; kind < kEchoKinds && entry.has_echo; ++kind)
      copy(entry.echo()[kind][0], trace_->echo[kind][t]);
    copy(entry.row(Entry::kSpeech)[0], trace_->speech_mask[t]),
        copy(entry.row(Entry::kStray)[0], trace_->stray[t]);
    copy(entry.row(Entry::kHeardPower)[0], trace_->heard_power[t]), copy(beam, trace_->beam[t]);
  }

  bool keeps_reference_, is_mvdr_;
  std::unique_ptr<MaskEstimator> estimator_;
  FrameHistory history_;
  std::unique_ptr<GainEstimator> postfilter_;
  LevelKeeper level_keeper_;
  float level_gain_ = 1;
  SafetyNet safety_net_;
  std::vector<float> beam_masks_, gains_;
  std::optional<StreamTrace> trace_;
  Index traced_ = 0;
};

}  // namespace farfield
