"""Training the built-in mask network."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from farfield_fast import _core
from farfield_fast.simulation.scenes import Scene
from farfield_fast.training.criteria import LOSS_BINS, at_loss_bins, live_mvdr, two_pass_mvdr
from farfield_fast.training.examples import Example, Syllabus
from farfield_fast.training.hearing import LIVE_SHARE, live_view, power_of, presence_in, spectra_of, window_of
from farfield_fast.training.lessons.lesson import BandLesson
from farfield_fast.training.network import Shape, band_interpolation
from farfield_fast.training.onnx_export import export_built_in

SHAPE = Shape("masks", _core.ARRAY_FEATURES, 96, 900, 2, 32, 6, 96, 6, 24, 4, 0)
# Long enough for the features' running means to settle. A network that has never seen them settled
# comes to take speech for noise after a few seconds.
FRAMES = 440
_MICROPHONES = {1: 0.1, 2: 0.22, 3: 0.05, 4: 0.26, 5: 0.03, 6: 0.09, 7: 0.1, 8: 0.15}
_THROUGH_THE_BEAM = 3  # examples of a batch, since each costs as much as the network does for four


def _example(shape: Shape, scene: Scene, rng: np.random.Generator) -> Example:
    if live := rng.random() < LIVE_SHARE:
        spectra, echo, *_ = live_view(scene, rng)
    else:
        window = window_of(scene, rng)
        spectra, echo = window.dry[:, :FRAMES], window.echo.trace[:, :FRAMES]
    features = np.empty((FRAMES, shape.features, shape.bands), np.float32)
    _core.FeatureExtractor(shape.for_core(), len(spectra)).process(spectra, echo, features)
    target, background = spectra_of(scene.target), spectra_of(scene.background)
    heard, pooling = spectra[: len(target)], band_interpolation(shape)
    talker, others, speech, noise, total = (
        power_of(part) @ pooling + 1e-20
        for part in (target, heard - target, target + background, heard - target - background, heard)
    )
    example = {
        "features": features.swapaxes(1, 2).astype(np.float16, order="C"),
        "shares": np.stack([talker / (talker + others), speech / (speech + noise)], -1).astype(np.float16),
        # A loud bin does the most to a covariance, for better or worse.
        "weight": np.clip((total / total.mean(axis=0)) ** 0.4, 0.3, 3).astype(np.float16),
        "presence": presence_in(power_of(target + background)),
    }
    if len(spectra) > 1 and scene.has_one_talker:
        example |= at_loss_bins(spectra, target[0]) | {"live": np.array(live)}
    return example


class MaskLesson(BandLesson):
    name, weights_name, learning_rate, cross_entropy_share, uses = "built-in", "masks.ffw", 0.004, 0.8, 8

    def __init__(self, shape: Shape | None, device: str) -> None:
        super().__init__(shape := shape or SHAPE, device)
        self.syllabus = Syllabus(FRAMES, _MICROPHONES, partial(_example, shape), 0.1, 0.07, 0.17)
        self._interpolation = self._tensor(band_interpolation(shape)[LOSS_BINS])

    def loss(self, batch: list[Example], log_mel: bool) -> tuple[Tensor, dict[str, float]]:
        logits, (talker, speech) = self._logits(batch), self._stacked(batch, "shares").float().unbind(-1)
        # The speech mask is to be the surer of the two, so it learns the square of the share.
        targets = torch.stack([talker**2, (1 - talker) ** 2, speech], -1)
        losses = torch.nn.functional.binary_cross_entropy_with_logits(
            logits[..., :3], targets, reduction="none"
        )
        speech_loss, noise_loss, share_loss = (losses * self._stacked(batch, "weight")[..., None]).mean(
            (0, 1, 2)
        )
        figures, loss = {"cross-entropy": share_loss.item()}, share_loss + speech_loss + noise_loss
        if logits.shape[-1] > 3:
            presence_loss = torch.nn.functional.binary_cross_entropy_with_logits(
                logits[..., 3].mean(2), self._stacked(batch, "presence")
            )
            figures, loss = figures | {"presence": presence_loss.item()}, loss + 0.4 * presence_loss
        chosen = [n for n, example in enumerate(batch) if "spectra" in example][:_THROUGH_THE_BEAM]
        if not log_mel or not chosen:
            return loss, figures
        error = torch.stack([self._error(logits[:, n, :, :2].sigmoid(), batch[n]) for n in chosen]).mean()
        return loss + 2 * error - 0.5 * (speech_loss + noise_loss), figures | {"log-mel": error.item()}

    def export(self, folder: Path) -> list[Path]:
        return [*super().export(folder), *export_built_in(self.network, folder)]

    def _error(self, outputs: Tensor, example: Example) -> Tensor:
        """Score (frames, bands, 2) by what the example's mode makes of them."""
        masks = torch.einsum("fb,tbm->fmt", self._interpolation, outputs)
        output = (live_mvdr if example["live"] else two_pass_mvdr)(self._tensor(example["spectra"]), masks)
        return self._log_mel_error.forward(output, self._tensor(example["target_power"]))
