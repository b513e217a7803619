"""Offline mode: each stretch of a recording is enhanced with all of that stretch in view."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from farfield_fast._arrays import ComplexArray, RealArray
from farfield_fast.health import at_level, condition, finite
from farfield_fast.modes.source import Source
from farfield_fast.notes import Notify
from farfield_fast.spatial import wpe
from farfield_fast.transforms import frame_size

LONGEST_WINDOW_S, OVERLAP_S, _FADE_S = 24, 2, 0.5
# Up to 12 s is taken for one utterance, which one filter and one beam serve best. In more, the
# talker may move or change.
UTTERANCE_FRAMES = 750
_WPE_UNKNOWNS, _FRAMES_PER_UNKNOWN, _MEMORY_FRAMES, _WPE_BINS = 36, 5, 128, 513

# Takes (channels, samples) audio and the index of its first frame in the recording.
EnhanceWindow = Callable[[RealArray, int], RealArray]


def enhance_windows(source: Source, enhance: EnhanceWindow, notify: Notify) -> Iterator[RealArray]:
    """Yield the output piece by piece, from cross-faded windows, so that memory stays bounded."""
    overlap, hop = OVERLAP_S * source.rate_hz, frame_size(source.rate_hz) // 4
    windows = math.ceil(source.samples / (LONGEST_WINDOW_S * source.rate_hz))
    starts = [hop * (index * source.samples // windows // hop) for index in range(windows)]
    # The fade comes last, since a window that starts within speech takes a second to tell it from noise.
    turn = np.linspace(1 - OVERLAP_S / _FADE_S, 1, overlap, dtype=np.float32).clip(0)
    fade_in = np.sin(np.pi / 2 * turn) ** 2
    audio: RealArray = np.empty(0)
    tail: RealArray = np.empty(0)
    for index, (start, end) in enumerate(itertools.pairwise([*starts, source.samples])):
        fresh = finite(source.read(min(end + overlap, source.samples) - start - len(tail)), notify)
        audio = np.concatenate([audio[:, -overlap:], fresh], axis=1) if index else fresh
        conditioned, gain = condition(audio, notify)
        output = at_level(enhance(conditioned, start // hop), gain)
        if index:
            output[:overlap] = tail * (1 - fade_in) + output[:overlap] * fade_in
        tail = output[end - start :]
        yield output[: end - start]


def stretches_of(frames: int, least_frames: int) -> list[slice]:
    """Return equal parts of a long window, or all of one utterance."""
    count = 1 if frames <= UTTERANCE_FRAMES else frames // least_frames
    return [slice(*ends) for ends in itertools.pairwise(n * frames // count for n in range(count + 1))]


def dereverberate(
    spectra: ComplexArray,
    threads: int | None,
    notify: Notify,
    unknowns: int = _WPE_UNKNOWNS,
    follows: bool = False,
    out: ComplexArray | None = None,
) -> ComplexArray:
    """WPE with as many taps as help, and no more than the frames can determine.

    A filter suits one place in the room, so one that ``follows`` the talker changes every few seconds.
    """
    channels, frames, _ = spectra.shape
    taps = min(max(unknowns // channels, 2), 10)
    taps = min(taps, frames // (_FRAMES_PER_UNKNOWN * channels))
    if not taps:
        notify("the recording is too short to remove its reverberation")
        return spectra
    memory_frames = max(_MEMORY_FRAMES, 3 * taps * channels) if follows else None
    # Rooms absorb quickly above 8 kHz, and recognisers do not listen there.
    dry = np.empty_like(spectra) if out is None else out
    dry[..., _WPE_BINS:] = spectra[..., _WPE_BINS:]
    wpe(
        spectra[..., :_WPE_BINS],
        taps,
        delay=2,
        iterations=2,
        memory_frames=memory_frames,
        out=dry[..., :_WPE_BINS],
        threads=threads,
    )
    return dry
