"""The delays between channels, by GCC-PHAT."""

import itertools
from functools import cache

import numpy as np
from numpy.typing import NDArray

from farfield_fast._arrays import ComplexArray, RealArray

# Lags are in units of 1/1024 of a frame at every rate, which is one sample at 16 kHz.
LAGS_PER_FRAME, LONGEST_LAG = 1024, 128
BINS = LAGS_PER_FRAME // 2 + 1
_COST_PER_LAG, _COST_OF_JUMP = 0.25, 3.0


@cache
def _taper(bins: int) -> NDArray[np.float32]:
    """Broadens the peaks, so that a parabola finds their tops. Its correlation peaks at one."""
    taper = np.cos(np.linspace(0, np.pi / 2, bins)) * (np.arange(bins) >= 8)
    return np.asarray(taper * LAGS_PER_FRAME / 2 / taper.sum(), np.float32)


def correlations(cross_spectra: ComplexArray) -> RealArray:
    """Map (..., bins) to GCC-PHAT at the lags from -LONGEST_LAG to LONGEST_LAG."""
    low = cross_spectra[..., :BINS]
    circular = np.fft.irfft(low * (_taper(low.shape[-1]) / (abs(low) + 1e-30)), LAGS_PER_FRAME)
    return np.concatenate([circular[..., -LONGEST_LAG:], circular[..., : LONGEST_LAG + 1]], axis=-1)


def refined(scores: RealArray, places: NDArray[np.intp]) -> tuple[RealArray, RealArray]:
    """Return the lag and the height of the tops of (..., lags) at (...) places."""
    around = np.clip(places, 1, 2 * LONGEST_LAG - 1)[..., None] + np.arange(-1, 2)
    before, at, after = np.moveaxis(np.take_along_axis(scores, around, -1), -1, 0)
    shift = np.clip((after - before) / np.maximum(2 * (2 * at - before - after), 1e-9), -0.6, 0.6)
    return (around[..., 1] - LONGEST_LAG + shift).astype(np.float32), at


def steadiest_path(scores: RealArray) -> NDArray[np.intp]:
    """Viterbi: map (channels, stretches, lags) to the places with most score, less the cost of moving."""
    ramp = _COST_PER_LAG * np.arange(scores.shape[2], dtype=np.float32)
    totals = scores.swapaxes(0, 1).copy()
    for before, now in itertools.pairwise(totals):
        rising = np.maximum.accumulate(before + ramp, axis=1)
        falling = np.maximum.accumulate((before - ramp)[:, ::-1], axis=1)[:, ::-1]
        jump = before.max(axis=1, keepdims=True) - _COST_OF_JUMP
        now += np.maximum(np.maximum(rising - ramp, falling + ramp), jump)
    path = [totals[-1].argmax(axis=1)]
    for total in totals[-2::-1]:
        path.append((total - np.minimum(abs(ramp - ramp[path[-1], None]), _COST_OF_JUMP)).argmax(axis=1))
    return np.array(path[::-1]).T
