"""Speech and noise masks from the built-in network."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from farfield_fast import _core
from farfield_fast._arrays import ComplexArray, RealArray, as_complex, check_finite, check_spectra

WeightsPath = str | os.PathLike[str]

MAX_WEIGHTS_BYTES = 2 << 20
_FEWEST_BINS = 241


def estimate_masks(spectra: ArrayLike, weights: WeightsPath | None = None) -> tuple[RealArray, RealArray]:
    """Return the speech and the noise mask, each (frames, bins), for `spatial_covariance`.

    spectra: (channels, frames, bins) from `stft` with `frame_size`, which is the default at 16 kHz.
    weights: a file from ``farfield train``, in place of the built-in weights.
    Each frame's masks depend on that frame and earlier ones alone.
    """
    (values,) = as_complex(spectra)
    check_spectra(values)
    if values.shape[2] < _FEWEST_BINS:
        raise ValueError(
            f"the network needs frames of 64 ms (513 bins at 16 kHz), got {values.shape[2]} bins"
        )
    power = np.vdot(values, values).real
    check_finite(power, "the spectra")
    if power and not 1e-10 < power < 1e25:  # the network's single precision would not reach
        values = values / np.sqrt(power)
    speech, noise, _ = run_network(values, read_weights(weights)).astype(values.real.dtype, copy=False)
    return speech, noise


def run_network(spectra: ComplexArray, weights: bytes) -> NDArray[np.float32]:
    """Return (3, frames, bins): the speech mask, the noise mask and the talker's share of the power."""
    masks = np.empty((3, *spectra.shape[1:]), np.float32)
    _core.MaskEstimator(weights, len(spectra)).process(spectra.astype(np.complex64, copy=False), masks)
    return masks


def read_weights(path: WeightsPath | None) -> bytes:
    """Return the checked contents of a weights file, or the built-in one's."""
    if path is None:
        return _builtin_weights()
    with Path(path).open("rb") as file:
        contents = file.read(MAX_WEIGHTS_BYTES)
    try:
        _core.MaskEstimator(contents, 1)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return contents


@cache
def _builtin_weights() -> bytes:
    return (Path(__file__).parent / "weights" / "masks.ffw").read_bytes()
