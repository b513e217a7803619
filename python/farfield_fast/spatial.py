"""Operations on whole multichannel spectra: covariances, weights and dereverberation."""

import numpy as np
from numpy.typing import ArrayLike

from farfield_fast import _core
from farfield_fast._arrays import (
    ComplexArray,
    as_complex,
    as_mask,
    check_count,
    check_finite,
    check_number,
    check_shape,
    check_spectra,
    thread_count,
)

MAX_MASKS, MAX_TAPS, MAX_WPE_UNKNOWNS = 32, 64, 1024


def spatial_covariance(
    spectra: ArrayLike, mask: ArrayLike | None = None, *, normalize: bool = True, threads: int | None = None
) -> ComplexArray:
    """Return sum_t m y y^H / sum_t m, as (bins, channels, channels). Boeddeker 2018, eq. 1.

    spectra: (channels, frames, bins). mask: (frames, bins), all ones by default. Several masks,
    (masks, frames, bins), give (masks, bins, channels, channels) in one pass over the spectra.
    ``normalize=False`` leaves out the division. An all-zero mask gives a zero matrix.
    """
    (values,) = as_complex(spectra)
    check_spectra(values)
    channels, frames, bins = values.shape
    if mask is None:
        weights = np.broadcast_to(np.ones(bins, values.real.dtype), (frames, bins))
    else:
        weights = as_mask("mask", mask, values.real.dtype)
    if weights.ndim == 3:
        check_count("the number of masks", len(weights), 1, MAX_MASKS)
    stack = weights if weights.ndim == 3 else weights[None]
    check_shape("mask", stack[0], "frames, bins", (frames, bins))
    result = np.empty((len(stack), bins, channels, channels), values.dtype)
    _core.covariances(values, stack, normalize, result, thread_count(threads))
    check_finite(result, "the spectra or the mask")
    return result if weights.ndim == 3 else result[0]


def apply_weights(weights: ArrayLike, spectra: ArrayLike, *, threads: int | None = None) -> ComplexArray:
    """Return w^H y per bin, as (frames, bins).

    weights: (bins, channels). spectra: (channels, frames, bins).
    """
    beam, values = as_complex(weights, spectra)
    check_spectra(values)
    channels, frames, bins = values.shape
    check_shape("weights", beam, "bins, channels", (bins, channels))
    result = np.empty((frames, bins), values.dtype)
    _core.apply_weights(beam, values, result, thread_count(threads))
    check_finite(result, "the weights or the spectra")
    return result


def wpe(
    spectra: ArrayLike,
    taps: int = 10,
    delay: int = 3,
    iterations: int = 3,
    *,
    power_floor: float = 1e-4,
    loading: float = 1e-6,
    threads: int | None = None,
) -> ComplexArray:
    """Remove late reverberation by weighted prediction error (Nakatani et al. 2010).

    spectra and the result: (channels, frames, bins). Each frame loses what can be predicted from
    the frames ``delay`` to ``delay + taps - 1`` before it, with errors weighted by the inverse of
    the output's power. The frames should outnumber ``taps * channels`` several times over.

    power_floor: the least power, relative to the bin's mean.
    loading: relative diagonal loading of the normal equations, after the channels are whitened.
    """
    (values,) = as_complex(spectra)
    check_spectra(values)
    check_count("taps", taps, 1, min(MAX_TAPS, MAX_WPE_UNKNOWNS // len(values)))
    check_count("delay", delay, 1, MAX_TAPS)
    check_count("iterations", iterations, 1, 100)
    check_number("power_floor", power_floor, 1e-12, 1)
    check_number("loading", loading, 0, 1e3)
    result = np.empty(values.shape, values.dtype)
    _core.wpe(values, taps, delay, iterations, power_floor, loading, result, thread_count(threads))
    check_finite(result[:, -1], "the spectra")
    return result
