"""One row of the speed table, and the limit that the hardware sets to it."""

from collections.abc import Callable, Iterator
from functools import cache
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
    """What NumPy's BLAS reaches in a large matrix product."""
    matrix = np.ones((1200, 1200), np.float64 if double else np.float32)
    return 2 * len(matrix) ** 3 / race({"": lambda: matrix @ matrix}, 0.3)[""]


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
