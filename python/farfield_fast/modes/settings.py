"""What a user can choose, checked in one place."""

import os
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from farfield_fast._arrays import check_choice, thread_count
from farfield_fast.blocking.pair import Pair
from farfield_fast.masks import WeightsPath, read_weights
from farfield_fast.modes.stream import STREAM_MODES, Segments, check_combination

METHODS = ("mvdr", "gev", "blocking-wiener")
MODES = ("offline", *STREAM_MODES)
Masks = WeightsPath | tuple[ArrayLike, ArrayLike] | None
Reference = int | Literal["best"] | None


@dataclass(frozen=True)
class Settings:
    """The options of `enhance`, which describes them."""

    method: str = "mvdr"
    mode: str = "offline"
    masks: Masks = None
    dereverb: bool = True
    postfilter: bool = True
    reference: Reference = None
    check_channels: bool = True
    segments: Segments | None = None
    pair: Pair | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("mode", self.mode, MODES)
        thread_count(self.threads)
        check_combination(self.method, self.mode, self.segments, self.pair)
        if self.reference == "best" and (self.mode != "offline" or self.method == "blocking-wiener"):
            raise ValueError("the best reference is chosen only offline, for mvdr and gev")

    def weights_path(self) -> WeightsPath | None:
        if self.masks is None or isinstance(self.masks, str | os.PathLike):
            return self.masks
        raise ValueError(
            "masks need to be the path of a weights file or, for offline mvdr and gev, a pair of arrays; "
            f"got a {type(self.masks).__name__}"
        )

    def weights(self) -> bytes:
        return read_weights(self.weights_path())
