"""The offline chain of the mask-based methods: WPE, masks, covariances, beamformer, postfilter."""

import numpy as np

from farfield_fast._arrays import ComplexArray, RealArray, check_shape
from farfield_fast.modes.beamformer import Beamformer
from farfield_fast.modes.chain import Chain, Window
from farfield_fast.modes.settings import Settings
from farfield_fast.modes.source import Source
from farfield_fast.networks.built_in import postfiltered, run_network
from farfield_fast.networks.grid import Grid
from farfield_fast.networks.loading import MaskSource
from farfield_fast.networks.network import Network
from farfield_fast.notes import Notify
from farfield_fast.transforms import frame_count, frame_size, stft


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
