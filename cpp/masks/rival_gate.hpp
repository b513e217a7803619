// Two microphones cannot null a second voice, and the postfilter's bands are too coarse to part it
// from the talker. A bin's own stray can, but in a reverberant room it takes much of the talker
// too. So it is used only while a rival is heard, and the talker's sound comes mostly straight.
// That also shuts the gate in the talker's pauses, in which the next one may start.
#pragma once

#include <algorithm>

#include "masks/bands.hpp"
#include "numerics/packing.hpp"

namespace farfield {

class RivalGate {
  using L = Lane<float>;

 public:
  void reset() { *this = {}; }

  // `rival` has each band's root of a second voice's share. Returns how far the gate is open.
  float observe(const Bands& bands, const float* rival, const BeamView& view, Index t) {
    float bins[kVoiceEnd];
    bands.interpolate(rival, view_of(bins, kVoiceEnd));
    L share = 0.f, straight = 0.f, speech = 0.f;
    for (Index bin = kVoiceFirst; bin < kVoiceEnd; bin += kLanes<float>)
      share += load(bins + bin) * load(bins + bin);
    const Index end = block_count<float>(std::min(kTrebleEnd, view.beam.shape[1]));
    for (Index block = kTrebleFirst / kLanes<float>; block < end; ++block) {
      const L weight =
          load_block(view.speech_mask[t], block) * sqrt(norm(load_block(view.beam[t], block)));
      speech += weight;
      straight += weight * max(1.f - load_block(view.stray[t], block) * (1 / kStraightStray), 0.f);
    }
    frames_ = std::min(frames_ + 1, kRivalFrames);
    share_ += (sum(share) / (kVoiceEnd - kVoiceFirst) - share_) / frames_;
    speech_ = speech_ * kSpeechKept + sum(speech);
    straight_ = straight_ * kSpeechKept + sum(straight);
    return opening_ = ramp(std::sqrt(share_), kRivalRange) *
                      ramp(straight_ / (speech_ + kTiny<float>), kStraightRange);
  }

  void apply(In<float, 1> stray, Out<float, 1> gains) const {
    constexpr float kSharpness = 2.8f, kLeastGain = 0.05f;
    for (Index block = 0; block < block_count<float>(gains.shape[0]) && opening_ > 0; ++block) {
      const L kept = exp(load_block(stray, block) * (-kSharpness * opening_));
      store_block(load_block(In<float, 1>(gains), block) * (kept * (1 - kLeastGain) + kLeastGain),
                  block, gains);
    }
  }

 private:
  // In bins: 250 Hz to 3.25 kHz, and 1.5 to 5 kHz, where even close microphones tell places apart.
  static constexpr Index kVoiceFirst = 16, kVoiceEnd = 208, kTrebleFirst = 96, kTrebleEnd = 320;
  static constexpr int kRivalFrames = 100;     // 1.6 s
  static constexpr float kSpeechKept = 0.88f;  // 130 ms
  static constexpr float kStraightStray = 0.2f;
  static constexpr float kRivalRange[] = {0.008f, 0.024f}, kStraightRange[] = {0.1f, 0.25f};

  static float ramp(float value, const float (&range)[2]) {
    return std::clamp((value - range[0]) / (range[1] - range[0]), 0.f, 1.f);
  }

  int frames_ = 0;
  float share_ = 0, speech_ = 0, straight_ = 0, opening_ = 0;
};

}  // namespace farfield
