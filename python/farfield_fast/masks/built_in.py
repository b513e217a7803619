"""The two built-in networks, which the core runs."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from farfield_fast import _core
from farfield_fast.analysis.echo import NO_ECHO
from farfield_fast.analysis.window import Window
from farfield_fast.basics.arrays import ComplexArray, RealArray, check_finite, thread_count
from farfield_fast.masks.source import Feed, Floats, WindowMasks

MAX_WEIGHTS_BYTES = 32 << 20
_FEWEST_BINS = 241  # of 64 ms frames at 8 kHz, less a little


class BuiltInMasks:
    def __init__(self, weights: bytes, threads: int | None = 1) -> None:
        self.weights, self._threads = weights, threads

    def check_length(self, frames: int, bins: int) -> None:
        pass

    def of_spectra(self, spectra: ComplexArray) -> RealArray:
        if spectra.shape[2] < _FEWEST_BINS:
            raise ValueError(
                f"the network needs frames of 64 ms (513 bins at 16 kHz), got {spectra.shape[2]} bins"
            )
        power = np.vdot(spectra, spectra).real
        check_finite(power, "the spectra")
        if power and not 1e-10 < power < 1e25:  # the network's single precision would not reach
            spectra = spectra / np.sqrt(power)
        return run_network(spectra, self.weights, self._threads)[:2]

    def of_window(self, window: Window) -> WindowMasks:
        levelled, threads = window.levelled, window.options.threads
        outputs, presence = masks_and_presence(levelled.spectra, self.weights, levelled.echo, threads)
        return WindowMasks(outputs[:2], presence)

    def feed(self, channels: int, rate_hz: int, span_samples: int) -> Feed:
        raise TypeError("a stream runs the built-in network in the core")


def run_network(spectra: ComplexArray, weights: bytes, threads: int | None = 1) -> Floats:
    """Return (3, frames, bins): the speech mask, the noise mask and the share of the power that is speech."""
    return masks_and_presence(spectra, weights, threads=threads)[0]


def masks_and_presence(
    spectra: ComplexArray, weights: bytes, echo: Floats = NO_ECHO, threads: int | None = 1
) -> tuple[Floats, Floats]:
    """Also return the probability of speech in each frame."""
    masks, presence = np.empty((3, *spectra.shape[1:]), np.float32), np.empty(spectra.shape[1], np.float32)
    _core.MaskEstimator(weights, len(spectra)).process(
        spectra.astype(np.complex64, copy=False), echo, masks, presence, thread_count(threads)
    )
    return masks, presence


class BeamView(NamedTuple):
    """What the postfilter is shown; ``cpp/masks/api.hpp`` describes it."""

    spectra: ComplexArray
    echo: RealArray
    speech_mask: RealArray
    stray: RealArray
    heard_power: RealArray
    beam: ComplexArray
    looks_ahead: bool = True

    def for_core(self) -> _core.BeamView:
        spectra, beam = (part.astype(np.complex64, copy=False) for part in (self.spectra, self.beam))
        return _core.BeamView(
            spectra, self.echo, self.speech_mask, self.stray, self.heard_power, beam, self.looks_ahead
        )


def postfilter_gains(view: BeamView, weights: bytes, purpose: str, threads: int | None = 1) -> Floats:
    gains, postfilter = (
        np.empty(view.beam.shape, np.float32),
        _core.Postfilter(weights, len(view.spectra), _core.Purpose.__members__[purpose]),
    )
    postfilter.process(view.for_core(), gains, thread_count(threads))
    return gains


def read_weights(path: str | os.PathLike[str] | None, role: str = "masks") -> bytes:
    """Return the checked contents of a weights file, or the built-in one's."""
    if path is None:
        return _built_in_weights(role)
    with Path(path).open("rb") as file:
        contents = file.read(MAX_WEIGHTS_BYTES)
    try:
        _core.read_weights(contents, _core.NetworkRole.__members__[role])
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return contents


@cache
def _built_in_weights(name: str) -> bytes:
    return (Path(__file__).parent.parent / "weights" / f"{name}.ffw").read_bytes()
