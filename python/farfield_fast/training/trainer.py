"""The training loop, with checkpoints."""

import ctypes
import itertools
import platform
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from farfield_fast.files.atomic import atomic_path
from farfield_fast.files.discovery import find_audio_files
from farfield_fast.masks.built_in import read_weights
from farfield_fast.simulation.sounds import SoundBank
from farfield_fast.training.examples import Example, Examples
from farfield_fast.training.export import network_from
from farfield_fast.training.lessons import lesson_for
from farfield_fast.training.network import BandNetwork, Shape

CHECKPOINT_VERSION = 2
_CHECKPOINT_STEPS = 500
# Examples are drawn from a pool that is large enough for the network not to remember them.
_POOL_BATCHES = 120
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    log_mel: bool  # otherwise cross-entropy alone
    seed: int
    network: str = "built-in"
    normalization: str = "utterance"  # of the paper's network
    start_from: Path | None = None  # a weights file; otherwise the first weights are random


class Trainer:
    def __init__(self, recipe: Recipe, device: str) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self.device, self.step = recipe, device, 0
        self._start(None)

    def _start(self, shape: Shape | None) -> None:
        self.lesson = lesson_for(self.recipe.network, self.recipe.normalization, shape, self.device)
        self.network, self._optimisers = self.lesson.network, self.lesson.optimisers()

    def take_weights(self, path: Path) -> None:
        if not isinstance(self.network, BandNetwork):
            raise ValueError("the paper's network has no weights file to start from")
        role = self.network.shape.role
        taken = network_from(read_weights(path, role), role)
        if role == "postfilter" and taken.shape.outputs < self.network.shape.outputs:
            raise ValueError(f"{path} lacks outputs that a postfilter now learns; resume from its checkpoint")
        self._start(taken.shape)
        self.network.load_state_dict(taken.state_dict())

    def learn(self, batch: list[Example]) -> dict[str, float]:
        """Take one step and return its losses."""
        log_mel = self.recipe.log_mel and self.step >= self.lesson.cross_entropy_share * self.recipe.steps
        loss, losses = self.lesson.loss(batch, log_mel)
        self._descend(loss)
        return losses

    def _descend(self, loss: torch.Tensor) -> None:
        self.network.zero_grad()
        loss.backward()
        gradient_norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.step += 1
        rate = min(self.step / 30, 1, 2.5 * (1 - (self.step - 1) / self.recipe.steps))
        for optimiser in self._optimisers if gradient_norm.isfinite() else []:
            optimiser.param_groups[0]["lr"] = self.lesson.learning_rate * rate
            optimiser.step()

    def save(self, path: Path) -> None:
        contents = {
            "version": CHECKPOINT_VERSION,
            "step": self.step,
            "lesson": self.lesson.name,
            "shape": tuple(getattr(self.network, "shape", ())),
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
        if version not in (1, CHECKPOINT_VERSION):
            raise ValueError(
                f"{path} has format version {version}; this release reads 1 and {CHECKPOINT_VERSION}"
            )
        if (lesson := contents.get("lesson", "built-in")) != self.lesson.name:
            raise ValueError(f"{path} holds the {lesson} network, not the {self.lesson.name} one")
        if isinstance(self.network, BandNetwork):  # it goes on at the sizes that it was begun with
            role = self.network.shape.role
            first = Shape(role) if role == "masks" else Shape(role, settling_frames=0)
            self._start(first if version == 1 else Shape(*contents["shape"]))
        self.step = contents["step"]
        self.network.load_state_dict(contents["network"])
        for optimiser, state in zip(self._optimisers, contents["optimisers"], strict=True):
            optimiser.load_state_dict(state)


def train(
    speech: list[Path], noise: list[Path], folder: Path, recipe: Recipe, device: str, workers: int
) -> list[Path]:
    """Train, going on from the checkpoint in ``folder`` if there is one. Returns the models' paths."""
    _keep_freed_memory()
    trainer, checkpoint = Trainer(recipe, device), folder / "checkpoint.pt"
    if checkpoint.exists():
        trainer.load(checkpoint)
    elif recipe.start_from:
        trainer.take_weights(recipe.start_from)
    banks = [
        SoundBank(
            [path for given in folders for path in find_audio_files(given, tqdm.write)], folder / "sounds"
        )
        for folders in (speech, noise)
    ]
    examples = Examples(banks[0], banks[1], trainer.lesson.syllabus, seed=(recipe.seed, trainer.step))
    batches = _batches(examples, recipe, trainer.lesson.uses, workers)
    history: list[dict[str, float]] = []
    steps = range(trainer.step, recipe.steps)
    for _ in tqdm(steps, "training", recipe.steps, initial=trainer.step, unit="step", disable=None):
        history.append(trainer.learn(next(batches)))
        if trainer.step % _CHECKPOINT_STEPS == 0 or trainer.step == recipe.steps:
            trainer.save(checkpoint)
            trainer.lesson.keep(folder)
            means = (
                f"{name} {np.mean([h[name] for h in history if name in h]):.4f}"
                for name in max(history, key=len)
            )
            tqdm.write(f"step {trainer.step}: " + ", ".join(means))
            history.clear()
    return trainer.lesson.export(folder)


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the system, and faulting them in again takes half of each step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def _batches(examples: Examples, recipe: Recipe, uses: int, workers: int) -> Iterator[list[Example]]:
    prefetch = recipe.batch if workers else None
    loader = DataLoader(examples, None, num_workers=workers, collate_fn=dict, prefetch_factor=prefetch)
    supply, rng = iter(loader), np.random.default_rng(recipe.seed)
    pool: deque[Example] = deque(maxlen=_POOL_BATCHES * recipe.batch)
    owed = 0.0
    while True:
        owed += (
            recipe.batch / (2 if len(pool) < _POOL_BATCHES * recipe.batch else uses) if pool else recipe.batch
        )
        pool.extend(itertools.islice(supply, int(owed)))
        owed %= 1
        yield [pool[index] for index in rng.choice(len(pool), recipe.batch, replace=False)]
