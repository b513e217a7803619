"""From a window's spectra and masks to one channel."""

import itertools

import numpy as np

from farfield_fast._arrays import ComplexArray, RealArray
from farfield_fast.beamformers import LOADING, best_reference, gev_weights, mvdr_weights
from farfield_fast.modes.offline import stretches_of
from farfield_fast.modes.settings import Settings
from farfield_fast.spatial import apply_weights, spatial_covariance, total_power

_BEAMFORMERS = {"mvdr": mvdr_weights, "gev": gev_weights}
_STRETCH_FRAMES = 64
_KEPT_PER_STRETCH = 0.55


class Beamformer:
    def __init__(self, settings: Settings, reference: int) -> None:
        self._settings, self.reference = settings, reference
        self._chooses_reference = settings.reference == "best"

    def in_one_pass(self, spectra: ComplexArray, masks: RealArray) -> ComplexArray:
        settings, threads = self._settings, self._settings.threads
        channels, frames, _ = spectra.shape
        stretches = stretches_of(frames, max(_STRETCH_FRAMES, 4 * channels))
        sums = np.stack(
            [
                spatial_covariance(spectra[:, own], masks[:, own], normalize=False, threads=threads)
                for own in stretches
            ],
            axis=1,
        )
        if self._chooses_reference:
            self.reference = best_reference(*sums.sum(axis=1), threads=threads)
            self._chooses_reference = False
        # With hardly more frames than channels, the beam could cancel the very speech that it heard.
        loading = min(max((channels / frames) ** 4, LOADING), 10)
        outputs = []
        for own, speech, noise in zip(stretches, *map(_faded, sums), strict=True):
            weights = _BEAMFORMERS[settings.method](
                speech, noise, self.reference, loading=loading, threads=threads
            )
            outputs.append(apply_weights(weights, spectra[:, own], threads=threads))
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)

    def in_two_passes(self, spectra: ComplexArray, masks: RealArray) -> ComplexArray:
        first_output = self.in_one_pass(spectra, masks[:2])
        return self.in_one_pass(spectra, _refined(masks, spectra, first_output))


def _faded(sums: ComplexArray) -> ComplexArray:
    """Add to each stretch's sum, in place, those of the others, which fade with their distance."""
    kept = _KEPT_PER_STRETCH
    for earlier, later in itertools.pairwise(sums):
        later += kept * earlier
    sums[:-1] *= 1 - kept**2
    for later, earlier in itertools.pairwise(sums[::-1]):
        earlier += kept * later
    return sums


def _refined(masks: RealArray, spectra: ComplexArray, first_output: ComplexArray) -> RealArray:
    """Weigh the speech mask by the input's inverse power, and the noise mask by a first output's.

    Speech that the network takes for noise is loud in that output, so it no longer fills the noise
    covariance and gets cancelled. Nor do a few loud moments stand for the talker's whole walk.
    """
    refined = np.empty_like(masks[:2])
    np.divide(masks[0], _relative_power(spectra) + 1, out=refined[0])
    np.divide(masks[1] + 0.1, _relative_power(first_output[None]) + 0.03, out=refined[1])
    return refined


def _relative_power(spectra: ComplexArray) -> RealArray:
    """Return the power over channels, (frames, bins), with a mean of one in each bin."""
    power = total_power(spectra)
    power *= 1 / (power.mean(axis=0) + 1e-30)
    return power
