"""One row of the speed table, and the limit that the hardware sets to it."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from timing import race


class Cost(NamedTuple):
    """What our algorithm cannot do without."""

    flops: float  # a fused multiply-add is two
    bytes: int  # read or written once
    double: bool = False

    def least_seconds(self) -> float:
        return max(self.flops / peak_flops(self.double), _pass_seconds(self.bytes))


class Race(NamedTuple):
    work: str
    calls: dict[str, Callable[[], object]]  # one is "ours"
    cost: Cost | None = None


Races = Iterator[Race]


@cache
def peak_flops(double: bool) -> float:
    """BLAS would not do as the measure: it can be set to kernels of half the processor's width."""
    if double:
        return peak_flops(False) / 2
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("peak.c"), Path(folder) / "peak.so"
        subprocess.run(["cc", "-O3", "-march=native", "-shared", "-fPIC", source, "-o", library], check=True)
        call = partial(ctypes.CDLL(library).multiply_add, ctypes.c_size_t(1_000_000))
    return call() / race({"": call}, 0.3)[""]


def _pass_seconds(size: int) -> float:
    """What it takes to read so much once, from whichever cache holds it."""
    values = np.ones(size // 4, np.float32)
    return race({"": lambda: values @ values}, 0.1)[""]


def covariance_cost(spectra: np.ndarray, masks: int) -> Cost:
    channels, points = len(spectra), spectra[0].size
    return Cost(
        points * channels**2 * (3 + 2 * masks),
        spectra.nbytes + masks * points * spectra.itemsize // 2,
        spectra.itemsize == 16,
    )


def wpe_cost(spectra: np.ndarray, taps: int = 10, delay: int = 3, iterations: int = 3) -> Cost:
    channels, frames, bins = spectra.shape
    unknowns = channels * taps
    per_frame = (
        6 * (taps + delay - 0.5) * channels**2
        + 4 * (unknowns**2 / 2 + unknowns * channels)
        + 8 * unknowns * channels
    )
    per_bin = 8 * (unknowns**3 / 6 + unknowns**2 * channels)
    return Cost(
        iterations * bins * (frames * per_frame + per_bin), 2 * spectra.nbytes, spectra.itemsize == 16
    )
