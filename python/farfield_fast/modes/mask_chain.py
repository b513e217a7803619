"""The offline chain of the mask-based methods: masks, WPE, covariances, beamformer."""

import numpy as np

from farfield_fast._arrays import ComplexArray, RealArray, as_mask, check_shape
from farfield_fast.beamformers import LOADING, best_reference, gev_weights, mvdr_weights
from farfield_fast.masks import run_network
from farfield_fast.modes.channels import select_channels
from farfield_fast.modes.offline import dereverberate
from farfield_fast.modes.settings import Settings
from farfield_fast.modes.source import Source
from farfield_fast.notes import Notify
from farfield_fast.spatial import apply_weights, spatial_covariance
from farfield_fast.transforms import frame_count, frame_size, istft, stft

_BEAMFORMERS = {"mvdr": mvdr_weights, "gev": gev_weights}
_POSTFILTER_FLOOR = 0.1


class MaskChain:
    def __init__(self, source: Source, settings: Settings, notify: Notify) -> None:
        self._settings, self._notify, self._size = settings, notify, frame_size(source.rate_hz)
        self._given: list[RealArray] = []
        if not isinstance(settings.masks, tuple | list | np.ndarray):
            self._weights = settings.weights()
            return
        if len(settings.masks) != 2:
            raise ValueError(f"masks need to be a (speech, noise) pair, got {len(settings.masks)} arrays")
        shape = frame_count(source.samples, self._size, self._size // 4), self._size // 2 + 1
        for name, mask in zip(("the speech mask", "the noise mask"), settings.masks, strict=True):
            self._given.append(as_mask(name, mask, np.float32))
            check_shape(name, self._given[-1], "frames, bins", shape)

    def __call__(self, audio: RealArray, first_frame: int) -> RealArray:
        settings, threads = self._settings, self._settings.threads
        spectra = stft(audio, self._size, threads=threads)
        channels, reference, _ = select_channels(spectra, settings, self._notify)
        if len(channels) < len(spectra):
            spectra = spectra[channels]
        dry = dereverberate(spectra, threads, self._notify) if settings.dereverb else spectra
        if len(channels) == 1:
            return istft(dry[0], audio.shape[1], threads=threads)
        if self._given:
            given = np.stack([mask[first_frame:][: spectra.shape[1]] for mask in self._given])
            enhanced = self._beamform(dry, given, reference)
        else:
            masks = run_network(dry, self._weights)
            first_output = self._beamform(dry, masks[:2], reference)
            enhanced = self._beamform(dry, _refined(masks, dry, first_output), reference)
            # Two microphones have one null to spend, and leave so much noise that a recogniser gains
            # more from a spectral gain than it loses to that gain's artefacts. With more, it does not.
            if len(channels) == 2 and settings.postfilter:
                enhanced *= _POSTFILTER_FLOOR + (1 - _POSTFILTER_FLOOR) * masks[2]
        return istft(enhanced, audio.shape[1], threads=threads)

    def _beamform(self, spectra: ComplexArray, masks: RealArray, reference: int) -> ComplexArray:
        settings, threads = self._settings, self._settings.threads
        speech, noise = spatial_covariance(spectra, masks, threads=threads)
        if settings.reference == "best":
            reference = best_reference(speech, noise, threads=threads)
        # With hardly more frames than channels, the beam could cancel the very speech that it heard.
        loading = min(max((len(spectra) / spectra.shape[1]) ** 4, LOADING), 10)
        weights = _BEAMFORMERS[settings.method](speech, noise, reference, loading=loading, threads=threads)
        return apply_weights(weights, spectra, threads=threads)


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
    parts = spectra.view(spectra.real.dtype)
    squares = np.einsum("ctf,ctf->tf", parts, parts)
    power: RealArray = squares[:, ::2] + squares[:, 1::2]
    power /= power.mean(axis=0) + 1e-30
    return power
