"""The training loop, with checkpoints."""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from farfield_fast.io.atomic import atomic_path
from farfield_fast.training.criteria import LogMelError, cross_entropy
from farfield_fast.training.examples import Example, Examples
from farfield_fast.training.export import weights_file
from farfield_fast.training.network import MaskNetwork
from farfield_fast.training.sounds import SoundBank

CHECKPOINT_VERSION = 1
_CHECKPOINT_STEPS = 100
_LEARNING_RATE = 0.004
_CROSS_ENTROPY_ONLY_SHARE = 0.2
# Simulating an example costs as much as learning from it, so each is used a few times, drawn from
# a pool that is large enough for the network not to remember it.
_POOL_BATCHES, _USES = 60, 3


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    log_mel: bool  # otherwise cross-entropy alone
    seed: int


class Trainer:
    def __init__(self, recipe: Recipe, device: str) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self.device, self.step = recipe, device, 0
        self.network = MaskNetwork().to(device)
        self._log_mel_error = LogMelError().to(device)
        self._state = self.network.initial_state(recipe.batch)
        hidden = [self.network.local, self.network.gather, self.network.wide, self.network.hints]
        matrices = [p for layer in (*hidden, self.network.narrow) for p in layer.parameters() if p.ndim == 2]
        others = [p for p in self.network.parameters() if not any(p is matrix for matrix in matrices)]
        self._optimisers = [
            torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0),
        ]

    def learn(self, batch: list[Example]) -> dict[str, float]:
        """Take one step and return its losses."""
        features, shares = (
            torch.from_numpy(np.stack(arrays, 1)).to(self.device)
            for arrays in ([e.features for e in batch], [e.talker_share for e in batch])
        )
        logits, state = self.network(features, self._state)
        # Some examples start where others ended: a stream runs on through changes of scene.
        fresh = torch.rand(len(batch)) < 0.6
        self._state = tuple(part.detach().clone() for part in state)
        for part in self._state:
            part[fresh] = 0

        speech_loss, noise_loss, share_loss = cross_entropy(logits, shares)
        loss, losses = share_loss + speech_loss + noise_loss, {"cross-entropy": share_loss.item()}
        if self.recipe.log_mel and self.step >= _CROSS_ENTROPY_ONLY_SHARE * self.recipe.steps:
            errors = [
                self._log_mel_error(
                    own, *(torch.from_numpy(x).to(self.device) for x in (e.spectra, e.target_power))
                )
                for own, e in zip(logits.unbind(1), batch, strict=True)
            ]
            # The root keeps hopeless mixtures from outweighing those that can be won.
            error = (torch.stack(errors) + 0.01).sqrt().mean()
            loss = 5 * error + share_loss + 0.1 * (speech_loss + noise_loss)
            losses["log-mel"] = error.item()
        self._descend(loss)
        return losses

    def _descend(self, loss: torch.Tensor) -> None:
        self.network.zero_grad()
        loss.backward()
        gradient_norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.step += 1
        rate = _LEARNING_RATE * min(self.step / 30, 1, 2.5 * (1 - (self.step - 1) / self.recipe.steps))
        for optimiser in self._optimisers if gradient_norm.isfinite() else []:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()

    def save(self, path: Path) -> None:
        contents = {
            "version": CHECKPOINT_VERSION,
            "step": self.step,
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }
        with atomic_path(path) as partial:
            torch.save(contents, partial)

    def load(self, path: Path) -> None:
        try:
            contents = torch.load(path, map_location=self.device, weights_only=True)
            version = contents["version"]
        except Exception as error:  # the unpickler raises many kinds
            raise ValueError(f"{path} is not a checkpoint; delete it to start afresh") from error
        if version != CHECKPOINT_VERSION:
            raise ValueError(f"{path} has format version {version}; this release reads {CHECKPOINT_VERSION}")
        self.step = contents["step"]
        self.network.load_state_dict(contents["network"])
        for optimiser, state in zip(self._optimisers, contents["optimisers"], strict=True):
            optimiser.load_state_dict(state)


def train(
    speech: list[Path], noise: list[Path], folder: Path, recipe: Recipe, device: str, workers: int
) -> Path:
    """Train, going on from the checkpoint in ``folder`` if there is one. Returns the weights' path."""
    trainer, checkpoint, weights = Trainer(recipe, device), folder / "checkpoint.pt", folder / "masks.ffw"
    if checkpoint.exists():
        trainer.load(checkpoint)
    banks = SoundBank(speech, folder / "sounds"), SoundBank(noise, folder / "sounds")
    examples = Examples(*banks, seed=(recipe.seed, trainer.step))
    batches = _batches(examples, recipe, workers)
    history: list[dict[str, float]] = []
    steps = range(trainer.step, recipe.steps)
    for _ in tqdm(steps, "training", recipe.steps, initial=trainer.step, unit="step", disable=None):
        history.append(trainer.learn(next(batches)))
        if trainer.step % _CHECKPOINT_STEPS == 0 or trainer.step == recipe.steps:
            trainer.save(checkpoint)
            with atomic_path(weights) as partial:
                partial.write_bytes(weights_file(trainer.network))
            means = (f"{name} {np.mean([h[name] for h in history if name in h]):.4f}" for name in history[-1])
            tqdm.write(f"step {trainer.step}: " + ", ".join(means))
            history.clear()
    return weights


def _batches(examples: Examples, recipe: Recipe, workers: int) -> Iterator[list[Example]]:
    prefetch = recipe.batch if workers else None
    loader = DataLoader(
        examples, None, num_workers=workers, collate_fn=Example._make, prefetch_factor=prefetch
    )
    supply, rng = iter(loader), np.random.default_rng(recipe.seed)
    pool: deque[Example] = deque(maxlen=_POOL_BATCHES * recipe.batch)
    while True:
        filling = len(pool) < _POOL_BATCHES * recipe.batch
        pool.extend(itertools.islice(supply, recipe.batch if filling else max(recipe.batch // _USES, 1)))
        yield [pool[index] for index in rng.choice(len(pool), recipe.batch, replace=False)]
