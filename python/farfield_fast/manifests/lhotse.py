"""Lhotse's manifests of recordings and supervisions."""

import gzip
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from farfield_fast.io.atomic import atomic_path
from farfield_fast.manifests.entries import (
    MAX_LINE_CHARACTERS,
    Command,
    Entry,
    Segment,
    add_once,
    lines_of,
    located,
    opened_text,
    seconds,
)
from farfield_fast.manifests.results import Result

SUFFIXES = (".jsonl", ".jsonl.gz", ".json", ".json.gz")
FILES = ("recordings.jsonl.gz", "supervisions.jsonl.gz")
# Alignments are left out: their times are those of the old recording.
_LABELS = ("text", "language", "speaker", "gender", "custom")


def holds_supervisions(path: Path) -> bool:
    return any("recording_id" in item for _, item in itertools.islice(_items(path), 1))


def read_recordings(path: Path) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for place, item in _items(path):
        key, sources = _field(item, "id", str, place), _field(item, "sources", list, place)
        inputs, refusal = (
            [],
            "its transforms are not applied; save the audio first" if item.get("transforms") else "",
        )
        for source in sources:
            kind, name = (_field(source, label, str, place) for label in ("type", "source"))
            channels = _field(source, "channels", list, place)
            if not channels or not all(isinstance(channel, int) for channel in channels):
                raise ValueError(f"{place}: channels need to be whole numbers")
            if kind not in ("file", "command"):
                refusal = f"a source of the type {kind} is not read; save the audio as a file first"
            inputs.append(
                (channels[0], Command(name, Path.cwd()) if kind == "command" else located(name, path))
            )
        if not inputs:
            raise ValueError(f"{place}: the recording has no sources")
        ordered = tuple(source for _, source in sorted(inputs, key=lambda pair: pair[0]))
        add_once(entries, key, Entry(key, ordered, refusal), place)
    return list(entries.values())


def read_supervisions(path: Path) -> list[Segment]:
    segments: dict[str, Segment] = {}
    for place, item in _items(path):
        key, recording = (_field(item, label, str, place) for label in ("id", "recording_id"))
        start_s, duration_s = (
            seconds(item.get(label), f"{place}, {label}") for label in ("start", "duration")
        )
        labels = {label: item[label] for label in _LABELS if item.get(label) is not None}
        add_once(segments, key, Segment(key, recording, start_s, start_s + duration_s, labels, place), place)
    return list(segments.values())


def write_manifests(folder: Path, results: Iterable[Result]) -> None:
    """Each output is a recording with one supervision, which spans it."""
    recordings, supervisions = [], []
    for result in results:
        shared = {"id": result.id, "duration": result.samples / result.rate_hz}
        sources = [{"type": "file", "channels": [0], "source": str(result.path.absolute())}]
        layout = {"sampling_rate": result.rate_hz, "num_samples": result.samples, "channel_ids": [0]}
        recordings.append(shared | {"sources": sources} | layout)
        supervisions.append(shared | {"recording_id": result.id, "start": 0, "channel": 0, **result.labels})
    for name, items in zip(FILES, (recordings, supervisions), strict=True):
        with atomic_path(folder / name) as partial:
            partial.write_bytes(
                gzip.compress("".join(json.dumps(item) + "\n" for item in items).encode(), 6, mtime=0)
            )


def _items(path: Path) -> Iterator[tuple[str, Any]]:
    if ".jsonl" in path.suffixes[-2:]:
        return ((place, _parsed(line, place, dict)) for place, line in lines_of(path))
    with opened_text(path) as file:
        items = _parsed(file.read(16 * MAX_LINE_CHARACTERS), str(path), list)
    return (
        (f"{path}, item {number}", _of_type(item, dict, f"{path}, item {number}"))
        for number, item in enumerate(items, 1)
    )


def _parsed(text: str, place: str, kind: type) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{place} is not JSON: {error}") from None
    return _of_type(value, kind, place)


def _of_type(value: Any, kind: type, place: str) -> Any:
    if not isinstance(value, kind) or value == "":
        raise ValueError(f"{place} needs to be a {kind.__name__}, got {value!r:.40}")
    return value


def _field(item: Any, name: str, kind: type, place: str) -> Any:
    if name not in _of_type(item, dict, place):
        raise ValueError(f"{place} has no {name}")
    return _of_type(item[name], kind, f"{place}: {name}")
