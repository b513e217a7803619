"""The manifest of an output folder, which several runs may have filled."""

from collections.abc import Iterable
from pathlib import Path

from farfield_fast.corpus.catalogue import Kind
from farfield_fast.corpus.jobs import Job
from farfield_fast.corpus.worker import recording_tag
from farfield_fast.io.writing import mark_of
from farfield_fast.manifests import kaldi, lhotse
from farfield_fast.manifests.results import Result

_FILES = {"files": (), "kaldi": kaldi.FILES, "lhotse": lhotse.FILES}


def manifest_paths(kind: Kind, folder: Path) -> list[Path]:
    return [folder / name for name in _FILES[kind]]


def other_results(kind: Kind, folder: Path, jobs: Iterable[Job]) -> list[Result]:
    """Return what the folder lists of other recordings than the jobs'. Refuse a list that is not ours."""
    present = [path for path in manifest_paths(kind, folder) if path.exists()]
    if not present:
        return []
    main = manifest_paths(kind, folder)[0]
    foreign = ValueError(
        f"{present[0]} is not from an earlier run and will not be replaced; write to another folder"
    )
    if main not in present or folder / "segments" in present:
        raise foreign
    if kind == "kaldi":
        entries, labels = kaldi.read_wav_scp(main), kaldi.read_labels(folder)
    else:
        entries = lhotse.read_recordings(main)
        labels = {s.id: dict(s.labels) for path in present[1:] for s in lhotse.read_supervisions(path)}
    redone, results = {recording_tag(job.entry) for job in jobs}, []
    for entry in entries:
        if not isinstance(listed := entry.inputs[0], Path):
            raise foreign
        path = folder / listed.name
        mark = mark_of(path)
        if not mark and (path.exists() or listed.parent.resolve() != folder.resolve()):
            raise foreign
        if mark and mark.whole and mark.text.partition("_")[0] not in redone:
            results.append(Result(entry.id, path, mark.samples, mark.rate_hz, labels.get(entry.id, {})))
    return results


def write_manifest(kind: Kind, folder: Path, earlier: list[Result], fresh: list[Result]) -> None:
    results = sorted(
        {result.id: result for result in (*earlier, *fresh)}.values(), key=lambda result: result.id
    )
    if kind != "files":
        (kaldi.write_folder if kind == "kaldi" else lhotse.write_manifests)(folder, results)
