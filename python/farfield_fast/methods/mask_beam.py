"""The mask-based methods of Boeddeker et al. 2018."""

from typing import NamedTuple

import numpy as np

from farfield_fast import _core
from farfield_fast.analysis.window import Window
from farfield_fast.basics.arrays import ComplexArray
from farfield_fast.kernels.beamformers import best_reference
from farfield_fast.kernels.spatial import spatial_covariance, total_power
from farfield_fast.masks.built_in import BeamView, postfilter_gains
from farfield_fast.masks.source import Floats, WindowMasks
from farfield_fast.methods.beamformer import (
    Plan,
    Solve,
    beam_along,
    plan_by_talker,
    plan_by_time,
    second_pass_masks,
)
from farfield_fast.methods.choices import Choices, Enhanced
from farfield_fast.methods.safety import with_safety_net


class Beam(NamedTuple):
    spectrum: ComplexArray  # (frames, bins)
    reference: int  # the place of the microphone whose view is kept, unless a talker has their own
    masks: WindowMasks
    plan: Plan | None = None  # if it goes by talker


def mask_beam(solve: Solve, window: Window, choices: Choices) -> Enhanced:
    beam = beam_of(solve, window, choices)
    return Enhanced(window.to_audio(beam.spectrum), window.roles.microphones[beam.reference])


def beam_of(solve: Solve, window: Window, choices: Choices) -> Beam:
    if not choices.masks.weights:
        return _plain_beam(solve, window, choices)
    view, beam, heard_power = talkers_beam(solve, window, choices)
    spectrum = beam.spectrum
    if choices.postfilter:
        gains = postfilter_gains(view, choices.postfilter, choices.purpose, window.options.threads)
        # Without a plan, the beam is the window's own microphone.
        spectrum = np.multiply(spectrum, gains, out=spectrum if beam.plan else None)
    if beam.plan:
        spectrum *= _level_gain(beam.plan, view, spectrum)
    return beam._replace(
        spectrum=with_safety_net(_unlevelled(spectrum, window), heard_power, window, choices.purpose)
    )


def talkers_beam(solve: Solve, window: Window, choices: Choices) -> tuple[BeamView, Beam, Floats]:
    """The built-in masks' way up to the postfilter: what that is shown, the beam, which is still
    levelled, and `Window.heard_power`."""
    heard_power = window.heard_power()  # before WPE overwrites it
    masks, threads = choices.masks.of_window(window), window.options.threads
    spectra, gains, echo, power = window.levelled
    reference = _reference(window, masks, choices)
    if choices.finds_best_reference:
        window.keep_reference(reference)
        heard_power = window.heard_power()
    if len(spectra) == 1:
        plan, spectrum, stray = None, spectra[0], np.ones(spectra.shape[1:], np.float32)
    else:
        is_fixed = window.keeps_reference and not window.options.reference_yields
        plan, stray = plan_by_talker(spectra, masks, reference, is_fixed, threads)
        pair = masks.pair
        if len(spectra) == 2:
            _core.sharpen(stray, pair := pair.copy())
        first_power = total_power(beam_along(plan, spectra, pair, solve, threads)[None], threads)
        pair = second_pass_masks(pair, power, first_power)
        spectrum = beam_along(plan, spectra, pair, solve, threads)
    levelled_power = (
        heard_power if (gains == 1).all() else np.multiply(heard_power, gains**2, dtype=np.float32)
    )
    view = BeamView(spectra, echo, masks.pair[0], stray, levelled_power, spectrum)
    return view, Beam(spectrum, reference, masks, plan), heard_power


def _plain_beam(solve: Solve, window: Window, choices: Choices) -> Beam:
    """Masks from outside are used as they are, once."""
    masks = choices.masks.of_window(window)
    spectra, reference = window.levelled.spectra, _reference(window, masks, choices)
    spectrum = spectra[0]
    if len(spectra) > 1:
        spectrum = beam_along(
            plan_by_time(spectra, reference), spectra, masks.pair, solve, window.options.threads
        )
    return Beam(_unlevelled(spectrum, window), reference, masks)


def _reference(window: Window, masks: WindowMasks, choices: Choices) -> int:
    if not choices.finds_best_reference:
        return window.reference
    threads = window.options.threads
    speech, noise = spatial_covariance(window.levelled.spectra, masks.pair, normalize=False, threads=threads)
    return best_reference(speech, noise, threads=threads)


def _level_gain(plan: Plan, view: BeamView, output: ComplexArray) -> float:
    references = np.repeat(plan.references, [piece.stop - piece.start for piece in plan.pieces]).tolist()
    spectra, output = (part.astype(np.complex64, copy=False) for part in (view.spectra, output))
    return _core.level_gain(spectra, references, output, view.speech_mask)


def _unlevelled(spectrum: ComplexArray, window: Window) -> ComplexArray:
    gains = window.levelled.gains
    return spectrum if (gains == 1).all() else spectrum / gains
