"""The talker's direction, for an array of known geometry."""

import numpy as np
from numpy.typing import ArrayLike

from farfield_fast import _core
from farfield_fast._arrays import ComplexArray, as_channels, checked_rate
from farfield_fast.geometry import Geometry, Points, place
from farfield_fast.health import condition, faults_in, finite
from farfield_fast.networks.built_in import read_weights, run_network
from farfield_fast.notes import warn
from farfield_fast.spatial import spatial_covariance
from farfield_fast.transforms import frame_size, stft

_BINS = np.arange(20, 240, 2)  # 300 Hz to 3.7 kHz


def talker_direction(audio: ArrayLike, sample_rate: float, geometry: Geometry) -> float:
    """Return the azimuth in degrees, from the geometry's x axis towards its y axis.

    This is SRP-PHAT over what the mask network takes for speech. A line of microphones cannot
    tell a direction from its mirror image.
    """
    rate_hz = checked_rate(sample_rate)
    spectra = stft(condition(finite(as_channels(audio), warn))[0], frame_size(rate_hz))
    faults = faults_in(spectra)
    usable = [channel for channel in range(len(spectra)) if channel not in faults]
    points = place(geometry, len(spectra), usable)
    usable = [channel for channel in usable if not np.isnan(points[channel, 0])]
    if len(usable) < 2:
        raise ValueError(f"a direction needs two usable microphones, got {len(usable)}")
    share = run_network(spectra[usable], read_weights(None))[2]
    return direction_in(spectra[usable], share, points[usable], rate_hz)


def direction_in(spectra: ComplexArray, share: ArrayLike, points_m: Points, rate_hz: int) -> float:
    low = spectra[..., _BINS]
    covariance = spatial_covariance(
        low / (abs(low) + 1e-30), np.asarray(share)[:, _BINS] ** 2, normalize=False
    )
    azimuths = np.radians(np.arange(360))
    nearer_s = points_m[:, :2] @ np.stack([np.cos(azimuths), np.sin(azimuths)]) / _core.SOUND_M_PER_S
    steering = np.exp(2j * np.pi * (_BINS * rate_hz / frame_size(rate_hz))[:, None, None] * nearer_s)
    return float(np.argmax((steering.conj() * (covariance @ steering)).real.sum(axis=(0, 1))))
