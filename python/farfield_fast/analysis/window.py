"""The one analysis of a stretch of audio. cpp/stream/hop_analysis.hpp is its counterpart for hops."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from farfield_fast import _core
from farfield_fast.analysis.conditioning import at_level, condition
from farfield_fast.analysis.dereverberation import dereverberate
from farfield_fast.analysis.dropouts import fill_dropouts, frames_with_dropouts
from farfield_fast.analysis.echo import Echo, cancel_echo
from farfield_fast.analysis.levelling import levelling_gains
from farfield_fast.analysis.options import Analysis
from farfield_fast.analysis.roles import playback_among, settle_roles
from farfield_fast.basics.arrays import ComplexArray, RealArray
from farfield_fast.basics.notes import Notify
from farfield_fast.kernels.spatial import total_power
from farfield_fast.kernels.transforms import frame_size, istft, lowest_bins


class Levelled(NamedTuple):
    spectra: ComplexArray
    gains: RealArray  # (frames, 1), by which the output must be divided
    echo: NDArray[np.float32]  # the trace of `Echo`, at this level
    power: RealArray  # (frames, bins), of all microphones together


class Window:
    """Spectra are (microphones, frames, bins), and come in three stages: `heard`, `dry` and `levelled`.

    They can be most of the memory, so each stage is made on first use, over the one before it. Asking
    for an earlier stage afterwards makes that anew.
    """

    def __init__(
        self, audio: RealArray, rate_hz: int, options: Analysis, notify: Notify, first_frame: int = 0
    ) -> None:
        """``audio`` is (channels, samples), and starts at ``first_frame`` of its recording."""
        self.rate_hz, self.options, self.notify, self.first_frame = rate_hz, options, notify, first_frame
        self.channels, self.samples = audio.shape
        playback = playback_among(self.channels, options)
        self._numbers, self._playback = (
            [c for c in range(self.channels) if c not in playback],
            audio[playback],
        )
        self._audio, self._gain = condition(audio[self._numbers] if playback else audio, notify)
        spectra = self._spectra_of(self._audio)
        _, self.frames, self.bins = spectra.shape
        self.roles, self.echo = settle_roles(spectra, self._numbers, playback, options), Echo()
        self._is_altered = False
        self._untouched: ComplexArray | None = _rows(spectra, self._places())

    @property
    def reference(self) -> int:
        """Its place among the microphones."""
        return self.roles.microphones.index(self.roles.reference)

    @property
    def keeps_reference(self) -> bool:
        """Whether the user asked for it, so that no talker may get another."""
        return self.options.reference == self.roles.reference

    def keep_reference(self, place: int) -> None:
        """Go on with the microphone in this place, for every talker whom it hears."""
        self.roles = self.roles._replace(reference=self.roles.microphones[place])
        self.options = replace(self.options, reference=self.roles.reference, reference_yields=True)

    def keep_only(self, microphones: list[int]) -> None:
        """Go on with these, in this order. The first is the reference, unless that is among them."""
        self.heard = _rows(self.heard, [self.roles.microphones.index(c) for c in microphones])
        reference = self.roles.reference if self.roles.reference in microphones else microphones[0]
        self.roles = self.roles._replace(microphones=microphones, reference=reference)

    @cached_property
    def heard(self) -> ComplexArray:
        """After the stages that come before WPE."""
        spectra, self._untouched = self._untouched, None
        spectra = self._spectra_of(self._audio[self._places()]) if spectra is None else spectra
        for stage in self._EARLY_STAGES:
            self._is_altered |= stage(self, spectra)
        return spectra

    def heard_power(self) -> NDArray[np.float32]:
        """Of `heard`, (frames, bins): at a reference that was asked for, or else on average."""
        spectra = self.heard[self.reference, None] if self.keeps_reference else self.heard
        power = total_power(spectra, self.options.threads).astype(np.float32, copy=False)
        power *= 1 / len(spectra)
        return power

    @cached_property
    def dry(self) -> ComplexArray:
        """After WPE, if that is used."""
        spectra = self.heard
        del self.heard
        if self.options.dereverb:
            dereverberate(spectra, self.options, self.notify)
        return spectra

    @cached_property
    def levelled(self) -> Levelled:
        """With loud parts turned down, so that they do not rule the quiet ones."""
        spectra, echo = self.dry, self.echo.trace
        del self.dry
        power = total_power(spectra, self.options.threads)
        if ((gains := levelling_gains(power)) != 1).any():
            spectra *= gains
            power *= gains**2
            echo = echo * np.stack([gains**2, np.ones_like(gains)], dtype=np.float32) if echo.size else echo
        return Levelled(spectra, gains, echo, power)

    def heard_audio(self) -> RealArray:
        """`heard`, for whoever has a transform of their own."""
        spectra = self.heard
        if self._is_altered:
            return self.synthesised(spectra, self.samples)
        return self._audio[self._places()]

    def to_audio(self, spectrum: ComplexArray) -> RealArray:
        """Return (frames, bins) as samples at the input's level."""
        return self.at_level(self.synthesised(spectrum, self.samples))

    def synthesised(self, spectra: ComplexArray, samples: int | None = None) -> RealArray:
        """Invert the transform, with zeros for the bins that were left out."""
        missing = frame_size(self.rate_hz) // 2 + 1 - self.bins
        whole = np.pad(spectra, [(0, 0)] * (spectra.ndim - 1) + [(0, missing)]) if missing else spectra
        return istft(whole, samples, threads=self.options.threads)

    def at_level(self, audio: RealArray) -> RealArray:
        return at_level(audio, self._gain)

    def _fill_dropouts(self, spectra: ComplexArray) -> bool:
        lost = (
            frames_with_dropouts(self._audio, self.rate_hz, self.frames)
            if self.options.check_channels
            else None
        )
        rows = [] if lost is None else fill_dropouts(spectra, lost[self._places()], self.options.threads)
        for row in rows:
            channel = self.roles.microphones[row]
            self.notify(f"channel {channel} has dropouts, which were filled from the other channels")
        return bool(rows)

    def _cancel_echo(self, spectra: ComplexArray) -> bool:
        if self.roles.playback:
            self.echo = cancel_echo(spectra, self._playback, self.rate_hz, self.notify)
        return bool(self.roles.playback)

    # All that comes between the choice of microphones and WPE. Each works in place, and returns
    # whether it changed anything.
    _EARLY_STAGES = _fill_dropouts, _cancel_echo

    def _spectra_of(self, audio: RealArray) -> ComplexArray:
        return lowest_bins(
            audio,
            frame_size(self.rate_hz),
            _core.bins_below(self.options.top_hz, self.rate_hz),
            self.options.threads,
        )

    def _places(self) -> list[int]:
        return [self._numbers.index(channel) for channel in self.roles.microphones]


def _rows(spectra: ComplexArray, rows: list[int]) -> ComplexArray:
    """In place where the order allows it."""
    if rows != sorted(rows):
        return np.asarray(spectra[rows])
    for place, row in enumerate(rows):
        if place != row:
            spectra[place] = spectra[row]
    return spectra[: len(rows)]
