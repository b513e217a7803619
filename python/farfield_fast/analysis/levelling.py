"""Evening out the level of a window, whose loud parts would otherwise rule its quiet ones."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from farfield_fast.analysis.dereverberation import UTTERANCE_FRAMES
from farfield_fast.basics.arrays import RealArray
from farfield_fast.kernels.transforms import bins_between

_REACH_FRAMES, _SMOOTHING_FRAMES = 110, 7  # on either side
_BANG_FRAMES, _BANG_RATIO = 24, 20  # no speech stands 13 dB above all that lasts 0.4 s
_VOICE_BINS = bins_between(60, 4000)
_LARGEST_STEP = 12  # in natural log power, about 50 dB; beyond it lies near silence, not a floor


def levelling_gains(powers: RealArray) -> RealArray:
    """Map (frames, bins) to (frames, 1) gains. In an utterance without a bang they are all one."""
    power = powers[:, _VOICE_BINS].sum(axis=1)
    gains = _floor_gains(power) if len(power) > UTTERANCE_FRAMES else np.ones_like(power)
    return (gains * _bang_gains(power * gains**2))[:, None]


def _bang_gains(power: RealArray) -> RealArray:
    """Return gains that turn down what is far louder than anything that lasts."""
    lasting = np.sort(power)[-_BANG_FRAMES:][0]
    if np.count_nonzero(power) < 2 * _BANG_FRAMES or power.max() < _BANG_RATIO * lasting:
        return np.ones_like(power)
    return np.asarray(np.sqrt(lasting / np.maximum(power, lasting)))


def _floor_gains(power: RealArray) -> RealArray:
    """Return gains that hold the noise floor steady, and follow a step in it at once.

    The floor is what is left of the level without its peaks and then its dips of under 3.5 s.
    Following the speech instead would raise each pause to its level.
    """
    sound = np.flatnonzero(power)
    if not len(sound):
        return np.ones_like(power)
    floor = np.log(power[sound])
    for reduce in np.min, np.max, np.max, np.min:
        floor = _sliding(reduce, floor, _REACH_FRAMES)
    floor = np.interp(np.arange(len(power)), sound, _sliding(np.mean, floor, _SMOOTHING_FRAMES))
    return np.asarray(
        np.exp(np.clip(np.median(floor) - floor, -_LARGEST_STEP, _LARGEST_STEP) / 2), power.dtype
    )


def _sliding(reduce: Callable[..., RealArray], values: RealArray, reach: int) -> RealArray:
    return reduce(sliding_window_view(np.pad(values, reach, "symmetric"), 2 * reach + 1), axis=1)
