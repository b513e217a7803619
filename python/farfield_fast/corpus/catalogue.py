"""The recordings that the command's inputs name: files, folders, Kaldi's lists or Lhotse's."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from farfield_fast.basics.notes import Notify
from farfield_fast.corpus import from_cuts
from farfield_fast.corpus.marks import read_mark
from farfield_fast.files import kaldi, lhotse
from farfield_fast.files.discovery import find_audio_files
from farfield_fast.files.entries import Entry, Segment
from farfield_fast.files.identity import identity_of
from farfield_fast.files.lhotse_cuts import ListedCut, read_cuts
from farfield_fast.files.reading import STANDARD_INPUT

# NAME.CH1 as in CHiME, where CH0 is the close-talk microphone, and NAME.Array1-01 as in AMI.
_CHANNEL_NAME = re.compile(
    r"(?P<name>.+)\.CH(?P<number>0*[1-9]\d*)|(?P<array>.+\.Array\d+)-(?P<place>\d+)", re.DOTALL
)
Kind = Literal["files", "kaldi", "lhotse", "cuts"]


class Use(NamedTuple):
    """How a command takes its inputs."""

    grouped: tuple[Kind, ...]  # the kinds in which NAME.CH1 and NAME.CH2 are one recording
    of_cuts: Callable[[Iterable[ListedCut], Notify], tuple[list[Entry], list[Segment]]]


ENHANCING = Use(("files", "kaldi", "lhotse"), from_cuts.as_they_are)
MEETINGS = Use(("files", "kaldi", "lhotse", "cuts"), from_cuts.as_meetings)
UTTERANCES = Use((), from_cuts.as_utterances)


@dataclass
class Catalogue:
    kind: Kind
    entries: list[Entry]  # of files, each id is the path below the output folder, without a suffix
    segments: list[Segment] | None = None
    labels: dict[str, dict[str, Any]] = field(default_factory=dict)  # of whole recordings
    lists: list[Path] = field(default_factory=list)  # the files that it was read from

    @property
    def labelled_kind(self) -> Kind:
        """The kind of manifest for outputs that need one, whatever the input."""
        return "lhotse" if self.kind == "files" else self.kind


def is_list(path: Path) -> bool:
    return path.name.endswith((".scp", *lhotse.SUFFIXES))


def read_catalogue(
    inputs: list[Path], output: Path, notify: Notify, segments: Path | None = None, use: Use = ENHANCING
) -> Catalogue:
    """``segments`` are Kaldi's or Lhotse's."""
    inputs = [path / "wav.scp" if (path / "wav.scp").is_file() else path for path in inputs]
    lists = [path for path in inputs if is_list(path)]
    if lists and len(lists) < len(inputs):
        raise ValueError(f"{lists[0]} is a list, which cannot be mixed with audio files or folders")
    catalogue = (
        _from_lists(lists, segments, use, notify)
        if lists
        else Catalogue("files", _from_files(inputs, output, notify))
    )
    if segments and not lists:
        catalogue.segments, catalogue.lists = _read_segments(segments), [segments]
    if not catalogue.entries:
        raise ValueError(f"{inputs[0]} names no recordings")
    if catalogue.segments == []:
        raise ValueError(f"{catalogue.lists[-1]} names no segments, so there is nothing to do")
    if catalogue.kind in use.grouped:
        renamed = _group_channels(catalogue)
        catalogue.segments = catalogue.segments and _of_whole_arrays(catalogue.segments, renamed, notify)
    known = {entry.id for entry in catalogue.entries}
    for segment in catalogue.segments or ():
        if segment.recording not in known:
            raise ValueError(f"{segment.place}: there is no recording with the id {segment.recording}")
    return catalogue


def _from_files(inputs: list[Path], output: Path, notify: Notify) -> list[Entry]:
    if pipe := next((path for path in inputs if path == STANDARD_INPUT or path.is_fifo()), None):
        raise ValueError(f"{pipe} is a pipe, which has no name for an output in a folder")
    names = {path: Path(path.name) for path in inputs if not path.is_dir()}
    for folder in filter(Path.is_dir, inputs):
        # An earlier run may have left its outputs among the inputs.
        nested = output.resolve().is_relative_to(folder.resolve())
        own = folder / output.resolve().relative_to(folder.resolve()) if nested else None
        found = (
            path for path in find_audio_files(folder, notify) if not (own in path.parents and read_mark(path))
        )
        names |= {path: path.relative_to(folder) for path in found}
    return [Entry(str(name.with_suffix("")), (path,)) for path, name in names.items()]


def _from_lists(lists: list[Path], segments: Path | None, use: Use, notify: Notify) -> Catalogue:
    contents = {path: "recordings" if path.suffix == ".scp" else lhotse.contents_of(path) for path in lists}
    if cuts := next((path for path in lists if contents[path] == "cuts"), None):
        if segments or lists[1:]:
            raise ValueError(f"{cuts} has cuts, which name their own recordings and times; give it alone")
        entries, stretches = use.of_cuts(read_cuts(cuts), notify)
        return Catalogue("cuts", entries, stretches or None, lists=[cuts])
    supervisions = [path for path in lists if contents[path] == "supervisions"]
    recordings = [path for path in lists if path not in supervisions]
    if len(recordings) != 1 or len(supervisions) + (segments is not None) > 1:
        raise ValueError("one list of recordings is needed, with at most one of segments or supervisions")
    (path,), segments = recordings, segments or next(iter(supervisions), None)
    if path.suffix == ".scp":
        beside = [path.with_name(name) for name in kaldi.FILES if path.with_name(name).is_file()]
        catalogue = Catalogue(
            "kaldi", kaldi.read_wav_scp(path), None, kaldi.read_labels(beside), [path, *beside]
        )
        if not segments and path.name == "wav.scp" and path.with_name("segments").is_file():
            segments = path.with_name("segments")
    else:
        catalogue = Catalogue("lhotse", lhotse.read_recordings(path), lists=[path])
    if segments:
        labels = catalogue.labels
        catalogue.segments = [
            replace(s, labels={**labels.get(s.id, {}), **s.labels}) for s in _read_segments(segments)
        ]
        catalogue.lists.append(segments)
    return catalogue


def _read_segments(path: Path) -> list[Segment]:
    return (
        lhotse.read_supervisions(path) if path.name.endswith(lhotse.SUFFIXES) else kaldi.read_segments(path)
    )


def _group_channels(catalogue: Catalogue) -> dict[str, str]:
    """Return the id that each recording has afterwards."""
    groups: dict[tuple[Any, ...], list[tuple[int, Entry]]] = defaultdict(list)
    for index, entry in enumerate(catalogue.entries):
        if match := _CHANNEL_NAME.fullmatch(entry.id):
            path = entry.inputs[0]
            kin = (path.parent, path.suffix) if catalogue.kind == "files" and isinstance(path, Path) else ()
            groups[match["name"] or match["array"], *kin].append(
                (int(match["number"] or match["place"]), entry)
            )
        else:
            groups[entry.id, index].append((0, entry))
    renamed: dict[str, str] = {}
    catalogue.entries = []
    for (name, *_), numbered in groups.items():
        members = [entry for _, entry in sorted(numbered, key=lambda pair: pair[0])]
        # What only looks like one channel of several keeps its own name.
        catalogue.entries.append(joined(name, members) if members[1:] else members[0])
        renamed |= {member.id: catalogue.entries[-1].id for member in members}
        if members[0].id in catalogue.labels:
            catalogue.labels.setdefault(catalogue.entries[-1].id, catalogue.labels[members[0].id])
    return renamed


def _of_whole_arrays(segments: list[Segment], renamed: dict[str, str], notify: Notify) -> list[Segment]:
    """Kaldi's CHiME-5 and CHiME-6 folders list each utterance once for each channel. One is enough."""
    utterances: dict[object, list[Segment]] = defaultdict(list)
    listings: Counter[object] = Counter()
    for segment in segments:
        bare = _without_channel(segment, renamed.get(segment.recording, segment.recording))
        said = bare.recording, bare.start_s, bare.end_s, bare.labels.get("speaker"), bare.labels.get("text")
        # What one channel lists twice is two utterances.
        listings[said, segment.recording] += 1
        utterances[said, listings[said, segment.recording]].append(segment)
    once, taken = [], {segment.id for segment in segments}
    for copies in utterances.values():
        first = min(copies, key=lambda segment: segment.recording)
        array = renamed.get(first.recording, first.recording)
        if copies[1:] and (bare := _without_channel(first, array)).id not in taken:
            taken.add(bare.id)
            once.append(bare)
        else:
            once.append(replace(first, recording=array))
    if len(once) < len(segments):
        notify(
            f"the {len(segments)} segments repeat utterances for each channel, and are taken as {len(once)}"
        )
    return once


def _without_channel(segment: Segment, array: str) -> Segment:
    """From the recording S02_U01.CH1, the id P05_S02_U01.CH1-0001-0002 becomes P05_S02_U01-0001-0002."""
    if segment.recording == array:
        return segment
    # AMI's channel, such as -01, could be part of a time without the .Array1 before it.
    stem = array[array.rindex(".") :] if segment.recording[len(array)] == "-" else ""
    channel = re.compile(re.escape(stem + segment.recording.removeprefix(array)) + r"(?!\d)")
    labels = dict(segment.labels)
    if isinstance(labels.get("speaker"), str):
        labels["speaker"] = channel.sub(stem, labels["speaker"])
    return replace(segment, id=channel.sub(stem, segment.id) or array, recording=array, labels=labels)


def joined(name: str, members: Iterable[Entry]) -> Entry:
    """Return one recording with the channels of several."""
    entries = list(members)
    refusal = next((entry.refusal for entry in entries if entry.refusal), "")
    inputs = tuple(source for entry in entries for source in entry.inputs)
    picks = tuple(pick for entry in entries for pick in entry.picks)
    rate_hz = next((entry.rate_hz for entry in entries if entry.rate_hz), None)
    return Entry(name, inputs, refusal, picks=picks, rate_hz=rate_hz)


def name_of(paths: list[Path]) -> str:
    """Return the id that the files of one recording would have in a folder."""
    catalogue = Catalogue("files", [Entry(path.stem, (path,)) for path in paths])
    _group_channels(catalogue)
    return catalogue.entries[0].id


def with_playback_files(entries: list[Entry], playback: Path | None, notify: Notify) -> list[Entry]:
    """``playback`` is one recording's file, or a folder in which files are named after the recordings."""
    if playback is None:
        return entries
    if playback.is_dir():
        paired = _paired_by_name(entries, playback, notify)
    else:
        paired = [replace(entry, playback=(playback,)) for entry in entries]
    paired = _without_playback_itself(paired)
    if not playback.is_dir() and (count := sum(not entry.variant for entry in paired)) > 1:
        raise ValueError(f"there are {count} recordings, so --playback needs a folder with a file for each")
    return paired


def _paired_by_name(entries: list[Entry], playback: Path, notify: Notify) -> list[Entry]:
    files = find_audio_files(playback, notify)
    played = Catalogue(
        "files", [Entry(str(path.relative_to(playback).with_suffix("")), (path,)) for path in files]
    )
    _group_channels(played)
    by_name: dict[str, list[Entry]] = defaultdict(list)
    for entry in played.entries:
        by_name[entry.id].append(entry)
    return [
        replace(entry, playback=tuple(path for path in found[0].inputs if isinstance(path, Path)))
        if len(found := by_name[entry.id]) == 1
        else replace(
            entry,
            refusal=entry.refusal
            or f"{playback} needs one playback file named {entry.id}, and has {len(found)}",
        )
        for entry in entries
    ]


def _without_playback_itself(entries: list[Entry]) -> list[Entry]:
    """Playback may lie among the recordings. But one that is its own playback would cancel its talker."""

    def files(sources: Iterable[object]) -> set[object]:
        return {identity_of(source) if isinstance(source, Path) else id(source) for source in sources}

    is_own = [bool(files(entry.inputs) & files(entry.playback)) for entry in entries]
    taken = files(
        path for entry, own in zip(entries, is_own, strict=True) if not own for path in entry.playback
    )
    return [
        replace(entry, refusal="--playback names the recording itself, not what the device played")
        if own
        else entry
        for entry, own in zip(entries, is_own, strict=True)
        if not (entry.inputs and files(entry.inputs) <= taken)
    ]
