"""Operations on whole multichannel spectra: covariances, weights, dereverberation and clustering."""

import numpy as np
from numpy.typing import ArrayLike

from farfield_fast import _core
from farfield_fast.basics.arrays import (
    ComplexArray,
    RealArray,
    as_complex,
    as_mask,
    as_weights,
    check_count,
    check_finite,
    check_number,
    check_shape,
    check_spectra,
    thread_count,
)

MAX_MASKS, MAX_TAPS, MAX_WPE_UNKNOWNS = _core.MAX_CLASSES, 64, 1024
WPE_POWER_FLOOR, WPE_LOADING = 1e-4, 1e-6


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
        weights = as_weights("mask", mask, values.real.dtype)
    if weights.ndim == 3:
        check_count("the number of masks", len(weights), 1, MAX_MASKS)
    stack = weights if weights.ndim == 3 else weights[None]
    check_shape("mask", stack[0], "frames, bins", (frames, bins))
    result = np.empty((len(stack), bins, channels, channels), values.dtype)
    if not _core.covariances(values, stack, 0 if normalize else -1, result, thread_count(threads)):
        as_mask("mask", stack, stack.dtype)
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


def total_power(spectra: ComplexArray, threads: int | None = 1) -> RealArray:
    """Return the sum over the channels of checked spectra."""
    power = np.empty(spectra.shape[1:], spectra.real.dtype)
    _core.total_power(spectra, power, thread_count(threads))
    return power


def wpe(
    spectra: ArrayLike,
    taps: int = 10,
    delay: int = 3,
    iterations: int = 3,
    *,
    power_floor: float = WPE_POWER_FLOOR,
    loading: float = WPE_LOADING,
    memory_frames: int | None = None,
    out: ComplexArray | None = None,
    threads: int | None = None,
) -> ComplexArray:
    """Remove late reverberation by weighted prediction error (Nakatani et al. 2010).

    spectra and the result: (channels, frames, bins). Each frame loses what can be predicted from
    the frames ``delay`` to ``delay + taps - 1`` before it, with errors weighted by the inverse of
    the output's power. The frames should outnumber ``taps * channels`` several times over.

    power_floor: the least power, relative to the bin's mean.
    loading: relative diagonal loading of the normal equations, after the channels are whitened.
    memory_frames: give each stretch of this length its own filter, to which each farther stretch
        counts 1/e less. By default there is one filter.
    out: where to write the result, which may be the spectra themselves.
    """
    (values,) = as_complex(spectra)
    check_spectra(values)
    config = wpe_config(len(values), taps, delay, iterations)
    config.power_floor = check_number("power_floor", power_floor, 1e-12, 1)
    config.loading = check_number("loading", loading, 0, 1e3)
    if memory_frames is not None:
        config.memory_frames = check_count("memory_frames", memory_frames, taps * len(values), 1 << 40)
    result = np.empty(values.shape, values.dtype) if out is None else out
    check_shape("out", result, "channels, frames, bins", values.shape)
    _core.wpe(values, config, result, thread_count(threads))
    check_finite(result[:, -1], "the spectra")
    return result


def wpe_config(channels: int, taps: int, delay: int, iterations: int) -> _core.WpeConfig:
    config = _core.WpeConfig()
    config.taps = check_count("taps", taps, 1, min(MAX_TAPS, MAX_WPE_UNKNOWNS // channels))
    config.delay = check_count("delay", delay, 1, MAX_TAPS)
    config.iterations = check_count("iterations", iterations, 1, 100)
    return config


def cacgmm(
    spectra: ArrayLike,
    prior: ArrayLike,
    iterations: int = 10,
    *,
    free_iterations: int = 0,
    threads: int | None = None,
) -> RealArray:
    """Fit a complex angular central Gaussian mixture in each bin, and return the classes' posteriors.

    spectra: (channels, frames, bins). The result: (classes, frames, bins).
    prior: who is active when, (classes, frames), or masks, (classes, frames, bins). It starts the
        fit, and weighs the posteriors in all but the last ``free_iterations``.

    With z = y / |y|, each iteration takes B = sum_t g z z^H / (z^H B^-1 z), and then posteriors g in
    proportion to prior * mean_t(g) / (det B (z^H B^-1 z)^channels). Ito, Araki and Nakatani 2016.
    """
    (values,) = as_complex(spectra)
    check_spectra(values)
    weights = as_mask("prior", prior, values.real.dtype)
    if weights.ndim not in (2, 3) or weights.shape[1:] != values.shape[1 : weights.ndim]:
        raise ValueError(
            f"prior needs shape (classes, frames[, bins]) with (frames, bins) = {values.shape[1:]}, "
            f"got {weights.shape}"
        )
    classes = check_count("the number of classes", len(weights), 1, MAX_MASKS)
    check_count("iterations", iterations, 1, 1000)
    guided = iterations - check_count("free_iterations", free_iterations, 0, iterations)
    check_finite([weights.max(), np.einsum("tf->", total_power(values, threads))], "the spectra or the prior")
    result = np.empty((classes, *values.shape[1:]), weights.dtype)
    spread = np.broadcast_to(weights.reshape(classes, values.shape[1], -1), result.shape)
    _core.mixture(values, spread, iterations, guided, result, thread_count(threads))
    return result
