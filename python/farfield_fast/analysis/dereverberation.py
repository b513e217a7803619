"""WPE with as many taps as help, and no more than the frames can determine."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from farfield_fast.analysis.options import Analysis
from farfield_fast.basics.arrays import ComplexArray
from farfield_fast.basics.notes import Notify
from farfield_fast.kernels.spatial import wpe
from farfield_fast.kernels.transforms import bins_between

# Up to 12 s is taken for one utterance, which one filter and one beam serve best. In more, the
# talker may move or change.
UTTERANCE_FRAMES = 750
_TAPS, _FRAMES_PER_UNKNOWN, _MEMORY_FRAMES = range(2, 11), 5, 128
# Each band's iterations. Recognisers hear nothing above 8 kHz, and rooms absorb quickly there.
_BANDS = (bins_between(0, 2000), 2), (bins_between(2000, 8000), 1)


class WpePlan(NamedTuple):
    """Arguments of `wpe`."""

    taps: int
    iterations: int
    memory_frames: int | None
    delay: int = 2


def plan_wpe(shape: Sequence[int], options: Analysis, notify: Notify) -> list[tuple[slice, WpePlan]]:
    """Return neighbouring bands of spectra of this shape, from the first bin on, each with its plan."""
    channels, frames, bins = shape
    taps = min(max(options.wpe_unknowns // channels, _TAPS[0]), _TAPS[-1])
    taps = min(taps, frames // (_FRAMES_PER_UNKNOWN * channels))
    if not taps:
        notify("the recording is too short to remove its reverberation")
        return []
    follows = options.wpe_follows and frames > UTTERANCE_FRAMES
    memory_frames = max(_MEMORY_FRAMES, 3 * taps * channels) if follows else None
    return [(band, WpePlan(taps, count, memory_frames)) for band, count in _BANDS if band.start < bins]


def dereverberate(spectra: ComplexArray, options: Analysis, notify: Notify) -> None:
    """Work in place."""
    for band, plan in plan_wpe(spectra.shape, options, notify):
        wpe(spectra[..., band], **plan._asdict(), out=spectra[..., band], threads=options.threads)


def stretches_of(frames: int, least_frames: int) -> list[slice]:
    """Return equal parts of a long window, or all of one utterance."""
    count = 1 if frames <= UTTERANCE_FRAMES else frames // least_frames
    return [slice(*ends) for ends in itertools.pairwise(n * frames // count for n in range(count + 1))]
