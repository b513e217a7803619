"""The offline chain of the mask-based methods: WPE, masks, covariances, beamformer, postfilter."""

import numpy as np

from farfield_fast._arrays import ComplexArray, RealArray, check_shape
from farfield_fast.beamformers import LOADING, best_reference, gev_weights, mvdr_weights
from farfield_fast.modes.chain import Chain, Window
from farfield_fast.modes.settings import Settings
from farfield_fast.modes.source import Source
from farfield_fast.networks.built_in import postfiltered, run_network
from farfield_fast.networks.grid import Grid
from farfield_fast.networks.loading import MaskSource
from farfield_fast.networks.network import Network
from farfield_fast.notes import Notify
from farfield_fast.spatial import apply_weights, spatial_covariance
from farfield_fast.transforms import frame_count, frame_size, stft

_BEAMFORMERS = {"mvdr": mvdr_weights, "gev": gev_weights}


class MaskChain(Chain):
    def __init__(self, source: Source, settings: Settings, notify: Notify) -> None:
        super().__init__(source, settings, notify)
        self._masks, self._postfilter = mask_source_for(source, settings), settings.postfilter_weights()

    def beam(self, window: Window) -> ComplexArray:
        return self.beam_from(window, self.masks(window))

    def masks(self, window: Window) -> RealArray:
        """Return speech and noise masks, (2, frames, bins), and from the built-in network the share too."""
        if isinstance(self._masks, bytes):
            return run_network(window.dry, self._masks)
        frames = window.spectra.shape[1]
        if not isinstance(self._masks, Network):
            return self._masks[:, window.first_frame :][:, :frames]
        # An outside network hears the input, as it most likely did in training.
        grid, spectra = Grid(self._masks.contract, self.rate_hz), window.spectra
        if not grid.is_shared:
            spectra = stft(
                window.audio[window.usable.channels], grid.size, grid.hop, threads=self.settings.threads
            )
        return grid.for_beamformer(
            self._masks.masks_of(grid.for_network(spectra)), grid.nearest_frames(0, frames)
        )

    def beam_from(self, window: Window, masks: RealArray) -> ComplexArray:
        beamformer = Beamformer(self.settings, window.usable.reference)
        if len(masks) == 2:
            return beamformer.in_one_pass(window.dry, masks)
        beam = beamformer.in_two_passes(window.dry, masks)
        return postfiltered(beam, window.dry, masks[2], self._postfilter) if self._postfilter else beam


def mask_source_for(source: Source, settings: Settings) -> MaskSource:
    masks, size = settings.mask_source(), frame_size(source.rate_hz)
    if isinstance(masks, np.ndarray):
        shape = frame_count(source.samples, size, size // 4), size // 2 + 1
        check_shape("each mask", masks[0], "frames, bins", shape)
    return masks


class Beamformer:
    def __init__(self, settings: Settings, reference: int) -> None:
        self._settings, self._reference = settings, reference

    def in_one_pass(self, spectra: ComplexArray, masks: RealArray) -> ComplexArray:
        settings, threads, reference = self._settings, self._settings.threads, self._reference
        speech, noise = spatial_covariance(spectra, masks, threads=threads)
        if settings.reference == "best":
            reference = best_reference(speech, noise, threads=threads)
        # With hardly more frames than channels, the beam could cancel the very speech that it heard.
        loading = min(max((len(spectra) / spectra.shape[1]) ** 4, LOADING), 10)
        weights = _BEAMFORMERS[settings.method](speech, noise, reference, loading=loading, threads=threads)
        return apply_weights(weights, spectra, threads=threads)

    def in_two_passes(self, spectra: ComplexArray, masks: RealArray) -> ComplexArray:
        first_output = self.in_one_pass(spectra, masks[:2])
        return self.in_one_pass(spectra, _refined(masks, spectra, first_output))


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
