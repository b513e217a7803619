"""Weighted delay-and-sum in the manner of BeamformIt (Anguera, Wooters and Hernando 2007)."""

import numpy as np

from farfield_fast import _core
from farfield_fast._arrays import ComplexArray, RealArray
from farfield_fast.baselines.delays import BINS, LAGS_PER_FRAME, correlations, refined, steadiest_path
from farfield_fast.spatial import spatial_covariance

_STRETCH_FRAMES, _WEIGHT_MEMORY = 16, 0.95


def delay_and_sum(spectra: ComplexArray, reference: int) -> ComplexArray:
    """Return (frames, bins), with the timing and the level of the reference."""
    channels, frames, bins = spectra.shape
    anchor, gains = _survey(spectra)
    # Frames overlap so much that every other one says as much as all.
    heard = spectra[:, ::2, :BINS]
    cross = np.empty((channels, -(-frames // _STRETCH_FRAMES), heard.shape[2]), spectra.dtype)
    _core.cross_spectra(heard, anchor, _STRETCH_FRAMES // 2, cross)
    # Each stretch is judged with the next, which makes windows of half a second.
    cross[:, :-1] += cross[:, 1:]
    scores = correlations(cross * np.sign(gains)[:, None, None])
    # Pauses are quiet, and must not draw the beam to the noise.
    loudness = np.sqrt(cross[anchor, :, 16:256].real).sum(axis=1)
    path = steadiest_path(scores * (loudness / (loudness.mean() + 1e-30))[:, None] ** 2)
    lags, heights = refined(scores, path)
    heights[anchor] = np.delete(heights, anchor, axis=0).max(axis=0)

    weights = _followed(np.maximum(heights, 0.01)) * (gains / gains[reference])[:, None]
    turns = (lags[reference] - lags).T[..., None] * (
        2 * np.pi / LAGS_PER_FRAME * np.arange(bins, dtype=np.float32)
    )
    beams = np.empty(turns.shape, spectra.dtype)
    beams.real, beams.imag = (part(turns) * weights.T[..., None] for part in (np.cos, np.sin))
    output = np.empty((frames, bins), spectra.dtype)
    for stretch, beam in enumerate(beams):
        middle = (stretch + 1) * _STRETCH_FRAMES
        own = slice(middle - _STRETCH_FRAMES // 2 if stretch else 0, middle + _STRETCH_FRAMES // 2)
        _core.apply_weights(beam.T, spectra[:, own], output[own], 1)
    return output


def _survey(spectra: ComplexArray) -> tuple[int, RealArray]:
    """Return the channel that correlates best with the rest, and gains that make the channels alike."""
    covariance = spatial_covariance(spectra[:, ::4, :256], threads=1).transpose(1, 2, 0)
    scores = correlations(covariance)
    anchor = int(abs(scores).max(axis=2).sum(axis=1).argmax())
    inverted = -scores[:, anchor].min(axis=1) > 1.3 * scores[:, anchor].max(axis=1)
    levels = np.sqrt(np.einsum("ccf->cf", covariance).real[:, 8:]).mean(axis=1) + 1e-30
    return anchor, np.where(inverted, -levels[anchor], levels[anchor]) / levels


def _followed(heights: RealArray) -> RealArray:
    """Return (channels, stretches) weights that sum to one, and follow the correlation slowly."""
    steps = np.arange(heights.shape[1])
    smooth = heights @ (_WEIGHT_MEMORY ** abs(steps - steps[:, None])).astype(np.float32)
    return np.asarray(smooth / smooth.sum(axis=0))
