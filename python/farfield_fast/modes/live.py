"""A recording played through a `Stream`, with the latency taken out."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from farfield_fast._arrays import RealArray
from farfield_fast.blocking.pair import Pair, describe_pair
from farfield_fast.health import condition, finite
from farfield_fast.modes.channels import select_channels
from farfield_fast.modes.mask_chain import mask_source_for
from farfield_fast.modes.pair_chain import choose_pair
from farfield_fast.modes.settings import Settings
from farfield_fast.modes.source import Source, blocks_of
from farfield_fast.modes.stream import Stream
from farfield_fast.notes import Notify
from farfield_fast.transforms import frame_size, stft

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
    mask_source_for(source, settings)
    blocks = blocks_of(source, _BLOCK_S * source.rate_hz)
    first = finite(next(blocks), notify)
    spectra = stft(condition(first, notify)[0], frame_size(source.rate_hz), threads=settings.threads)
    usable = select_channels(spectra, settings, notify)
    # A copy or a processed mix stays what it is, but a microphone can recover.
    lasting = [c for c, fault in usable.faults.items() if fault in ("duplicate", "processed")]
    lasting += [c for c in range(source.channels) if c not in usable.channels and c not in usable.faults]
    channels, pair = [c for c in range(source.channels) if c not in lasting], None
    reference = usable.channels[usable.reference]
    if settings.method == "blocking-wiener":
        pair = settings.pair or Pair()
        named = pair.named_channels(source.channels, source.rate_hz)
        chosen = choose_pair(spectra, usable, named)
        if len(chosen) == 2 and source.channels > 2 and not named:
            notify(describe_pair(*chosen))
        channels, reference = chosen if len(chosen) == 2 else list(named or channels), chosen[0]
        channels = channels if reference in channels else chosen
        pair = replace(pair, channels=None) if len(channels) == 2 else None
    stream = Stream(
        len(channels),
        source.rate_hz,
        method=settings.method,
        mode=settings.mode,
        masks=settings.masks,
        dereverb=settings.dereverb,
        geometry=usable.points_m[channels] if settings.method == "differential" else None,
        threads=settings.threads,
        reference=channels.index(reference),
        check_channels=settings.check_channels,
        segments=settings.segments,
        pair=pair,
        notify=notify,
        channel_numbers=channels,
        dropped_channels={c: fault for c, fault in usable.faults.items() if c in channels},
    )
    return aligned(stream, (block[channels] for block in itertools.chain([first], blocks)))
