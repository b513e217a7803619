"""Doing one job, on whichever thread or machine."""

import hashlib
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from farfield_fast._arrays import RealArray
from farfield_fast.corpus.jobs import Cut, Job
from farfield_fast.io.reading import Recording
from farfield_fast.io.writing import mark_of, write_audio
from farfield_fast.manifests.entries import Command, Entry
from farfield_fast.manifests.results import Result
from farfield_fast.modes.source import samples_between
from farfield_fast.notes import Notify, each_once

# Takes the share of one job that has just been done.
Advance = Callable[[float], None]


class Stopped(BaseException):
    """Raised by an `Advance` to abandon the job."""


class Output(NamedTuple):
    pieces: Iterable[RealArray]
    samples: int
    rate_hz: int


class Work(Protocol):
    def render(
        self, recording: Recording, job: Job, cuts: list[Cut], threads: int, notify: Notify
    ) -> Iterator[Output]:
        """Yield the audio of each cut of a group. All have samples in the recording."""


@dataclass(frozen=True)
class Task:
    work: Work
    recipe: str | None  # stands for all settings that shape the output; None: outputs get no mark
    overwrite: bool = False
    allow_commands: bool = False


@dataclass
class Outcome:
    job: Job
    results: list[Result] = field(default_factory=list)
    kept: int = 0  # how many of those an earlier run made
    notes: list[str] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)
    seconds: float = 0


def run_job(job: Job, task: Task, threads: int, advance: Advance = lambda share: None) -> Outcome:
    """A fault is returned, so that other jobs can go on."""
    outcome, start = Outcome(job), time.monotonic()
    try:
        with ExitStack() as opened:
            _Run(outcome, task, threads, advance, opened).all_groups()
    except Exception as error:
        outcome.errors.append(error)
    outcome.seconds = time.monotonic() - start
    return outcome


def version_of(source: Path | Command) -> str:
    """Changes when the file does."""
    if isinstance(source, Command):
        return repr(source)
    status = source.stat()
    return repr((str(source.resolve()), status.st_size, status.st_mtime_ns))


def recording_tag(entry: Entry) -> str:
    """Starts the mark of each of the recording's outputs."""
    return _digest(entry.id)


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


class _Run:
    def __init__(
        self, outcome: Outcome, task: Task, threads: int, advance: Advance, opened: ExitStack
    ) -> None:
        self._outcome, self._task, self._threads, self._advance = outcome, task, threads, advance
        self._job, self._opened, self._notify = outcome.job, opened, each_once(outcome.notes.append)
        _check_readable(self._job.entry, task.allow_commands)
        origin = task.recipe, [version_of(source) for source in self._job.entry.inputs], self._job.guide
        self._origin, self._cut_count = (
            _digest(origin),
            len(self._job.cuts),
        )

    def all_groups(self) -> None:
        recording = None
        for group in self._job.groups:
            finished = {cut: result for cut in group if (result := self._finished(cut))}
            self._outcome.results += finished.values()
            self._outcome.kept += len(finished)
            if len(finished) == len(group):
                continue
            recording = recording or self._open()
            cuts = [cut for cut in group if self._has_samples(cut, recording)]
            try:
                outputs = self._task.work.render(recording, self._job, cuts, self._threads, self._notify)
                for cut, output in zip(cuts, outputs, strict=True):
                    if cut not in finished:
                        self._write(cut, output, recording.subtype)
            except (ValueError, OSError) as error:
                self._outcome.errors.append(error)

    def _mark(self, cut: Cut) -> str:
        segment = cut.segment
        contents = _digest(self._origin, segment.id, segment.start_s, segment.end_s)
        return f"{recording_tag(self._job.entry)}_{contents}"

    def _finished(self, cut: Cut) -> Result | None:
        found = None if self._task.overwrite or self._task.recipe is None else mark_of(cut.output)
        if found and found.whole and found.text == self._mark(cut):
            return Result(cut.segment.id, cut.output, found.samples, found.rate_hz, cut.segment.labels)
        return None

    def _has_samples(self, cut: Cut, recording: Recording) -> bool:
        segment, length_s = cut.segment, recording.samples / recording.rate_hz
        if not samples_between(recording, segment.start_s, segment.end_s):
            self._notify(f"{segment.id} is skipped: it has no samples in the recording's {length_s:.2f} s")
            return False
        if length_s + 0.5 < segment.end_s < float("inf"):
            self._notify(f"{segment.id} is cut short at the recording's end, {length_s:.2f} s")
        return True

    def _write(self, cut: Cut, output: Output, subtype: str) -> None:
        def pieces() -> Iterator[RealArray]:
            for piece in output.pieces:
                yield piece
                self._advance(len(piece) / output.samples / self._cut_count)

        hidden_inputs = any(isinstance(source, Command) for source in self._job.entry.inputs)
        if hidden_inputs and not self._task.overwrite and cut.output.exists() and not mark_of(cut.output):
            raise ValueError(
                f"{cut.output} may be what the command reads, and is replaced only with --overwrite"
            )
        mark = None if self._task.recipe is None else self._mark(cut)
        write_audio(cut.output, pieces(), output.samples, output.rate_hz, subtype, self._notify, mark)
        self._outcome.results.append(Result(cut.segment.id, cut.output, *output[1:], cut.segment.labels))

    def _open(self) -> Recording:
        inputs = self._job.entry.inputs
        paths = [source if isinstance(source, Path) else self._output_of(source) for source in inputs]
        piped = [path for path in paths if path not in inputs]
        return self._opened.enter_context(Recording(paths, self._notify, piped))

    def _output_of(self, command: Command) -> Path:
        file = self._opened.enter_context(tempfile.NamedTemporaryFile(prefix="output-of-command-"))  # noqa: SIM115
        run = subprocess.run(
            command.text,
            shell=True,
            cwd=command.folder,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.PIPE,
        )
        if run.returncode:
            last_words = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ValueError(f"its command ended with status {run.returncode}: {last_words}")
        return Path(file.name)


def _check_readable(entry: Entry, allow_commands: bool) -> None:
    if entry.refusal:
        raise ValueError(entry.refusal)
    if not allow_commands and any(isinstance(source, Command) for source in entry.inputs):
        raise ValueError("its audio comes from a command, which is run only with --allow-commands")
