"""The places from which speech comes in one window of a meeting."""

from typing import NamedTuple

import numpy as np

from farfield_fast.analysis.window import Window
from farfield_fast.basics.arrays import ComplexArray, RealArray
from farfield_fast.kernels.spatial import spatial_covariance, total_power
from farfield_fast.kernels.transforms import frame_size
from farfield_fast.masks.built_in import BuiltInMasks, read_weights
from farfield_fast.masks.source import Floats
from farfield_fast.meetings.places import Background, Place, freshness, groups_of, place_bins, pooled
from farfield_fast.methods.beamformer import follow_talkers

_PIECE_FRAMES = 32  # half a second
_ONE_PLACE = 0.7  # above what makes one talker, since the census can join places but cannot split one
_ROUGHLY_ONE_PLACE, _STRAY = 0.4, 0.25
_FIRM_S = 1  # of speech, from which a place stands on its own
_LEAST_PIECE_MASS, _LEAST_PIECES = 0.02, 2


class Sightings(NamedTuple):
    places: list[Place]
    background: ComplexArray  # a sum over frames, for `Background`
    presence: Floats  # of speech in each frame


def sightings_in(window: Window) -> Sightings:
    """The tracker cuts the window at each change of talker, and pieces from one place are pooled."""
    threads, masks = window.options.threads, BuiltInMasks(read_weights(None)).of_window(window)
    spectra, speech = window.levelled.spectra.astype(np.complex64, copy=False), masks.pair[0]
    pieces = follow_talkers(spectra, speech, masks.presence, _PIECE_FRAMES, threads)[0].pieces
    bins = place_bins(len(spectra))
    spectra = np.ascontiguousarray(spectra[..., bins])
    power = total_power(spectra)
    fresh = freshness(power)
    fading = spatial_covariance(spectra, (fresh == 0) * _reciprocal(power), normalize=False, threads=threads)
    background, weights = Background(fading), (speech[:, bins] * masks.presence[:, None]) ** 2 * fresh
    white = np.ascontiguousarray(background.whitened(spectra).transpose(1, 2, 0))
    scaled, frame_s = (
        weights * _reciprocal(total_power(white)),
        frame_size(window.rate_hz) / 4 / window.rate_hz,
    )
    heard = [
        Place(
            spatial_covariance(spectra[:, own], scaled[own], normalize=False, threads=1),
            mass,
            float(masks.presence[own].sum()) * frame_s,
        )
        for own in (slice(piece.first_frame, piece.end_frame) for piece in pieces)
        if (mass := float(weights[own].mean(axis=1).sum())) > _LEAST_PIECE_MASS
    ]
    return Sightings(_pooled_by_place(heard, background), fading, masks.presence)


def _pooled_by_place(pieces: list[Place], background: Background) -> list[Place]:
    if not pieces:
        return []
    likeness = background.likeness(np.stack([piece.covariance for piece in pieces]))
    weights = np.sqrt([piece.mass for piece in pieces])
    groups = groups_of(likeness, weights, _ONE_PLACE)
    firm = [group for group in groups if sum(pieces[n].speech_s for n in group) >= _FIRM_S]
    # Pieces of someone who walks, or who is deep in noise, are only roughly alike.
    strays = [
        n
        for group in groups
        if group not in firm and all(likeness[np.ix_(group, other)].mean() < _STRAY for other in firm)
        for n in group
    ]
    rough = groups_of(likeness[np.ix_(strays, strays)], weights[strays], _ROUGHLY_ONE_PLACE)
    groups = [group for group in groups if group[0] not in strays] + [
        [strays[n] for n in group] for group in rough
    ]
    return [pooled([pieces[n] for n in group]) for group in groups if len(group) >= _LEAST_PIECES]


def _reciprocal(power: RealArray) -> RealArray:
    """Digital silence gets no weight."""
    return np.asarray(np.divide(1, power, out=np.zeros_like(power), where=power > 1e-20))
