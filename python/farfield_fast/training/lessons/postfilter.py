"""Training the postfilter, on the beams that the chain makes with the built-in masks."""

from functools import partial

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from torch import Tensor

from farfield_fast import _core
from farfield_fast.basics.arrays import RealArray
from farfield_fast.simulation.scenes import Scene
from farfield_fast.training.examples import Example, Syllabus
from farfield_fast.training.hearing import (
    LIVE_SHARE,
    live_view,
    offline_view,
    power_of,
    spectra_of,
)
from farfield_fast.training.lessons.lesson import BandLesson
from farfield_fast.training.network import Shape, band_interpolation

SHAPE = Shape("postfilter", _core.BEAM_FEATURES, 192, 1750, 4, 48, 6, 96, 6, 40, 3, 0)
FRAMES = 440
_MICROPHONES = {1: 0.3, 2: 0.4, 3: 0.02, 4: 0.17, 6: 0.04, 7: 0.03, 8: 0.04}
_FLOOR = 0.03  # relative to the talker's mean power in a band: a recogniser minds little below it
_LOST_SPEECH_WEIGHT = 2  # and it minds lost speech more than noise that stays
_OTHER_VOICE_WEIGHT = 5  # unless that is another voice, whose words it would take down
_TINY = 1e-20


def _example(shape: Shape, scene: Scene, rng: np.random.Generator) -> Example:
    target = power_of(spectra_of(scene.target))
    if rng.random() < LIVE_SHARE:
        view = live_view(scene, rng)
    else:
        view, levelling = offline_view(scene, rng)
        target = target * levelling[:FRAMES] ** 2
    features = np.empty((len(view.beam), shape.features, shape.bands), np.float32)
    _core.beam_features(shape.for_core(), view.for_core(), features)
    pooling = band_interpolation(shape) / band_interpolation(shape).sum(axis=0)
    beam, heard, wanted = (
        power[:FRAMES] @ pooling for power in (power_of(view.beam[None]), view.heard_power, target)
    )
    rival = power_of(spectra_of(scene.background)) @ pooling
    rival_share = rival / (np.maximum(heard, rival + wanted) + _TINY)
    wanted *= _colouring(beam, heard, wanted)
    scale = _speech_level(wanted) + 0.003 * beam.mean(axis=0) + _TINY
    return {
        "features": features[:FRAMES].swapaxes(1, 2).astype(np.float16, order="C"),
        "beam": np.sqrt(beam / scale).astype(np.float16),
        "wanted": np.sqrt(np.minimum(wanted, beam) / scale).astype(np.float16),
        "rival": np.sqrt(rival_share).astype(np.float16),
    }


def _colouring(beam: RealArray, heard: RealArray, wanted: RealArray) -> RealArray:
    """The beam's gain for the talker in each band, which is no error. It shows where the talker dominates."""
    trust = np.sqrt(wanted) * np.minimum(wanted / (heard + _TINY), 1) ** 2 + _TINY
    ratios = np.log((beam + _TINY) / (wanted + _TINY))
    sums, weights = (uniform_filter1d(part.sum(axis=0, dtype=float), 9) for part in (ratios * trust, trust))
    return np.asarray(np.exp(np.nan_to_num(sums / weights).clip(-2.3, 1.2)), np.float32)


def _speech_level(wanted: RealArray) -> RealArray:
    """The talker's mean spectrum at the level of the nearest two seconds, so that soft talkers count."""
    level = uniform_filter1d(maximum_filter1d(np.sqrt(wanted).mean(axis=1) ** 2, 125), 30)
    level = np.maximum(level / (level.max() + _TINY), 0.02)[:, None]
    spectrum = (wanted / level).mean(axis=0)
    return np.asarray((uniform_filter1d(spectrum, 15).clip(0) + 0.003 * spectrum.mean()) * level)


class PostfilterLesson(BandLesson):
    """Its outputs are the gain for recognition, the root of the gain for listening, and a rival's share."""

    name, weights_name, learning_rate, uses = "postfilter", "postfilter.ffw", 0.004, 8

    def __init__(self, shape: Shape | None, device: str) -> None:
        super().__init__(shape := shape or SHAPE, device)
        self.syllabus = Syllabus(FRAMES, _MICROPHONES, partial(_example, shape), 0.05, 0.04, 0.22)

    def loss(self, batch: list[Example], log_mel: bool) -> tuple[Tensor, dict[str, float]]:
        logits = self._logits(batch)
        beam, wanted, rival = (self._stacked(batch, name).float() for name in ("beam", "wanted", "rival"))
        outputs = logits[..., :2].sigmoid()
        errors = {
            "recognition": torch.log(((outputs[..., 0] * beam) ** 2 + _FLOOR) / (wanted**2 + _FLOOR)),
            # Ears follow roughly the root of the amplitude.
            "listening": outputs[..., 1] * beam.sqrt() - wanted.sqrt(),
        }
        left_weight = 1 + (_OTHER_VOICE_WEIGHT - 1) * rival
        losses = {name: _mean_error(error, left_weight) for name, error in errors.items()}
        losses["rival"] = torch.nn.functional.binary_cross_entropy_with_logits(logits[..., 2], rival)
        loss = 3 * losses["recognition"] + 8 * losses["listening"] + 3 * losses["rival"]
        return loss, {name: value.item() for name, value in losses.items()}


def _mean_error(error: Tensor, left_weight: Tensor) -> Tensor:
    """Of (frames, batch, bands). Each example's root keeps hopeless ones from outweighing the rest."""
    squares = error.square() * torch.where(error < 0, _LOST_SPEECH_WEIGHT, left_weight)
    return (squares.mean((0, 2)) + 0.002).sqrt().mean()
