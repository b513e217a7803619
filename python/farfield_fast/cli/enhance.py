"""``farfield enhance``"""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from farfield_fast.cli.messages import Progress, describe_error
from farfield_fast.cli.options import chain_options, library_options
from farfield_fast.corpus.jobs import plan_jobs
from farfield_fast.corpus.runner import run_jobs
from farfield_fast.modes.settings import METHODS, MODES, Reference, Settings


def _reference(_context: click.Context, _option: click.Parameter, text: str | None) -> Reference:
    if text is None:
        return None
    if text != "best" and not text.isdecimal():
        raise click.BadParameter(f"needs a channel number or 'best', got {text!r}")
    return "best" if text == "best" else int(text)


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(), help="A .wav or .flac file, or a folder.")
@chain_options(METHODS, MODES)
@click.option("--reference", callback=_reference, help="The channel whose view is kept, from 0, or 'best'.")
@click.option("--threads", type=click.IntRange(1), help="The default is one for each core.")
def enhance(inputs: tuple[Path, ...], output: str, **options: Any) -> None:
    """Enhance a file, the per-channel files of one recording, or folders of recordings.

    With a file as the output, all INPUTS are channels of one recording. With a folder, each
    recording becomes NAME.wav in it.
    """
    settings, destination = Settings(**library_options(options)), Path(output)
    settings.mask_source()  # once here, not as a failure of every recording
    to_folder = output.endswith(os.sep) or destination.is_dir() or not destination.suffix
    jobs = plan_jobs(list(inputs), destination, to_folder)
    failures = 0
    with (
        closing(Progress(len(jobs))) as progress,
        closing(run_jobs(jobs, settings, progress.advance)) as outcomes,
    ):
        for outcome in outcomes:
            if outcome.error is None:
                for message in outcome.notes:
                    progress.note(f"{outcome.job.name}: {message}")
                continue
            failures += 1
            cause = describe_error(outcome.error)
            named = any(str(path) in cause for path in (*outcome.job.inputs, outcome.job.output))
            progress.note(f"Error: {cause}" if named else f"Error: {outcome.job.name}: {cause}")
        if failures and len(jobs) > 1:
            progress.note(f"{failures} of {len(jobs)} recordings failed")
    sys.exit(1 if failures else 0)
