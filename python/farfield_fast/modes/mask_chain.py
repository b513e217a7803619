"""The offline chain of the mask-based methods: WPE, masks, covariances, beamformer."""

import numpy as np

from farfield_fast._arrays import ComplexArray, RealArray, check_shape
from farfield_fast.blocking.pair import Pair
from farfield_fast.modes.beamformer import Beamformer
from farfield_fast.modes.chain import Chain, Window
from farfield_fast.modes.levelling import levelling_gains
from farfield_fast.modes.offline import stretches_of
from farfield_fast.modes.pair_chain import blocked
from farfield_fast.modes.settings import Settings
from farfield_fast.modes.source import Source
from farfield_fast.networks.built_in import postfiltered, run_network
from farfield_fast.networks.grid import Grid
from farfield_fast.networks.loading import MaskSource
from farfield_fast.networks.network import Network
from farfield_fast.notes import Notify
from farfield_fast.transforms import frame_count, frame_size, stft

_BLOCKER_FRAMES = 256


class MaskChain(Chain):
    def __init__(self, source: Source, settings: Settings, notify: Notify) -> None:
        super().__init__(source, settings, notify)
        self._masks, self._postfilter = mask_source_for(source, settings), settings.postfilter_weights()
        self.keeps_input = isinstance(self._masks, Network)

    def beam(self, window: Window) -> ComplexArray:
        return self.masks_and_beam(window)[1]

    def masks_and_beam(self, window: Window) -> tuple[RealArray, ComplexArray]:
        """The masks are (2, frames, bins), and from the built-in network the share too."""
        gains = levelling_gains(window.dry)
        if (gains == 1).all():
            return (masks := self._masks_of(window)), self._beam_from(window, masks)
        window = window._replace(
            dry=np.multiply(window.dry, gains, out=None if self.keeps_input else window.dry)
        )
        return (masks := self._masks_of(window)), self._beam_from(window, masks) / gains

    def _masks_of(self, window: Window) -> RealArray:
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

    def _beam_from(self, window: Window, masks: RealArray) -> ComplexArray:
        beamformer = Beamformer(self.settings, window.usable.reference)
        if len(masks) == 2:
            return beamformer.in_one_pass(window.dry, masks)
        beam = beamformer.in_two_passes(window.dry, masks)
        # Two microphones have one null to spend, and leave so much noise that a recogniser gains
        # more from spectral gains than it loses to their artefacts. With more, it does not.
        if len(window.dry) != 2 or not self._postfilter:
            return beam
        beam = with_blocker(beam, window.dry, masks, beamformer.reference, self.rate_hz)
        return postfiltered(beam, window.dry, masks[2], self._postfilter)


def with_blocker(
    beam: ComplexArray, spectra: ComplexArray, masks: RealArray, reference: int, rate_hz: int
) -> ComplexArray:
    """Return the mean of a pair's beam, which is overwritten, and of its blocking-wiener output."""
    size, frames, ordered = frame_size(rate_hz), len(beam), spectra[::-1] if reference else spectra
    # A blocker suits one talker in one place.
    for own in stretches_of(frames, _BLOCKER_FRAMES):
        first, end = max(own.start - 4, 0), min(own.stop + 4, frames)
        output = blocked(
            ordered[:, first:end], masks[:, first:end], (end - first - 3) * size // 4, rate_hz, Pair()
        )
        beam[own] += stft(output, size, threads=1)[own.start - first : own.stop - first]
    return beam / 2


def mask_source_for(source: Source, settings: Settings) -> MaskSource:
    masks, size = settings.mask_source(), frame_size(source.rate_hz)
    if isinstance(masks, np.ndarray):
        shape = frame_count(source.samples, size, size // 4), size // 2 + 1
        check_shape("each mask", masks[0], "frames, bins", shape)
    return masks
