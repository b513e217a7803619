"""Speech and noise masks from a network."""

import numpy as np
from numpy.typing import ArrayLike

from farfield_fast._arrays import RealArray, as_complex, check_finite, check_spectra
from farfield_fast.networks.built_in import run_network
from farfield_fast.networks.loading import MaskModel, Model, load_masks
from farfield_fast.networks.network import Network

_FEWEST_BINS = 241


def estimate_masks(
    spectra: ArrayLike, weights: Model | MaskModel | None = None, *, threads: int | None = None
) -> tuple[RealArray, RealArray]:
    """Return the speech and the noise mask, each (frames, bins), for `spatial_covariance`.

    spectra: (channels, frames, bins) from `stft` with `frame_size`, which is the default at 16 kHz.
    weights: a file from ``farfield train`` in place of the built-in weights, or your own network,
        which gets the spectra as they are.
    The built-in network's masks depend on each frame and earlier ones alone.
    """
    (values,) = as_complex(spectra)
    check_spectra(values)
    network = load_masks(weights, threads)
    if isinstance(network, np.ndarray):
        raise ValueError("weights need to be a network, not masks")
    if isinstance(network, Network):
        if values.shape[2] != network.contract.bins:
            raise ValueError(f"{network.name} needs {network.contract.bins} bins, got shape {values.shape}")
        speech, noise = network.masks_of(values).astype(values.real.dtype, copy=False)
        return speech, noise
    if values.shape[2] < _FEWEST_BINS:
        raise ValueError(
            f"the network needs frames of 64 ms (513 bins at 16 kHz), got {values.shape[2]} bins"
        )
    power = np.vdot(values, values).real
    check_finite(power, "the spectra")
    if power and not 1e-10 < power < 1e25:  # the network's single precision would not reach
        values = values / np.sqrt(power)
    speech, noise, _ = run_network(values, network).astype(values.real.dtype, copy=False)
    return speech, noise
