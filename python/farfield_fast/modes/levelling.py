"""Evening out the level of a long window, whose loud parts would otherwise rule its quiet ones."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from farfield_fast._arrays import ComplexArray, RealArray
from farfield_fast.spatial import total_power

_REACH_FRAMES, _SMOOTHING_FRAMES = 110, 7  # on either side


def levelling_gains(spectra: ComplexArray) -> RealArray:
    """Return (frames, 1) gains that hold the noise floor steady, and follow a step in it at once.

    The floor is what is left of the level without its peaks and then its dips of under 3.5 s.
    Following the speech instead would raise each pause to its level.
    """
    power = total_power(spectra[..., 4:256]).sum(axis=1)
    sound = np.flatnonzero(power)
    if not len(sound):
        return np.ones((len(power), 1), power.dtype)
    floor = np.log(power[sound])
    for reduce in np.min, np.max, np.max, np.min:
        floor = _sliding(reduce, floor, _REACH_FRAMES)
    floor = np.interp(np.arange(len(power)), sound, _sliding(np.mean, floor, _SMOOTHING_FRAMES))
    return np.asarray(np.exp(np.clip(np.median(floor) - floor, -12, 12) / 2)[:, None], power.dtype)


def _sliding(reduce: Callable[..., RealArray], values: RealArray, reach: int) -> RealArray:
    return reduce(sliding_window_view(np.pad(values, reach, "symmetric"), 2 * reach + 1), axis=1)
