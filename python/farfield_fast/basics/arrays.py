"""Checks and conversions between what users pass and what the core takes."""

import math
import operator
import os
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from farfield_fast import _core

RealArray = NDArray[np.floating[Any]]
ComplexArray = NDArray[np.complexfloating[Any, Any]]

MAX_CHANNELS = _core.MAX_CHANNELS
MAX_MEETING_CHANNELS = 2 * MAX_CHANNELS  # several recorders, among whose channels a choice is made
_CACHE_LINE_BYTES = 64


def as_audio(audio: ArrayLike) -> RealArray:
    """Return float32 or float64 samples; integer PCM is taken at its full scale."""
    samples = np.asarray(audio)
    if samples.dtype.kind in "iu":
        half_range = 2.0 ** (8 * samples.dtype.itemsize - 1)
        scaled: RealArray = np.multiply(samples, np.float32(1 / half_range), dtype=np.float32)
        if samples.dtype.kind == "u":
            scaled -= 1
        return scaled
    if samples.dtype.kind != "f":
        raise TypeError(f"audio needs real numbers, got {samples.dtype}")
    return in_dtype(samples, np.float32 if samples.dtype.itemsize <= 4 else np.float64)


def as_channels(audio: ArrayLike) -> RealArray:
    """Return (channels, samples) audio; (samples,) counts as one channel."""
    samples = as_audio(audio)
    if samples.ndim not in (1, 2):
        raise ValueError(f"audio needs shape (channels, samples), got {samples.shape}")
    if samples.ndim == 1:
        return samples[None]
    if len(samples) > MAX_CHANNELS >= samples.shape[1]:
        raise ValueError(f"audio needs shape (channels, samples), got {samples.shape}; pass audio.T")
    check_channel_count(len(samples))
    return samples


def in_dtype(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """Copy only if the type differs or the elements are not a whole number of items apart."""
    flags = array.flags
    packed = flags.c_contiguous or not any(stride % array.itemsize for stride in array.strides)
    return array if array.dtype == dtype and flags.aligned and packed else array.astype(dtype)


def as_complex(*arrays: ArrayLike) -> list[ComplexArray]:
    """Return the arrays as complex64, or all as complex128 if one is in double precision."""
    given = [np.asarray(array) for array in arrays]
    single = all(array.dtype.char in "efF" for array in given)
    return [in_dtype(array, np.complex64 if single else np.complex128) for array in given]


def as_weights(name: str, values: ArrayLike, dtype: Any) -> RealArray:
    weights = np.asarray(values)
    if weights.dtype.kind not in "biuf":
        raise TypeError(f"{name} needs real numbers, got {weights.dtype}")
    return in_dtype(weights, dtype)


def as_mask(name: str, mask: ArrayLike, dtype: Any) -> RealArray:
    weights = as_weights(name, mask, dtype)
    if weights.size and not weights.min() >= 0:
        raise ValueError(f"{name} must not be negative or NaN, got {weights.min()}")
    return weights


def empty_rows(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Like `np.empty`, with each row at the start of a cache line, so that no vector lies across two."""
    per_line = _CACHE_LINE_BYTES // np.dtype(dtype).itemsize
    padded = (*shape[:-1], math.ceil(shape[-1] / per_line) * per_line)
    memory = np.empty(math.prod(padded) + per_line, dtype)
    first = -memory.ctypes.data % _CACHE_LINE_BYTES // memory.itemsize
    return memory[first : first - per_line].reshape(padded)[..., : shape[-1]]


def check_channel_count(channels: int, most: int = MAX_CHANNELS) -> None:
    if not 1 <= channels <= most:
        raise ValueError(f"1 to {most} channels are supported, got {channels}")


def check_spectra(spectra: ComplexArray) -> None:
    if spectra.ndim != 3 or 0 in spectra.shape:
        raise ValueError(f"spectra need shape (channels, frames, bins), got {spectra.shape}")
    check_channel_count(len(spectra))


def check_shape(name: str, array: NDArray[Any], axes: str, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} needs shape ({axes}) = {shape}, got {array.shape}")


def check_count(name: str, value: SupportsIndex, lowest: int, highest: int) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    count = operator.index(value)
    if not lowest <= count <= highest:
        raise ValueError(f"{name} must be from {lowest} to {highest}, got {count}")
    return count


def check_number(name: str, value: float, lowest: float, highest: float) -> float:
    if not lowest <= value <= highest:
        raise ValueError(f"{name} must be from {lowest} to {highest}, got {value}")
    return float(value)


def checked_rate(sample_rate: float) -> int:
    return round(check_number("the sample rate in Hz", sample_rate, _core.MIN_RATE_HZ, _core.MAX_RATE_HZ))


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def _all_finite(array: NDArray[Any]) -> bool:
    if array.dtype.kind == "c" and array.flags.c_contiguous:
        array = array.view(array.real.dtype)  # several times faster
    return bool(np.isfinite(array).all())


def check_finite(result: ArrayLike, inputs: str) -> None:
    """NaN spreads, so a look at a small result covers a large input."""
    if not _all_finite(np.asarray(result)):
        raise ValueError(f"NaN, infinite or overflowing values in {inputs}")


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return check_count("threads", threads, 1, 4096)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
