"""The cost of live enhancement, hop by hop, through Python, the command and C.

    streams.py [--time-hops BUILD/time_hops] [--channels 2 4 8] [--seconds 60]

time_hops is built by CMake with -DFARFIELD_TESTS=ON.
"""

from timing import duration, machine  # isort: skip

import argparse
import subprocess
import sys
import time

import numpy as np

import farfield_fast as ff
from signals import RATE_HZ, recording

# The options of Stream, and the C API's method and mode.
SETUPS = [("mvdr", "frame", 0, 0), ("mvdr", "segment", 0, 1), ("blocking-wiener", "frame", 1, 0)]


def through_python(stream: ff.Stream, audio: np.ndarray) -> np.ndarray:
    stamps = [time.perf_counter()]
    for start in range(0, audio.shape[1], hop := stream.hop_samples):
        stream.process(audio[:, start : start + hop])
        stamps.append(time.perf_counter())
    return np.diff(stamps)


def through_the_command(method: str, mode: str, audio: np.ndarray) -> float:
    """Seconds, less those of an empty run."""
    options = [f"--method={method}", f"--mode={mode}", f"--channels={len(audio)}", f"--rate={RATE_HZ}"]
    seconds = []
    for data in b"", (audio.T * 32768).astype("<i2").tobytes():
        start = time.perf_counter()
        command = [sys.executable, "-m", "farfield_fast", "stream", *options]
        subprocess.run(command, input=data, capture_output=True, check=True)
        seconds.append(time.perf_counter() - start)
    return seconds[1] - seconds[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--time-hops")
    parser.add_argument("--channels", nargs="+", type=int, default=[2, 4, 8])
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    print(
        machine(),
        "\n\n| stream | channels | through | of one core | median hop | 99.9th percentile | worst |",
    )
    print("|---|---|---|---|---|---|---|")
    for method, mode, c_method, c_mode in SETUPS:
        for channels in [2] if method == "blocking-wiener" else args.channels:
            audio, stream = (
                recording(channels, args.seconds),
                ff.Stream(channels, RATE_HZ, method=method, mode=mode),
            )
            hops = {"Python": through_python(stream, audio)}
            if args.time_hops:
                command = [
                    args.time_hops,
                    *map(str, (channels, RATE_HZ, c_method, c_mode, stream.hop_samples)),
                ]
                hops["C"] = np.array(subprocess.check_output(command, input=audio.T.tobytes()).split(), float)
            row = f"| {method}, {mode} | {channels} |"
            for name, seconds in hops.items():
                spread = (duration(value) + " |" for value in np.percentile(seconds, [50, 99.9, 100]))
                print(row, f"{name} | {seconds.sum() / args.seconds:.2%} |", *spread)
            print(
                row,
                f"command | {through_the_command(method, mode, audio) / args.seconds:.2%} | | | |",
                flush=True,
            )


if __name__ == "__main__":
    main()
