"""Side-by-side timing on one thread. Import this before NumPy or Torch."""

import os
import platform
import time
from collections.abc import Callable
from pathlib import Path

for _library in "OMP", "OPENBLAS", "MKL":
    os.environ[f"{_library}_NUM_THREADS"] = "1"


def race(calls: dict[str, Callable[[], object]], budget_s: float = 1.5) -> dict[str, float]:
    """Return each call's median seconds. They take turns, so a busy moment slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    start, rounds = time.perf_counter(), 0
    while rounds < 3 or time.perf_counter() - start < budget_s:
        rounds += 1
        for name, call in calls.items():
            turn = now = time.perf_counter()
            while now - turn < 0.03:
                call()
                before, now = now, time.perf_counter()
                times[name].append(now - before)
    return {name: sorted(samples)[len(samples) // 2] for name, samples in times.items()}


def duration(seconds: float) -> str:
    for unit, scale in ("s", 1), ("ms", 1e3):
        if seconds * scale >= 1:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def machine() -> str:
    import farfield_fast as ff

    lines = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    model = next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.machine())
    return f"{model}, {ff.instruction_set()}, one thread"
