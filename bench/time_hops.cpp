// Times each hop of a stream through the C API.
//
//   time_hops CHANNELS RATE_HZ METHOD MODE HOP [device] < interleaved float32
//
// Prints the seconds that each hop took. METHOD -1 times ff_mvdr_step instead, taking the samples
// for a spectrum. The microphones lie on a ring of 8 cm radius. A device has a geometry and gain
// control, and its last channel is its playback.
#include <farfield/farfield.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 6 && argc != 7)
    return std::fputs("usage: time_hops CHANNELS RATE_HZ METHOD MODE HOP [device]\n", stderr), 2;
  ff_config config = ff_default_config(std::atoi(argv[1]), std::atoi(argv[2]));
  config.method = std::atoi(argv[3]), config.mode = std::atoi(argv[4]);
  const size_t hop = std::atoi(argv[5]), bins = 2 * hop + 1;
  const bool is_device = argc == 7, is_differential = config.method == FF_METHOD_DIFFERENTIAL;
  const int microphones = config.channels - is_device;
  std::vector<double> ring_m;
  for (int c = 0; c < microphones; ++c) {
    const double angle = 2 * M_PI * c / microphones;
    ring_m.insert(ring_m.end(), {0.08 * std::cos(angle), 0.08 * std::sin(angle), 0});
  }
  ring_m.resize(3 * config.channels, NAN);
  config.dereverb = !is_differential;
  const ff_option options[] = {
      {FF_OPTION_GEOMETRY, 0, ring_m.data(), ring_m.size() * sizeof(double)},
      {FF_OPTION_PLAYBACK_CHANNEL, 1. * microphones, nullptr, 0},
      {FF_OPTION_AGC, 1, nullptr, 0}};
  const ff_mvdr_config step_config = ff_mvdr_default_config(config.channels, bins);
  ff_stream* stream = nullptr;
  ff_mvdr* mvdr = nullptr;
  if (config.method < 0
          ? ff_mvdr_create(&step_config, &mvdr)
          : ff_stream_create_with(&config, options, is_device ? 3 : is_differential, &stream))
    return std::fputs(ff_create_error(), stderr), 1;

  std::vector<float> audio, chunk(hop * config.channels), out(2 * bins), mask(bins, 0.5f);
  while (std::fread(chunk.data(), sizeof(float), chunk.size(), stdin) == chunk.size())
    audio.insert(audio.end(), chunk.begin(), chunk.end());
  std::vector<double> seconds(audio.size() / chunk.size());
  audio.resize(audio.size() + 2 * bins * config.channels);
  for (size_t i = 0; i < seconds.size(); ++i) {
    const float* input = &audio[i * chunk.size()];
    const auto start = std::chrono::steady_clock::now();
    if (stream) ff_stream_process(stream, input, hop, out.data());
    if (mvdr) ff_mvdr_step(mvdr, input, mask.data(), mask.data(), out.data());
    seconds[i] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  for (const double each : seconds) std::printf("%g\n", each);
  ff_stream_destroy(stream), ff_mvdr_destroy(mvdr);
}
