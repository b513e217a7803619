#pragma once

#include <vector>

#include "masks/api.hpp"

namespace farfield {

using Point = std::array<double, 3>;
inline constexpr double kLargestArrayM = 3;

// A stretch of frames with one talker, or one place of a talker who walks.
struct Piece {
  Index first_frame, end_frame;
  Index reference;  // a microphone that hears the talker well
};

struct Pieces {
  std::vector<Piece> pieces;
  std::vector<float> likeness;  // (pieces, pieces), from 0 to 1: how much they sound from one place
};

// `spectra` are (microphones, frames, bins), `mask` is the speech mask and `presence` each frame's
// probability of speech.
struct TalkerKernels {
  // Cuts at each change of talker, and into pieces of at most about `longest_frames`. Unless
  // `keeps_reference`, a talker whom another microphone hears far better gets that one. Writes how
  // far each bin strays from its talker's direct path.
  Pieces (*follow_talkers)(ComplexIn<float, 3> spectra, In<float, 2> mask, In<float, 1> presence,
                           Index reference, bool keeps_reference, Index longest_frames,
                           Out<float, 2> stray, int threads);
  // The azimuth in degrees of whoever speaks most, or NaN if the masks are empty.
  double (*main_direction)(ComplexIn<float, 3> spectra, In<float, 2> mask, In<float, 1> presence,
                           const std::vector<Point>& microphones_m, Index rate_hz);
  // Returns `usual`, unless another microphone has far more of these powers.
  Index (*reference_for)(In<double, 1> powers, Index usual);
  // That brings the output's speech to the level of each frame's reference.
  float (*level_gain)(ComplexIn<float, 3> spectra, const std::vector<Index>& references,
                      ComplexIn<float, 2> output, In<float, 2> speech_mask);
  // How much of a microphone each frame of the output needs, so that no loud, lasting sound
  // vanishes.
  void (*safety_mix)(In<float, 2> heard_power, In<float, 3> echo, ComplexIn<float, 2> output,
                     Purpose purpose, Out<float, 1> mix);
};

TalkerKernels talker_kernels();

}  // namespace farfield
