"""Working out which files make which outputs."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from farfield_fast.io.discovery import find_audio_files
from farfield_fast.io.writing import output_format

# NAME.CH1.wav as in CHiME, where CH0 is the close-talk microphone, and NAME.Array1-01.wav as in AMI.
_CHANNEL_FILE = re.compile(r"(?P<name>.+)\.CH(?P<number>0*[1-9]\d*)|(?P<array>.+\.Array\d+)-(?P<place>\d+)")


@dataclass(frozen=True)
class Job:
    inputs: tuple[Path, ...]  # the channels of one recording, in order
    output: Path

    @property
    def name(self) -> str:
        return str(self.inputs[0]) + (f" and {len(self.inputs) - 1} more" if self.inputs[1:] else "")


def plan_jobs(inputs: list[Path], output: Path, to_folder: bool) -> list[Job]:
    """With an output file the inputs are one recording; with a folder each becomes NAME.wav in it."""
    if not to_folder:
        output_format(output)
        if folder := next((path for path in inputs if path.is_dir()), None):
            raise ValueError(f"{folder} is a folder, so the output must be one too; got {output}")
        jobs = [Job(tuple(inputs), output)]
    else:
        names = {path: Path(path.name) for path in inputs if not path.is_dir()}
        for folder in filter(Path.is_dir, inputs):
            names |= {path: path.relative_to(folder) for path in find_audio_files(folder)}
        jobs = _grouped(names, output)
    check_outputs(jobs)
    return jobs


def check_outputs(jobs: list[Job]) -> None:
    """Refuse outputs that would replace an input or each other."""
    sources = {_identity(path) for job in jobs for path in job.inputs}
    owners: dict[Path, Job] = {}
    for job in jobs:
        if _identity(job.output) in sources:
            raise ValueError(f"{job.output} is an input and will not be replaced; write outside the inputs")
        if (other := owners.setdefault(job.output, job)) is not job:
            raise ValueError(f"{other.name} and {job.name} would both be written to {job.output}")


def _identity(path: Path) -> object:
    """The same for all names of a file, through links and on disks that ignore case."""
    try:
        status = path.stat()
    except OSError:
        return path.resolve()
    return status.st_dev, status.st_ino


def _grouped(names: dict[Path, Path], output: Path) -> list[Job]:
    groups: dict[tuple[Path, Path], list[tuple[int, Path]]] = defaultdict(list)
    for path, name in names.items():
        if match := _CHANNEL_FILE.fullmatch(name.stem):
            stem, number = match["name"] or match["array"], int(match["number"] or match["place"])
            groups[path.with_name(f"{stem}.*{path.suffix}"), name.with_name(stem + ".wav")].append(
                (number, path)
            )
        else:
            groups[path, name.with_suffix(".wav")].append((0, path))
    return [
        # A file that only looks like one channel of several keeps its own name.
        Job(tuple(path for _, path in sorted(members)), output / name)
        if members[1:]
        else Job((members[0][1],), output / names[members[0][1]].with_suffix(".wav"))
        for (_, name), members in groups.items()
    ]
