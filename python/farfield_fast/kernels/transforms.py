"""The short-time Fourier transform and its inverse."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from farfield_fast import _core
from farfield_fast.basics.arrays import (
    ComplexArray,
    RealArray,
    as_audio,
    as_channels,
    as_complex,
    check_count,
    check_finite,
    checked_rate,
    empty_rows,
    thread_count,
)

MAX_FRAME_SAMPLES = 1 << 16
# Frames of `frame_size` last about 64 ms at every rate, so a bin always stands for about the same frequency.
BIN_HZ = 15.625
SPEECH_BINS = 513  # up to 8 kHz, which is all that recognisers and the networks hear


def bins_between(low_hz: float, high_hz: float, step: int = 1) -> slice:
    return slice(round(low_hz / BIN_HZ), round(high_hz / BIN_HZ), step)


def frame_size(sample_rate: float) -> int:
    """Return the frame size, about 64 ms, that the built-in network expects at this rate."""
    return _core.frame_size(checked_rate(sample_rate))


def stft(
    audio: ArrayLike, size: int = 1024, hop: int | None = None, *, threads: int | None = None
) -> ComplexArray:
    """Return unscaled spectra (channels, frames, size // 2 + 1) under a periodic Hann window.

    audio: (channels, samples), or (samples,) for spectra without the channel axis.
    ``hop`` defaults to a quarter of ``size``. Frame t ends at sample (t + 1) * hop, as it does in
    a stream, and there are ceil((samples + size - hop) / hop) frames.
    """
    hop = checked_hop(size, hop)
    samples = as_audio(audio)
    return analyse(samples, hann_windows(size, hop, samples.dtype)[0], size, hop, threads)


def istft(
    spectra: ArrayLike, length: int | None = None, hop: int | None = None, *, threads: int | None = None
) -> RealArray:
    """Invert `stft`: ([channels,] frames, bins) to ([channels,] length).

    Without ``length`` the result is the input padded with zeros to a whole number of hops.
    """
    (values,) = as_complex(spectra)
    if values.ndim not in (2, 3):
        raise ValueError(f"spectra need shape ([channels,] frames, bins), got {values.shape}")
    size = 2 * (values.shape[-1] - 1)
    hop = checked_hop(size, hop)
    return synthesise(values, hann_windows(size, hop, values.real.dtype)[1], hop, length, threads)


def lowest_bins(audio: RealArray, size: int, bins: int, threads: int | None) -> ComplexArray:
    """Return so many bins of the `stft` of finite (channels, samples)."""
    hop = size // 4
    frames, window = frame_count(audio.shape[1], size, hop), hann_windows(size, hop, audio.dtype)[0]
    return analyse_from(audio, window, size, hop, hop - size, frames, threads, bins, empty_rows)


def frame_count(samples: int, window_samples: int, hop: int) -> int:
    return math.ceil((samples + window_samples - hop) / hop)


def analyse(audio: RealArray, window: RealArray, size: int, hop: int, threads: int | None) -> ComplexArray:
    """Transform with any window that is a whole number of transforms long."""
    channels = as_channels(audio)
    frames = frame_count(channels.shape[1], len(window), hop)
    spectra = analyse_from(channels, window, size, hop, hop - len(window), frames, threads)
    check_finite(spectra[..., 0].real, "the audio")
    return spectra if audio.ndim == 2 else spectra[0]


def analyse_from(
    audio: RealArray,
    window: RealArray,
    size: int,
    hop: int,
    origin: int,
    frames: int,
    threads: int | None,
    bins: int = 0,
    allocate: Callable[..., ComplexArray] = np.empty,
) -> ComplexArray:
    """Return frames of checked (channels, samples), the first of which starts at ``origin``."""
    spectra = allocate((len(audio), frames, bins or size // 2 + 1), np.result_type(audio, np.complex64))
    _core.analyse(audio, window, size, hop, origin, spectra, thread_count(threads))
    return spectra


def synthesise(
    spectra: ComplexArray, window: RealArray, hop: int, length: int | None, threads: int | None
) -> RealArray:
    """Invert `analyse`, given the matching synthesis window."""
    stacked = spectra if spectra.ndim == 3 else spectra[None]
    longest = max((stacked.shape[1] + 1) * hop - len(window), 0)
    length = longest if length is None else check_count("length", length, 0, longest)
    audio = np.empty((len(stacked), length), window.dtype)
    _core.synthesise(stacked, window, hop, hop - len(window), audio, thread_count(threads))
    check_finite(audio[:, ::hop], "the spectra")
    return audio if spectra.ndim == 3 else audio[0]


def checked_hop(size: int, hop: int | None) -> int:
    if check_count("the frame size", size, 4, MAX_FRAME_SAMPLES) % 2:
        raise ValueError(f"the frame size must be even, got {size}")
    return size // 4 if hop is None else check_count("hop", hop, 1, size // 2)


@lru_cache(maxsize=16)
def hann_windows(size: int, hop: int, dtype: np.dtype[Any]) -> tuple[RealArray, RealArray]:
    analysis, synthesis = _core.hann_windows(size, hop)
    return np.array(analysis, dtype), np.array(synthesis, dtype)
