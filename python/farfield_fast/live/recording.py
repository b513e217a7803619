"""A recording played through a `Stream`, with the latency taken out."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from farfield_fast.analysis.roles import Roles
from farfield_fast.analysis.window import Window
from farfield_fast.basics.arrays import RealArray
from farfield_fast.basics.notes import Notify
from farfield_fast.basics.source import Source, blocks_of
from farfield_fast.live.stream import Stream
from farfield_fast.methods.blocking_wiener import choose_pair
from farfield_fast.methods.settings import Settings
from farfield_fast.methods.table import METHODS

_BLOCK_S = 10


def aligned(stream: Stream, chunks: Iterable[RealArray]) -> Iterator[RealArray]:
    """Yield output that, joined up, has the timing and the length of the input."""
    early = stream.latency_samples
    for chunk in chunks:
        output = stream.process(chunk)
        yield output[early:]
        early = max(early - len(output), 0)
    yield stream.flush()[early:]


def enhance_live(source: Source, settings: Settings, notify: Notify) -> Iterator[RealArray]:
    """Faults that show in the first seconds are left out from the start; the stream finds later ones."""
    method, choices = METHODS[settings.method], settings.choices_for(source)
    blocks = blocks_of(source, _BLOCK_S * source.rate_hz)
    window = Window(first := next(blocks), source.rate_hz, settings.analysis(), notify)
    roles, pair = window.roles, None
    for note in roles.notes():
        notify(note)
    channels = sorted(roles.microphones + [c for c in roles.faults if not _lasts(c, roles, first)])
    reference = roles.reference
    if "pair" in method.takes:
        named, chosen = (
            choices.pair.named_channels(source.channels, source.rate_hz),
            choose_pair(window, choices.pair),
        )
        channels, reference = chosen if len(chosen) == 2 else list(named or channels), chosen[0]
        channels = channels if reference in channels else chosen
        pair = replace(choices.pair, channels=None) if len(channels) == 2 else None
    reference_place = (
        channels.index(reference) if window.keeps_reference or "postfilter" not in method.takes else None
    )
    playback_places, channels = (
        range(len(channels), len(channels) + len(roles.playback)),
        channels + roles.playback,
    )
    own = replace(
        settings,
        geometry=roles.points_m[channels] if method.needs_geometry else None,
        reference=reference_place,
        playback_channels=tuple(playback_places),
        pair=pair,
    )
    # A preset's loopback is silent whenever the device is, which calls for no note.
    watches_playback = bool(settings.playback_channels)
    stream = Stream._at_input_rate(source.rate_hz, own, notify, channels, roles.faults, watches_playback)
    # Mono that was saved as stereo may part later, as a call does after its announcement.
    copies = [c for c in roles.faults if len(channels) == 1 and np.array_equal(first[c], first[channels[0]])]
    return aligned(stream, (_fed(block, channels, copies) for block in itertools.chain([first], blocks)))


def _fed(block: RealArray, channels: list[int], copies: list[int]) -> RealArray:
    if all(np.array_equal(block[c], block[channels[0]]) for c in copies):
        return block[channels]
    return np.asarray(block[channels + copies].mean(axis=0, keepdims=True))


def _lasts(channel: int, roles: Roles, audio: RealArray) -> bool:
    """A copy or a processed mix stays what it is, but a microphone can recover."""
    if roles.faults[channel] == "duplicate" and len(roles.microphones) == 1:
        # A faint copy is crosstalk in a call, and its own talker is yet to speak.
        return bool(
            np.ptp(np.nan_to_num(audio[channel])) >= 0.5 * np.ptp(np.nan_to_num(audio[roles.reference]))
        )
    return roles.faults[channel] in ("duplicate", "processed")
