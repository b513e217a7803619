"""The two built-in networks, which the core runs."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farfield_fast import _core
from farfield_fast._arrays import ComplexArray

MAX_WEIGHTS_BYTES = 2 << 20
FEATURES, BANDS = 7, 96


def run_network(spectra: ComplexArray, weights: bytes) -> NDArray[np.float32]:
    """Return (3, frames, bins): the speech mask, the noise mask and the talker's share of the power."""
    masks = np.empty((3, *spectra.shape[1:]), np.float32)
    _core.MaskEstimator(weights, len(spectra)).process(spectra.astype(np.complex64, copy=False), masks)
    return masks


def postfiltered(
    beam: ComplexArray, spectra: ComplexArray, share: NDArray[np.float32], weights: bytes
) -> ComplexArray:
    """Return the (frames, bins) beam, which may be overwritten, times the postfilter's gains."""
    single = beam.astype(np.complex64, copy=False)
    _core.postfilter(weights, spectra.astype(np.complex64, copy=False), share, single)
    return single.astype(beam.dtype, copy=False)


def read_weights(path: str | os.PathLike[str] | None, built_in: str = "masks") -> bytes:
    """Return the checked contents of a weights file, or the built-in one's."""
    if path is None:
        return _built_in_weights(built_in)
    with Path(path).open("rb") as file:
        contents = file.read(MAX_WEIGHTS_BYTES)
    try:
        _core.MaskEstimator(contents, 1)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return contents


@cache
def _built_in_weights(name: str) -> bytes:
    return (Path(__file__).parent.parent / "weights" / f"{name}.ffw").read_bytes()
