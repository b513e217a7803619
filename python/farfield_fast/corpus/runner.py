"""Running jobs on this machine's cores."""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace

from farfield_fast._arrays import RealArray, thread_count
from farfield_fast.corpus.jobs import Job
from farfield_fast.io.reading import Recording
from farfield_fast.io.writing import write_audio
from farfield_fast.modes.recordings import enhance_source
from farfield_fast.modes.settings import Settings

# Takes the share of one job that has just been done.
Advance = Callable[[float], None]


@dataclass
class Outcome:
    job: Job
    notes: list[str] = field(default_factory=list)
    error: Exception | None = None


def run_job(job: Job, settings: Settings, advance: Advance) -> Outcome:
    """Enhance one recording. A fault in its files is returned, so that others can go on."""
    outcome = Outcome(job)

    def pieces(recording: Recording) -> Iterator[RealArray]:
        for piece in enhance_source(recording, settings, outcome.notes.append):
            yield piece
            advance(len(piece) / recording.samples)

    try:
        with Recording(list(job.inputs), outcome.notes.append) as recording:
            layout = recording.samples, recording.rate_hz, recording.subtype
            write_audio(job.output, pieces(recording), *layout, outcome.notes.append)
    except (ValueError, OSError) as error:
        outcome.error = error
    return outcome


def run_jobs(jobs: list[Job], settings: Settings, advance: Advance) -> Generator[Outcome, None, None]:
    """Yield outcomes as they come. Cores go to whole recordings first, which share nothing."""
    cores = thread_count(settings.threads)
    workers = max(min(cores, len(jobs)), 1)
    each, stopping = replace(settings, threads=cores // workers), threading.Event()

    def advance_or_stop(share: float) -> None:
        if stopping.is_set():
            raise CancelledError
        advance(share)

    pool = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(run_job, job, each, advance_or_stop) for job in jobs]):
            yield future.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
