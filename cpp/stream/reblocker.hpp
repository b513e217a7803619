#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "numerics/denormals.hpp"
#include "stream/api.hpp"
#include "stream/offset_remover.hpp"

namespace farfield {

// Turns chunks of any size into whole hops of finite samples, and back. The stages behind it
// never see where a chunk ended, so the output cannot depend on that.
class Reblocker : public Stream {
 public:
  unsigned process(In<float, 2> audio, Out<float, 1> output) final {
    const FlushDenormals flush;
    events_ = 0;
    for (Index done = 0; done < output.shape[0];) {
      const Index count = std::min(hop_ - filled_, output.shape[0] - done);
      for (Index c = 0; c < channels_; ++c)
        take(audio[c].slice(0, done, count), &input_[c * hop_ + filled_]);
      // The sample that completes a hop is answered by that hop's first output.
      const bool completes = filled_ + count == hop_;
      for (Index n = 0; n < count - completes; ++n) output[done + n] = output_[filled_ + 1 + n];
      filled_ = (filled_ + count) % hop_, done += count;
      if (!completes) continue;
      for (Index c = 0; c < channels_; ++c) offsets_[c].remove(&input_[c * hop_], hop_);
      process_hop(view_of(input_.data(), channels_, hop_), output_.data());
      output[done - 1] = output_[0];
    }
    return events_;
  }

  void flush(Out<float, 1> output) final {
    // The unfinished hop is filled with each channel's offset, since a step to zero would click.
    float rest[kMaxChannels];
    for (Index c = 0; c < channels_; ++c) rest[c] = offsets_[c].offset();
    const Index missing = (hop_ - filled_) % hop_, after = output.shape[0] - missing;
    const float zero = 0;
    process({rest, {channels_, missing}, {1, 0}}, output.slice(0, 0, missing));
    process({&zero, {channels_, after}, {0, 0}}, output.slice(0, missing, after));
    reset();
  }

  void reset() final {
    std::fill(output_.begin(), output_.end(), 0.f);
    std::fill_n(offsets_, kMaxChannels, OffsetRemover());
    filled_ = 0;
    reset_stages();
  }

  Index latency() const final { return hop_ - 1 + delay_samples(); }
  Index hop() const final { return hop_; }

 protected:
  Reblocker(Index channels, Index hop)
      : channels_(channels), hop_(hop), input_(channels * hop), output_(hop) {}

  virtual void process_hop(In<float, 2> input, float* output) = 0;
  virtual Index delay_samples() const = 0;  // from a hop's input to its output
  virtual void reset_stages() = 0;

  Index hops_completed_by(Index samples) const { return (filled_ + samples) / hop_; }
  void report(StreamEvent event) { events_ |= event; }

 private:
  void take(In<float, 1> samples, float* to) {
    int replaced = 0;
    for (Index n = 0; n < samples.shape[0]; ++n) {
      const float sample = samples[n];
      const bool sound = std::abs(sample) <= kLargestSample;
      to[n] = sound ? sample : 0.f;
      replaced += !sound;
    }
    if (replaced) report(kReplacedSamples);
  }

  Index channels_, hop_, filled_ = 0;
  unsigned events_ = 0;
  OffsetRemover offsets_[kMaxChannels];
  std::vector<float> input_, output_;
};

}  // namespace farfield
