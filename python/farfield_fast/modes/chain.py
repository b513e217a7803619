"""The steps that all offline methods share."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from farfield_fast._arrays import ComplexArray, RealArray
from farfield_fast.modes.channels import Selection, select_channels
from farfield_fast.modes.offline import UTTERANCE_FRAMES, dereverberate
from farfield_fast.modes.settings import Settings
from farfield_fast.modes.source import Source
from farfield_fast.notes import Notify
from farfield_fast.transforms import frame_size, istft, stft


class Window(NamedTuple):
    audio: RealArray  # all channels
    first_frame: int  # in the recording
    usable: Selection
    spectra: ComplexArray  # of the usable channels; WPE overwrites them unless the chain `keeps_input`
    dry: ComplexArray  # the same after WPE, if that is used


class Chain(ABC):
    keeps_input = False

    def __init__(self, source: Source, settings: Settings, notify: Notify) -> None:
        self.settings, self.notify, self.rate_hz = settings, notify, source.rate_hz

    def __call__(self, audio: RealArray, first_frame: int) -> RealArray:
        if not audio[:, ::64].any() and not audio.any():
            return np.zeros(audio.shape[1], audio.dtype)
        window = self.listen(audio, first_frame)
        beam = window.dry[0] if len(window.dry) == 1 else self.beam(window)
        return istft(beam, audio.shape[1], threads=self.settings.threads)

    def listen(self, audio: RealArray, first_frame: int) -> Window:
        threads = self.settings.threads
        spectra = stft(audio, frame_size(self.rate_hz), threads=threads)
        usable = select_channels(spectra, self.settings, self.notify)
        if len(usable.points_m):  # the microphones stay where they were found
            self.settings = replace(self.settings, geometry=usable.points_m)
        if len(usable.channels) < len(spectra):
            spectra = spectra[usable.channels]
        dry = spectra
        if self.settings.dereverberates:
            follows, out = spectra.shape[1] > UTTERANCE_FRAMES, None if self.keeps_input else spectra
            dry = dereverberate(spectra, threads, self.notify, follows=follows, out=out)
        return Window(audio, first_frame, usable, spectra, dry)

    @abstractmethod
    def beam(self, window: Window) -> ComplexArray:
        """Return (frames, bins) for two channels or more."""
