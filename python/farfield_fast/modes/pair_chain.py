"""The offline chain of ``method="blocking-wiener"``."""

from typing import cast

import numpy as np

from farfield_fast import _core
from farfield_fast._arrays import ComplexArray, RealArray
from farfield_fast.blocking.blocker import fit
from farfield_fast.blocking.pair import Pair, describe_pair
from farfield_fast.modes.channels import Selection, select_channels
from farfield_fast.modes.offline import dereverberate
from farfield_fast.modes.settings import Settings
from farfield_fast.modes.source import Source
from farfield_fast.networks.built_in import run_network
from farfield_fast.notes import Notify
from farfield_fast.transforms import frame_size, istft, stft


class PairChain:
    def __init__(self, source: Source, settings: Settings, notify: Notify) -> None:
        self._settings, self._notify, self._rate_hz = settings, notify, source.rate_hz
        self._pair, self._weights = settings.pair or Pair(), cast(bytes, settings.mask_source())
        self._named = self._pair.named_channels(source.channels, source.rate_hz)

    def __call__(self, audio: RealArray, first_frame: int) -> RealArray:
        settings, pair = self._settings, self._pair
        spectra = stft(audio, frame_size(self._rate_hz), threads=settings.threads)
        channels = choose_pair(spectra, select_channels(spectra, settings, self._notify), self._named)
        if len(audio) > 2 == len(channels) and not self._named:
            self._notify(describe_pair(*channels))
        dry = spectra[channels]
        if settings.dereverberates:
            dereverberate(dry, settings.threads, self._notify, out=dry)
        if len(dry) == 1:
            return istft(dry[0], audio.shape[1], threads=settings.threads)
        return blocked(dry, run_network(dry, self._weights), audio.shape[1], self._rate_hz, pair)


def blocked(spectra: ComplexArray, masks: RealArray, samples: int, rate_hz: int, pair: Pair) -> RealArray:
    """Return the Wiener filter's output, for two channels and the built-in network's masks."""
    audio, scene = istft(spectra, samples, threads=1), _core.PairScene(spectra.shape[2], 1.0)
    scene.observe(spectra.astype(np.complex64, copy=False), masks)
    blocker = pair.blocker or fit([audio], rate_hz, scene, pair.known_tdoa_s(), pair.spacing_m)
    output: RealArray = blocker.filter(audio, scene, pair.spacing_m, pair.wiener, outputs=1)[0]
    return output


def choose_pair(spectra: ComplexArray, usable: Selection, named: tuple[int, int] | None) -> list[int]:
    """Return two channels, or one if no pair is usable."""
    reference = usable.channels[usable.reference]
    if named:
        return [channel for channel in named if channel in usable.channels] or [reference]
    others = [channel for channel in usable.channels if channel != reference]
    if not others:
        return [reference]
    # A blocker hears the noise best through the microphone that is least like the reference.
    low = spectra[:, :, 16:96]
    cross = abs((low[others] * low[reference].conj()).sum(axis=1))
    power = (abs(low) ** 2).sum(axis=1)
    coherence = cross / (np.sqrt(power[others]) * np.sqrt(power[reference]) + 1e-30)
    return [reference, others[np.argmin(coherence.mean(axis=1))]]
