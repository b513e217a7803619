"""What the training loop needs to know about a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from farfield_fast.training.criteria import LogMelError
from farfield_fast.training.examples import Example, Syllabus


class Lesson(ABC):
    name: str
    network: torch.nn.Module
    syllabus: Syllabus
    learning_rate: float
    uses = 3  # of each example, whose simulation costs as much as learning from it
    cross_entropy_share: float  # of the steps, before the log-mel criterion starts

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

    def _error_through(
        self, beamformer: Callable[[Tensor, Tensor], Tensor], masks: Tensor, example: Example
    ) -> Tensor:
        output = beamformer(self._tensor(example.spectra), masks)
        return self._log_mel_error.forward(output, self._tensor(example.target_power))
