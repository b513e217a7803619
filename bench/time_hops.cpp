// Times each hop of a stream through the C API.
//
//   time_hops CHANNELS RATE_HZ METHOD MODE HOP < interleaved float32
//
// Prints the seconds that each hop took. METHOD -1 times ff_mvdr_step instead, taking the samples
// for a spectrum. The microphones lie on a ring of 8 cm radius.
#include <farfield/farfield.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 6)
    return std::fputs("usage: time_hops CHANNELS RATE_HZ METHOD MODE HOP\n", stderr), 2;
  ff_config config = ff_default_config(std::atoi(argv[1]), std::atoi(argv[2]));
  config.method = std::atoi(argv[3]), config.mode = std::atoi(argv[4]);
  const size_t hop = std::atoi(argv[5]), bins = 2 * hop + 1;
  std::vector<double> ring_m;
  for (int c = 0; config.method == FF_METHOD_DIFFERENTIAL && c < config.channels; ++c) {
    const double angle = 2 * M_PI * c / config.channels;
    ring_m.insert(ring_m.end(), {0.08 * std::cos(angle), 0.08 * std::sin(angle), 0});
    config.dereverb = 0;
  }
  const ff_mvdr_config step_config = ff_mvdr_default_config(config.channels, bins);
  ff_stream* stream = nullptr;
  ff_mvdr* mvdr = nullptr;
  if (config.method < 0
          ? ff_mvdr_create(&step_config, &mvdr)
          : ff_stream_create_placed(&config, ring_m.empty() ? nullptr : ring_m.data(), &stream))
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
