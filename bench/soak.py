"""Streams many hours through one `Stream`, with silences and jumps of level.

    soak.py [--hours 24] [--channels 4] [--method mvdr] [--mode frame]

Each hour is the same sixty minutes: five of digital silence, five of noise alone, and fifty of a
talker whose level jumps by up to 60 dB every five. It prints the memory in use and the noise
reduction, which is the output's ratio of speech to pauses over the input's.
"""

import argparse
import resource

import numpy as np

import farfield_fast as ff
from signals import RATE_HZ, talker_and_noise

GAINS = [1, 0.01, 10, 1, 0.1, 0.01, 1, 10, 0.1, 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--channels", type=int, default=4)
    parser.add_argument("--method", default="mvdr")
    parser.add_argument("--mode", default="frame")
    args = parser.parse_args()
    talker, noise = talker_and_noise(args.channels, 12)
    talker[:, 10 * RATE_HZ :] = 0
    turn, speaking, pause = talker + noise, slice(RATE_HZ, 10 * RATE_HZ), slice(11 * RATE_HZ, None)
    stream = ff.Stream(args.channels, RATE_HZ, method=args.method, mode=args.mode)

    def contrast_db(audio: np.ndarray) -> float:
        return 10 * np.log10(audio[speaking].var() / audio[pause].var())

    for hour in range(1, args.hours + 1):
        for quiet in 25 * [0 * noise] + 25 * [noise]:
            stream.process(quiet)
        scores = [contrast_db(stream.process(gain * turn)) for gain in GAINS for _ in range(25)]
        gains_db = np.array(scores) - contrast_db(turn[0])
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"hour {hour}: mean {gains_db.mean():.2f} dB, worst {gains_db.min():.2f} dB, {peak_mb:.1f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
