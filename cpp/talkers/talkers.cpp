// The tracker with hindsight.
#include "numerics/denormals.hpp"
#include "numerics/parallel.hpp"
#include "talkers/api.hpp"
#include "talkers/bearing.hpp"
#include "talkers/level_keeper.hpp"
#include "talkers/locator.hpp"
#include "talkers/safety_net.hpp"
#include "talkers/tracker.hpp"

namespace farfield {
namespace {

std::vector<Glimpse> glimpses_of(ComplexIn<float, 3> spectra, In<float, 2> mask,
                                 In<float, 1> presence, Glimpser& glimpser) {
  std::vector<Glimpse> glimpses;
  for (Index t = 0; t < spectra.shape[1]; ++t)
    if (glimpser.observe(spectra.swapped()[t], mask[t], presence[t]))
      glimpses.push_back(glimpser.glimpse());
  return glimpses;
}

// The talkers whom the tracker met, each with all that it heard of them.
std::vector<Glimpse> talkers_in(const std::vector<Glimpse>& glimpses, const Glimpse& empty) {
  constexpr Index kMostTalkers = 12;
  TalkerTracker tracker(empty, kMostTalkers);
  std::vector<Glimpse> talkers(1, empty);
  for (const Glimpse& glimpse : glimpses) {
    tracker.observe(glimpse);
    const std::size_t id = std::max<std::int64_t>(tracker.talkers()[tracker.current()].id, 0);
    talkers.resize(std::max(talkers.size(), id + 1), empty);
    talkers[id].add(glimpse);
  }
  return talkers;
}

// Viterbi: each glimpse's talker, at a cost for each change.
std::vector<Index> best_path(const std::vector<Glimpse>& glimpses,
                             const std::vector<Glimpse>& talkers) {
  const Index count = glimpses.size(), kinds = talkers.size();
  std::vector<Index> path(count, 0);
  if (kinds == 1) return path;
  const std::vector<Signature> signatures(talkers.begin(), talkers.end());
  Eigen::ArrayXXf totals = Eigen::ArrayXXf::Zero(kinds, count);
  Glimpse near = glimpses[0];
  Signature signature(near);
  constexpr float kChangeCost = 0.15f;  // the mass of a short syllable
  for (Index n = 0; n < count; ++n) {
    near.clear();
    for (Index m = std::max<Index>(n - 2, 0); m < std::min(n + 3, count); ++m)
      near.add(glimpses[m], 1 - 0.3f * std::abs(m - n));
    signature.assign(near);
    for (Index k = 0; k < kinds; ++k)
      totals(k, n) = likeness(signature, signatures[k]) * glimpses[n].mass;
    if (n) totals.col(n) += totals.col(n - 1).max(totals.col(n - 1).maxCoeff() - kChangeCost);
  }
  totals.col(count - 1).maxCoeff(&path.back());
  for (Index n = count - 2; n >= 0; --n)
    if (totals.col(n).maxCoeff(&path[n]) - kChangeCost <= totals(path[n + 1], n))
      path[n] = path[n + 1];
  return path;
}

// A change belongs in the pause between the two, so that no one's first or last sound is cut off.
void move_changes_into_pauses(const std::vector<Glimpse>& glimpses, std::vector<Index>& path) {
  constexpr Index kReach = 4;
  const Index count = path.size();
  const auto power_at = [&](Index n) {
    return glimpses[n - 1].powers.sum() + glimpses[n].powers.sum();
  };
  for (Index n = 1, earliest = 1; n < count; ++n) {
    const Index before = path[n - 1], after = path[n];
    if (before == after) continue;
    Index best = n;
    for (Index m = std::max(n - kReach, earliest);
         m < std::min(n + kReach, count) && (m <= n || path[m] == after); ++m)
      if (power_at(m) < power_at(best)) best = m;
    std::fill(&path[std::min(best, n)], &path[std::max(best, n)], best < n ? after : before);
    n = std::max(n, best), earliest = best + 1;
  }
}

Pieces follow_talkers(ComplexIn<float, 3> spectra, In<float, 2> mask, In<float, 1> presence,
                      Index reference, bool keeps_reference, Index longest_frames,
                      Out<float, 2> stray, int threads) {
  const FlushDenormals flush;
  Glimpser glimpser(spectra.shape[0], spectra.shape[2]);
  const Glimpse empty = glimpser.empty();
  std::vector<Glimpse> glimpses = glimpses_of(spectra, mask, presence, glimpser);
  if (glimpses.empty()) glimpses.push_back(empty);
  const Index count = glimpses.size();
  std::vector<Glimpse> talkers = talkers_in(glimpses, empty);
  std::vector<Index> path;
  for (int round = 0; round < 2; ++round) {
    path = best_path(glimpses, talkers);
    for (Glimpse& talker : talkers) talker.clear();
    for (Index n = 0; n < count; ++n) talkers[path[n]].add(glimpses[n]);
  }
  move_changes_into_pauses(glimpses, path);

  Pieces found;
  std::vector<Glimpse> heard_in_piece;
  for (Index first = 0, end; first < count; first = end) {
    for (end = first; end < count && path[end] == path[first];) ++end;
    const Glimpse& talker = talkers[path[first]];
    const Index parts = ceil_div((end - first) * kFramesPerGlimpse, longest_frames);
    for (Index part = 0; part < parts; ++part) {
      const Index from = first + (end - first) * part / parts,
                  to = first + (end - first) * (part + 1) / parts;
      // A piece with little speech leans on the rest of its talker's.
      Glimpse& own = heard_in_piece.emplace_back(empty);
      own.add(talker, 1 / (talker.mass + 1));
      for (Index n = from; n < to; ++n) own.add(glimpses[n]);
      found.pieces.push_back(
          {from * kFramesPerGlimpse, to == count ? spectra.shape[1] : to * kFramesPerGlimpse,
           keeps_reference ? reference : reference_for(talker.powers, reference)});
    }
  }
  const auto measure_stray = [&](Index begin, Index end) {
    Bearing bearing(glimpser.pairs(), spectra.shape[2]);
    for (Index n = begin; n < end; ++n) {
      bearing.aim(heard_in_piece[n]);
      for (Index t = found.pieces[n].first_frame; t < found.pieces[n].end_frame; ++t)
        bearing.measure(spectra.swapped()[t], stray[t]);
    }
  };
  parallel_ranges(found.pieces.size(), longest_frames * spectra.shape[2] * 4, threads,
                  measure_stray);
  const std::vector<Signature> signatures(heard_in_piece.begin(), heard_in_piece.end());
  for (const Signature& a : signatures)
    for (const Signature& b : signatures) found.likeness.push_back(likeness(a, b));
  return found;
}

// Moments vote, since the sum of two talkers' moments can point between them.
double main_direction(ComplexIn<float, 3> spectra, In<float, 2> mask, In<float, 1> presence,
                      const std::vector<Point>& microphones_m, Index rate_hz) {
  constexpr double kSamePlaceDeg = 10;
  const FlushDenormals flush;
  Glimpser glimpser(spectra.shape[0], spectra.shape[2]);
  const Locator locator(microphones_m, glimpser.pairs(), rate_hz);
  std::vector<Glimpse> by_degree(360, glimpser.empty());
  for (Index t = 0; t < spectra.shape[1]; ++t)
    if (glimpser.observe(spectra.swapped()[t], mask[t], presence[t]))
      if (const double degrees = locator.azimuth_deg(glimpser.glimpse()); !std::isnan(degrees))
        by_degree[std::lround(degrees) % 360].add(glimpser.glimpse());
  const auto nearness = [](Index a, Index b) {
    return std::max(1 - std::abs(std::remainder(a - b, 360)) / kSamePlaceDeg, 0.);
  };
  Eigen::ArrayXd votes = Eigen::ArrayXd::Zero(360);
  for (Index from = 0; from < 360; ++from)
    for (Index step = -kSamePlaceDeg; step <= kSamePlaceDeg; ++step)
      votes[(from + step + 360) % 360] += by_degree[from].mass * nearness(step, 0);
  Index best;
  votes.maxCoeff(&best);
  Glimpse talker = glimpser.empty();
  for (Index from = 0; from < 360; ++from) talker.add(by_degree[from], nearness(from, best) > 0);
  return locator.azimuth_deg(talker);
}

Index loudest_or_usual(In<double, 1> powers, Index usual) {
  return reference_for(Eigen::Map<const Eigen::ArrayXd>(powers.data, powers.shape[0]), usual);
}

float level_gain(ComplexIn<float, 3> spectra, const std::vector<Index>& references,
                 ComplexIn<float, 2> output, In<float, 2> speech_mask) {
  const FlushDenormals flush;
  LevelKeeper keeper;
  for (Index t = 0; t < output.shape[0]; ++t)
    keeper.observe(spectra[references[t]][t], output[t], speech_mask[t], 1);
  return keeper.gain();
}

void safety_mix(In<float, 2> heard_power, In<float, 3> echo, ComplexIn<float, 2> output,
                Purpose purpose, Out<float, 1> mix) {
  const FlushDenormals flush;
  const Index frames = mix.shape[0];
  std::vector<float> powers;
  for (Index t = 0; t < frames; ++t)
    if (const float power = SafetyNet::voice_power(heard_power[t]); power > 0)
      powers.push_back(power);
  SafetyNet net(purpose);
  if (!powers.empty()) {
    std::nth_element(powers.begin(), powers.begin() + powers.size() / 20, powers.end());
    net.start_at_floor(powers[powers.size() / 20]);
  }
  float before = 0;
  for (Index t = 0; t < frames; ++t) {
    mix[t] =
        net.step(heard_power[t], echo.shape[1] ? echo[kEchoPower][t] : In<float, 1>(), output[t]);
    // With hindsight, the sound is kept from its start.
    for (Index back = 1; back <= std::min(SafetyNet::kLastingFrames + 2, t) && mix[t] > before;
         ++back)
      mix[t - back] = std::max(mix[t - back], mix[t]);
    before = mix[t];
  }
}

}  // namespace

TalkerKernels talker_kernels() {
  return {follow_talkers, main_direction, loudest_or_usual, level_gain, safety_mix};
}

}  // namespace farfield
