// Times each hop of a stream through the C API.
//
//   time_hops CHANNELS RATE_HZ METHOD MODE HOP < interleaved float32
//
// Prints the seconds that each hop took.
#include <farfield/farfield.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 6)
    return std::fputs("usage: time_hops CHANNELS RATE_HZ METHOD MODE HOP\n", stderr), 2;
  ff_config config = ff_default_config(std::atoi(argv[1]), std::atoi(argv[2]));
  config.method = std::atoi(argv[3]), config.mode = std::atoi(argv[4]);
  const size_t hop = std::atoi(argv[5]);
  ff_stream* stream;
  if (ff_stream_create(&config, &stream) != FF_OK) return std::puts(ff_create_error()), 1;

  std::vector<float> audio, chunk(hop * config.channels), out(hop);
  while (std::fread(chunk.data(), sizeof(float), chunk.size(), stdin) == chunk.size())
    audio.insert(audio.end(), chunk.begin(), chunk.end());
  std::vector<double> seconds(audio.size() / chunk.size());
  for (size_t i = 0; i < seconds.size(); ++i) {
    const auto start = std::chrono::steady_clock::now();
    ff_stream_process(stream, &audio[i * chunk.size()], hop, out.data());
    seconds[i] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  for (const double each : seconds) std::printf("%g\n", each);
  ff_stream_destroy(stream);
}
