/* Enhances 16-bit PCM from standard input to standard output:
 *
 *   arecord -t raw -f S16_LE -r 16000 -c 6 | enhance_pcm 6 16000 > enhanced.raw
 *
 * The output lags the input by ff_stream_latency() samples, and is longer by as many.
 */
#include <farfield/farfield.h>
#include <stdio.h>
#include <stdlib.h>

enum { kChunkSamples = 256 };

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s CHANNELS RATE_HZ < in.raw > out.raw\n", argv[0]);
    return 2;
  }
  const ff_config config = ff_default_config(atoi(argv[1]), atoi(argv[2]));
  ff_stream* stream;
  if (ff_stream_create(&config, &stream) != FF_OK) {
    fprintf(stderr, "%s\n", ff_create_error());
    return 1;
  }
  const size_t latency = ff_stream_latency(stream), frame_bytes = config.channels * sizeof(int16_t);
  int16_t* in = malloc(kChunkSamples * frame_bytes);
  int16_t* out = malloc((kChunkSamples + latency) * sizeof(int16_t));
  int ok = in && out;

  size_t count;
  while (ok && (count = fread(in, frame_bytes, kChunkSamples, stdin)) > 0)
    ok = ff_stream_process_int16(stream, in, count, out) == FF_OK &&
         fwrite(out, sizeof(int16_t), count, stdout) == count && fflush(stdout) == 0;
  ok = ok && ff_stream_flush_int16(stream, out) == FF_OK &&
       fwrite(out, sizeof(int16_t), latency, stdout) == latency;

  free(in);
  free(out);
  ff_stream_destroy(stream);
  return !ok;
}
