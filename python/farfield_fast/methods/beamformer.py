"""From a window's spectra and masks to one channel, with a beam for each piece of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from farfield_fast import _core
from farfield_fast.analysis.dereverberation import UTTERANCE_FRAMES, stretches_of
from farfield_fast.basics.arrays import ComplexArray, RealArray, thread_count
from farfield_fast.kernels.beamformers import LOADING
from farfield_fast.kernels.spatial import spatial_covariance
from farfield_fast.masks.source import Floats, WindowMasks

Solve = Callable[..., ComplexArray]  # with the arguments of `mvdr_weights`
_PIECE_FRAMES = 64  # a second
# In more than an utterance, what a piece counts for in the next one's covariances.
_NOISE_KEPT, _TALKER_KEPT = 0.55, 0.8
# Pieces less alike than the first are different talkers, and from the second on they are one who keeps still.
_LIKENESS_RANGE = 0.5, 0.85


class Plan(NamedTuple):
    pieces: list[slice]
    references: list[int]  # places among the microphones
    shares: Floats  # (speech and noise, pieces, pieces): what each piece's covariances take from each


def plan_by_time(spectra: ComplexArray, reference: int) -> Plan:
    channels, frames, _ = spectra.shape
    pieces = stretches_of(frames, _piece_frames(channels))
    return Plan(pieces, [reference] * len(pieces), np.stack([_fading(pieces, _NOISE_KEPT)] * 2))


def follow_talkers(
    spectra: ComplexArray,
    speech_mask: RealArray,
    presence: Floats,
    piece_frames: int,
    threads: int | None,
    reference: int = 0,
    keeps_reference: bool = True,
) -> tuple[_core.Pieces, Floats]:
    """Cut at each change of talker. Also return how far each bin strays from its talker's place."""
    stray, single = np.empty(spectra.shape[1:], np.float32), spectra.astype(np.complex64, copy=False)
    found = _core.follow_talkers(
        single, speech_mask, presence, reference, keeps_reference, piece_frames, stray, thread_count(threads)
    )
    return found, stray


def plan_by_talker(
    spectra: ComplexArray, masks: WindowMasks, reference: int, keeps_reference: bool, threads: int | None
) -> tuple[Plan, Floats]:
    """Pool speech over the pieces that sound from one place. Also return how far each bin strays from it."""
    speech, frames = masks.pair[0], _piece_frames(len(spectra))
    found, stray = follow_talkers(
        spectra, speech, masks.presence, frames, threads, reference, keeps_reference
    )
    pieces = [slice(piece.first_frame, piece.end_frame) for piece in found.pieces]
    references = [piece.reference for piece in found.pieces]
    alike = np.interp(np.reshape(found.likeness, (len(pieces), -1)), _LIKENESS_RANGE, (0, 1)) ** 2
    if spectra.shape[1] > UTTERANCE_FRAMES:
        shares = np.stack(
            [alike * _fading(pieces, _TALKER_KEPT), _fading(pieces, _NOISE_KEPT)], dtype=np.float32
        )
        return Plan(pieces, references, shares), stray
    # Neighbours that would get the same beam need only one.
    firsts = [0]
    for n in range(1, len(pieces)):
        if references[n] != references[firsts[-1]] or abs(alike[n] - alike[firsts[-1]]).max() > 0.2:
            firsts.append(n)
    ends = [pieces[n].start for n in firsts[1:]] + [pieces[-1].stop]
    alike = alike[firsts][:, firsts]
    joined = [slice(pieces[n].start, end) for n, end in zip(firsts, ends, strict=True)]
    return Plan(
        joined, [references[n] for n in firsts], np.stack([alike, np.ones_like(alike)], dtype=np.float32)
    ), stray


def beam_along(
    plan: Plan, spectra: ComplexArray, masks: RealArray, solve: Solve, threads: int | None
) -> ComplexArray:
    channels, frames, _ = spectra.shape
    sums = np.stack(
        [
            spatial_covariance(spectra[:, own], masks[:, own], normalize=False, threads=threads)
            for own in plan.pieces
        ],
        axis=1,
    )
    if len(plan.pieces) > 1:
        parts = sums.view(sums.real.dtype).reshape(*sums.shape[:2], -1)
        sums = (plan.shares @ parts).view(sums.dtype).reshape(sums.shape)
    loading, output = loading_for(channels, frames), np.empty(spectra.shape[1:], spectra.dtype)
    for own, reference, speech, noise in zip(plan.pieces, plan.references, *sums, strict=True):
        weights = solve(speech, noise, reference, loading=loading, threads=threads)
        _core.apply_weights(weights, spectra[:, own], output[own], thread_count(threads))
    return output


def loading_for(channels: int, frames: int) -> float:
    """With hardly more frames than channels, the beam could cancel the very speech that it heard."""
    return min(max((channels / frames) ** 4, LOADING), 10)


def second_pass_masks(masks: RealArray, input_power: RealArray, output_power: RealArray) -> Floats:
    refined = np.empty(masks.shape, np.float32)
    heard, left = (power.astype(np.float32, copy=False) for power in (input_power, output_power))
    _core.second_pass_masks(masks, heard, left, refined)
    return refined


def _piece_frames(channels: int) -> int:
    return max(_PIECE_FRAMES, 4 * channels)


def _fading(pieces: list[slice], kept: float) -> Floats:
    centres = np.array([(piece.start + piece.stop) / 2 for piece in pieces]) / _PIECE_FRAMES
    return np.asarray(kept ** abs(centres - centres[:, None]), np.float32)
