#pragma once

#include <limits>
#include <memory>
#include <string_view>
#include <vector>

#include "blocking/api.hpp"
#include "health/api.hpp"
#include "numerics/view.hpp"

namespace farfield {

// Constructors throw std::invalid_argument for a setting out of range. After construction nothing
// here allocates, locks or does I/O.

struct OnlineMvdrConfig {
  Index channels = 0, bins = 0, reference = 0;
  // The factors by which a frame's weight falls with each later frame; 1 never forgets.
  double speech_memory = 0.99, noise_memory = 0.995;
  Index burn_in_frames = 0;
  double loading = 1e-5;
};

// Recursive covariances and MVDR weights for every frame (Boeddeker et al. 2018, eq. 4).
template <class T>
class OnlineMvdr {
 public:
  virtual ~OnlineMvdr() = default;
  // (channels, frames, bins) and two (frames, bins) masks to (frames, bins). Frames of the burn-in
  // get the weights at its end if this call reaches that far, and otherwise the reference.
  // Values that are not finite, and negative masks, count as zero.
  virtual void process(ComplexIn<T, 3> spectra, In<T, 2> speech_mask, In<T, 2> noise_mask,
                       ComplexOut<T, 2> output) = 0;
  // While held, the speech covariance stays as it is. The noise covariance goes on, and so
  // comes to null other talkers.
  virtual void hold(bool held) = 0;
  virtual void reset() = 0;
};

enum class StreamMode { kFrame, kSegment };

enum class StreamMethod { kMvdr, kBlockingWiener };

using ChannelPair = std::array<Index, 2>;
inline constexpr ChannelPair kAnyPair{-1, -1};

struct PairConfig {
  ChannelPair channels = kAnyPair;  // any: the reference and the next usable channel
  double delay_s = std::numeric_limits<double>::quiet_NaN();  // NaN: locate the talker
  double spacing_s = 0;        // the time that sound takes between the microphones; 0: unknown
  std::vector<float> blocker;  // fixed (2, frame size) filters; empty: adapt
  WienerConfig wiener;
};

struct StreamConfig {
  Index channels = 0, rate_hz = 0;
  Index reference = -1;  // -1: the first channel that is usable and not far quieter than the rest
  std::vector<ChannelStatus> first_statuses;  // faults that are known at the start
  StreamMethod method = StreamMethod::kMvdr;
  StreamMode mode = StreamMode::kFrame;
  bool dereverb = true, check_channels = true;
  // Segment mode (Boeddeker et al. 2018, section 3.2).
  bool segment_delayed = true;
  double segment_s = 0.7, context_s = 5, speech_decay_s = 0.5, noise_decay_s = 5;
  PairConfig pair;
};

// What happened during a call, as bits.
enum StreamEvent : unsigned { kReplacedSamples = 1, kChannelsChanged = 2 };

class Stream {
 public:
  virtual ~Stream() = default;
  // (channels, samples) to as many samples, latency() late. Samples that are not finite count as
  // zero. Returns StreamEvent bits.
  virtual unsigned process(In<float, 2> audio, Out<float, 1> output) = 0;
  // Writes the latency() samples still owed, then resets.
  virtual void flush(Out<float, 1> output) = 0;
  virtual void reset() = 0;
  virtual void hold(bool held) = 0;
  virtual Index latency() const = 0;
  virtual Index hop() const = 0;
  virtual float speech_probability() const = 0;
  virtual ChannelStatus channel_status(Index channel) const = 0;
  // The two channels in use, for a method that takes two.
  virtual ChannelPair pair() const { return kAnyPair; }
};

template <class T>
struct OnlineKernels {
  std::unique_ptr<OnlineMvdr<T>> (*make_mvdr)(const OnlineMvdrConfig& config);
};

struct StreamKernels {
  std::unique_ptr<Stream> (*make_stream)(const StreamConfig& config, std::string_view weights);
};

template <class T>
OnlineKernels<T> online_kernels();
StreamKernels stream_kernels();

}  // namespace farfield
