"""Memory and time of the command on long recordings, many clips and meetings, and what it costs to start.

    scale.py WORK [--only start threads clips hours meeting wide-meeting network sizes]

WORK needs 10 GB free. Nothing else should run meanwhile.
"""

from timing import duration, machine, race  # isort: skip

import argparse
import os
import shutil
import subprocess
import sys
import time
import timeit
import warnings
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import soundfile
import soxr

import farfield_fast as ff
from signals import RATE_HZ, recording, ring

FARFIELD = [sys.executable, "-m", "farfield_fast"]
# A child starts out with its parent's peak, so a small parent does the measuring.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(*command: object, cores: int | None = None) -> tuple[float, float]:
    """Return the seconds and the peak megabytes."""
    allowed, start = sorted(os.sched_getaffinity(0))[:cores], time.perf_counter()
    kibibytes = subprocess.check_output(
        [sys.executable, "-S", "-c", _MEASURED, *map(str, command)],
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    return time.perf_counter() - start, int(kibibytes.split()[-1]) * 1024 / 1e6


def write_long(path: Path, channels: int, seconds: float) -> Path:
    piece = (recording(channels, 10).T * 32768).astype(np.int16, order="C")
    with soundfile.SoundFile(path, "w", RATE_HZ, channels, "PCM_16", format="RF64") as file:
        for _ in range(round(seconds / 10)):
            file.write(piece)
    return path


def start(work: Path) -> None:
    soundfile.write(work / "clip.wav", recording(8, 5).T, RATE_HZ)
    commands = {
        "import numpy": [sys.executable, "-c", "import numpy"],
        "import farfield_fast": [sys.executable, "-c", "import farfield_fast"],
        "farfield enhance, 5 s of 8 channels": [
            *FARFIELD,
            "enhance",
            work / "clip.wav",
            "-o",
            work / "out.wav",
        ],
    }
    for name, seconds in race(
        {name: lambda c=c: subprocess.run(c, check=True) for name, c in commands.items()}, 8
    ).items():
        print(f"{name}: {duration(seconds)}")


def threads(_work: Path) -> None:
    for channels in 2, 4, 8:
        enhance = partial(ff.enhance, recording(channels, 10), RATE_HZ)
        one_s, two_s = race({str(count): partial(enhance, threads=count) for count in (1, 2)}, 3).values()
        print(
            f"10 s of {channels} channels: {duration(one_s)}, and {one_s / two_s:.2f}x faster on two threads"
        )


def clips(work: Path) -> None:
    audio = recording(8, 5)
    (work / "clips").mkdir()
    for number in range(1000):
        soundfile.write(work / "clips" / f"{number}.wav", np.roll(audio, number, 1).T, RATE_HZ)
    os.sync()  # or the command would wait for the clips to reach the disk
    alone_s = 1000 * race({"": lambda: ff.enhance(audio, RATE_HZ, threads=1)}, 5)[""]
    one_s, two_s = (
        run(*FARFIELD, "enhance", work / "clips", "-o", work / f"out{n}", cores=n)[0] for n in (1, 2)
    )
    print(f"1,000 clips: {one_s:.1f} s on one core, {one_s / alone_s - 1:.1%} over ff.enhance")
    print(f"1,000 clips: {one_s / two_s:.2f}x faster on two cores")


def hours(work: Path) -> None:
    for count in 1, 10:
        seconds, megabytes = run(
            *FARFIELD, "enhance", write_long(work / "long.wav", 8, 3600 * count), "-o", work / "out.wav"
        )
        print(f"{count} h of 8 channels: {seconds / count:.1f} s an hour, {megabytes:.0f} MB")


def _separate(
    work: Path, channels: int, length_s: int, starts_s: np.ndarray, cores: int | None
) -> tuple[float, float]:
    lines = (f"SPEAKER m 1 {start_s} 6 <NA> <NA> talker{n % 4}\n" for n, start_s in enumerate(starts_s))
    (work / "m.rttm").write_text("".join(lines))
    audio = write_long(work / "m.wav", channels, length_s)
    return run(*FARFIELD, "separate", audio, "--rttm", work / "m.rttm", "-o", work / "turns", cores=cores)


def meeting(work: Path) -> None:
    seconds, megabytes = _separate(work, 7, 600, np.arange(0, 594, 4.5), cores=1)
    print(
        f"a meeting of 10 minutes, 7 channels, one core: {600 / seconds:.1f}x real time, {megabytes:.0f} MB"
    )


def wide_meeting(work: Path) -> None:
    """Only the first 90 s of every half hour have turns: a block's memory does not depend on the others."""
    starts_s = (np.arange(0, 7200, 1800)[:, None] + np.arange(20, 104, 4)).ravel()
    seconds, megabytes = _separate(work, 24, 7200, starts_s, cores=None)
    print(f"2 h of 24 channels, with turns in 6 minutes: {seconds:.0f} s, {megabytes:.0f} MB")


def network(work: Path) -> None:
    """Our share of the time with an outside network, and the two baselines' speed."""
    from farfield_fast.masks.loading import load_masks
    from farfield_fast.training.onnx_export import export_paper
    from farfield_fast.training.paper_network import PaperNetwork

    audio, model = recording(8, 10), PaperNetwork()
    for name, masks in ("ONNX", export_paper(model, work)[0]), ("Torch", model):
        loaded, spectra, shares, inside = load_masks(masks, 1).network, ff.stft(audio), [], []

        def timed(values: list, run=loaded.runtime.run, inside=inside) -> list:
            start = time.perf_counter()
            outputs = run(values)
            inside.append(time.perf_counter() - start)
            return outputs

        loaded.runtime = type(loaded.runtime)(timed, loaded.runtime.ports)
        for _ in range(5):
            start = time.perf_counter()
            loaded.masks_of(spectra)
            shares.append((time.perf_counter() - start) / inside[-1] - 1)
        print(
            f"{name}: {duration(median(inside))} in the paper's network, {median(shares):.1%} more around it"
        )
    calls = {
        m: lambda m=m: ff.enhance(audio, RATE_HZ, method=m, geometry=ring(8), threads=1)
        for m in ("delay-sum", "differential")
    }
    for method, seconds in race(calls).items():
        print(f"{method}, 8 channels: {10 / seconds:.0f}x real time")


def sizes(_work: Path) -> None:
    """How many times faster than real time each call is, on input that nothing was tuned to."""
    usual = recording(8, 10)
    inputs = {f"{count} channels": (recording(count, 10), RATE_HZ) for count in (3, 5, 8, 13, 32)} | {
        "0.3 s": (recording(8, 0.3), RATE_HZ),
        "10 minutes": (recording(8, 600), RATE_HZ),
        "8 kHz": (soxr.resample(usual.T, RATE_HZ, 8000).T.copy(), 8000),
        "48 kHz": (soxr.resample(usual.T, RATE_HZ, 48000).T.copy(), 48000),
        "int16": ((usual * 32768).astype(np.int16), RATE_HZ),
        "interleaved": (usual.T.copy().T, RATE_HZ),
        "double": (usual.astype(float), RATE_HZ),
    }
    systems = {
        "offline": {},
        "frame": {"mode": "frame"},
        "segment": {"mode": "segment"},
        "delay-sum": {"method": "delay-sum"},
        "differential": {"method": "differential"},
    }
    print(f"| input | {' | '.join(systems)} |\n{'|---' * (len(systems) + 1)}|")
    for name, (audio, rate_hz) in inputs.items():
        cells = []
        for system, options in systems.items():
            placed = {"geometry": ring(len(audio))} if system == "differential" else {}
            call = partial(ff.enhance, audio, rate_hz, threads=1, **options, **placed)
            seconds = min(timeit.repeat(call, number=1, repeat=1 if audio.shape[1] > 1e6 else 3))
            cells.append(f"{audio.shape[1] / rate_hz / seconds:.0f}x")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parts = {
        part.__name__.replace("_", "-"): part
        for part in (start, threads, clips, hours, meeting, wide_meeting, network, sizes)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    for name in args.only:
        (folder := args.work / name).mkdir(parents=True)
        try:
            parts[name](folder)
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
