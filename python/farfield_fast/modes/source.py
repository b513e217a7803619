"""Audio that is read once, from front to back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from farfield_fast._arrays import RealArray


class Source(Protocol):
    channels: int
    samples: int
    rate_hz: int

    def read(self, count: int) -> RealArray:
        """Return the next (channels, count) samples."""


@dataclass
class ArraySource:
    audio: RealArray
    rate_hz: int

    def __post_init__(self) -> None:
        self.channels, self.samples = self.audio.shape

    def read(self, count: int) -> RealArray:
        block, self.audio = self.audio[:, :count], self.audio[:, count:]
        return block


def blocks_of(source: Source, block_samples: int) -> Iterator[RealArray]:
    for start in range(0, source.samples, block_samples):
        yield source.read(min(block_samples, source.samples - start))
