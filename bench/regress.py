"""Catch slowdowns, even on a noisy machine.

    regress.py save BASELINE       keep a copy of the installed package
    regress.py compare BASELINE    exit with 1 if the installed package is now slower

Times from another day say little, so the baseline is the code itself. It and the present code each
run in a process, and take turns on one core. A suspect must be slow again in five fresh pairs of
processes. Give --masks and --time-hops to both commands to cover your network and the C library.
"""

from timing import duration, machine  # isort: skip

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
import warnings
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from statistics import median

import numpy as np

import farfield_fast as ff
from cases import CASES, FRAME_S, Hops, Setup

BURST_S, SCREENING_ROUNDS, CONFIRMING_ROUNDS, CONFIRMING_PAIRS = 0.004, 5, 11, 5
Case = tuple[str, int, float]


def serve() -> None:
    """Answer each line that names a case with its best time in a short burst."""
    warnings.simplefilter("ignore")
    # Where arrays lie in their cache lines affects the time, so each process gets a layout of its own.
    _padding = [bytes(size) for size in np.random.default_rng().integers(600, 60000, 50)]
    setup_for = lru_cache(1)(Setup)
    call_for = lru_cache(1)(lambda name, *setup: CASES[name](setup_for(*setup)))
    print(json.dumps(ff.__file__), flush=True)
    for line in sys.stdin:
        try:
            call, times, start = call_for(*json.loads(line)), [], time.perf_counter()
            while call and (not times or time.perf_counter() - start < BURST_S):
                before = time.perf_counter()
                result, elapsed = call(), time.perf_counter() - before
                # The worst hops of a stream are those that the machine interrupted.
                times.append(
                    np.sort(result)[: max(len(result) * 99 // 100, 1)].sum().item()
                    if isinstance(result, Hops)
                    else elapsed
                )
            print(json.dumps(min(times, default=None)), flush=True)
        except Exception as error:
            print(json.dumps(f"{type(error).__name__}: {error}"), flush=True)


class Worker:
    def __init__(
        self, opened: ExitStack, baseline: Path | None, masks: Path | None, time_hops: Path | None
    ) -> None:
        paths = [str(path) for path in (baseline, os.environ.get("PYTHONPATH")) if path]
        self._process = opened.enter_context(
            subprocess.Popen(
                [sys.executable, "-c", "import regress; regress.serve()"],
                cwd=Path(__file__).parent,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        )
        self._files = [
            path and str(baseline / path.name if baseline else path.absolute()) for path in (masks, time_hops)
        ]
        package = Path(json.loads(self._process.stdout.readline()))
        if baseline and baseline not in package.parents:
            sys.exit("an editable install hides the baseline; install the package with plain `pip install .`")

    def time(self, case: Case) -> float | str | None:
        print(json.dumps([*case, *self._files]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def slowdowns(cases: list[Case], rounds: int, args: argparse.Namespace) -> dict[Case, tuple[float, float]]:
    """Return each case's ratio of now to the baseline, and its time now."""
    results = {}
    with ExitStack() as opened:
        old, new = (Worker(opened, folder, args.masks, args.time_hops) for folder in (args.baseline, None))
        for case in cases:
            before, now = old.time(case), new.time(case)
            if isinstance(now, str):
                sys.exit(f"{case} fails: {now}")
            if isinstance(before, str):
                print(f"{case} is left out, since it fails in the baseline: {before}")
            elif now is not None:
                turns = [[worker.time(case) for worker in (old, new, new, old)] for _ in range(rounds)]
                ratio = median(min(turn[1:3]) / min(turn[::3]) for turn in turns)
                results[case] = ratio, min(turn[1] for turn in turns)
    return results


def compare(args: argparse.Namespace) -> int:
    if not (args.baseline / "farfield_fast").is_dir():
        sys.exit(f"{args.baseline} holds no baseline; save one first")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    names = [name for name in CASES if re.search(args.only, name)]
    cases = [(name, count, seconds) for seconds in args.seconds for count in args.channels for name in names]
    results = slowdowns(cases, SCREENING_ROUNDS, args)
    if not results:
        sys.exit("no case was timed")
    slow = [case for case, (ratio, _) in results.items() if ratio > 1 + args.tolerance / 2]
    for _ in range(CONFIRMING_PAIRS):
        results |= slowdowns(slow, CONFIRMING_ROUNDS, args) if slow else {}
        slow = [case for case in slow if results[case][0] > 1 + args.tolerance]
    for case in slow:
        (name, channels, seconds), (ratio, now_s) = case, results[case]
        print(f"SLOWER: {name}, {channels} channels, {seconds:g} s: {ratio:.2f}x, now {duration(now_s)}")
    print(f"{len(slow)} of {len(results)} cases are slower ({machine()})")
    return bool(slow)


def save(args: argparse.Namespace) -> int:
    package = args.baseline / "farfield_fast"
    if package.exists():
        sys.exit(f"{args.baseline} holds a baseline already; delete it, or choose another folder")
    shutil.copytree(Path(ff.__file__).parent, package)
    libraries = args.time_hops.parent.glob("libfarfield.so*") if args.time_hops else []
    for path in filter(None, [args.masks, args.time_hops, *libraries]):
        shutil.copy(path, args.baseline)
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["save", "compare"])
    parser.add_argument("baseline", type=lambda text: Path(text).resolve())
    parser.add_argument(
        "--only",
        default=r"^(python|c)/|^command/.*mvdr-(offline|frame)",
        help="a regular expression for the cases' names",
    )
    parser.add_argument("--channels", nargs="+", type=int, default=[2, 8])
    parser.add_argument("--seconds", nargs="+", type=float, default=[FRAME_S, 1])
    parser.add_argument("--tolerance", type=float, default=0.1)
    parser.add_argument("--masks", type=Path)
    parser.add_argument("--time-hops", type=Path)
    args = parser.parse_args()
    sys.exit({"save": save, "compare": compare}[args.action](args))


if __name__ == "__main__":
    main()
