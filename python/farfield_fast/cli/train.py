"""``farfield train``"""

from pathlib import Path

import click

from farfield_fast._arrays import thread_count

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--speech", multiple=True, required=True, type=_FOLDER, help="A folder of dry speech.")
@click.option("--noise", multiple=True, required=True, type=_FOLDER, help="A folder of noise.")
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder."
)
@click.option(
    "--criterion",
    type=click.Choice(["log-mel", "cross-entropy"]),
    default="log-mel",
    show_default=True,
    help="log-mel trains through the beamformer, after a start on cross-entropy.",
)
@click.option("--steps", type=click.IntRange(1), default=10000, show_default=True)
@click.option("--batch", type=click.IntRange(1, 256), default=6, show_default=True, help="Mixtures of 9 s.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--device", help="A Torch device; the default is a GPU if there is one.")
@click.option("--workers", type=click.IntRange(0), help="Processes that simulate rooms; half of the cores.")
def train(
    speech: tuple[Path, ...],
    noise: tuple[Path, ...],
    output: Path,
    criterion: str,
    steps: int,
    batch: int,
    seed: int,
    device: str | None,
    workers: int | None,
) -> None:
    """Train the mask network and write OUTPUT/masks.ffw. Run it again to resume."""
    try:
        import torch

        from farfield_fast.training import trainer
    except ModuleNotFoundError as error:
        raise ValueError(f"training needs {error.name}: pip install 'farfield-fast[train]'") from error
    cores = thread_count(None)
    workers = cores // 2 if workers is None else workers
    torch.set_num_threads(max(cores - workers, 1))
    torch.set_flush_denormal(True)
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"the device {device!r} cannot be used: {str(error).splitlines()[0]}") from error
    recipe = trainer.Recipe(steps, batch, criterion == "log-mel", seed)
    click.echo(trainer.train(list(speech), list(noise), output, recipe, device, workers))
