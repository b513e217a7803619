"""What the training loop needs to know about a network."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farfield_fast.files.atomic import atomic_path
from farfield_fast.training.criteria import LogMelError
from farfield_fast.training.examples import Example, Syllabus
from farfield_fast.training.export import weights_file
from farfield_fast.training.network import BandNetwork, Shape, State


class Lesson(ABC):
    name: str
    network: torch.nn.Module
    syllabus: Syllabus
    learning_rate: float
    uses = 3  # of each example, whose simulation costs more than learning from it
    cross_entropy_share: float = 1  # of the steps, before the log-mel criterion starts

    def __init__(self, device: str) -> None:
        self._device, self._log_mel_error = device, LogMelError().to(device)

    @abstractmethod
    def optimisers(self) -> list[torch.optim.Optimizer]: ...

    @abstractmethod
    def loss(self, batch: list[Example], log_mel: bool) -> tuple[Tensor, dict[str, float]]:
        """Return what to minimise, and the figures to report."""

    @abstractmethod
    def keep(self, folder: Path) -> None:
        """Write what is cheap enough to write with every checkpoint."""

    @abstractmethod
    def export(self, folder: Path) -> list[Path]:
        """Write the finished network in every format, and return the paths."""

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _stacked(self, batch: list[Example], name: str) -> Tensor:
        """The batch is the second axis."""
        return self._tensor(np.stack([example[name] for example in batch], 1))


class BandLesson(Lesson):
    """For the two networks that the core runs."""

    network: BandNetwork
    weights_name: str

    def __init__(self, shape: Shape, device: str) -> None:
        super().__init__(device)
        self.network = BandNetwork(shape).to(device)
        self._state: State | None = None
        # Elsewhere bfloat16 is emulated, and slower than single precision.
        self._halves = device != "cpu" or torch.cpu._is_avx512_bf16_supported()

    def optimisers(self) -> list[torch.optim.Optimizer]:
        network = self.network
        hidden = network.local, network.gather, network.wide, network.hints, network.narrow
        matrices = [p for layer in hidden for p in layer.parameters() if p.ndim == 2]
        others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
        return [
            torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0),
        ]

    def keep(self, folder: Path) -> None:
        with atomic_path(folder / self.weights_name) as partial:
            partial.write_bytes(weights_file(self.network))

    def export(self, folder: Path) -> list[Path]:
        self.keep(folder)
        return [folder / self.weights_name]

    def _logits(self, batch: list[Example]) -> Tensor:
        """Return (frames, batch, bands, outputs)."""
        features = self._stacked(batch, "features").to(torch.bfloat16 if self._halves else torch.float32)
        with torch.autocast(features.device.type, torch.bfloat16, self._halves):
            logits, state = self.network.forward(
                features, self._state or self.network.initial_state(len(batch))
            )
        # Some examples start where others ended: a stream runs on through changes of scene.
        fresh = torch.rand(len(batch)) < 0.7
        self._state = tuple(part.detach().clone() for part in state)
        for part in self._state:
            part[fresh] = 0
        return logits.float()
