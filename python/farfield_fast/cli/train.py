"""``farfield train``"""

from pathlib import Path

import click

from farfield_fast.basics.arrays import thread_count
from farfield_fast.basics.extras import needs_extra

_STEPS = {"built-in": 33000, "postfilter": 13000, "paper": 5000}
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--speech", multiple=True, required=True, type=_FOLDER, help="A folder of dry speech.")
@click.option("--noise", multiple=True, required=True, type=_FOLDER, help="A folder of noise.")
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder."
)
@click.option("--network", type=click.Choice(list(_STEPS)), default="built-in", show_default=True)
@click.option(
    "--normalization",
    type=click.Choice(["utterance", "online-batch", "intra-frame"]),
    help="Of the paper's network; the default, utterance, cannot run in frame mode.",
)
@click.option(
    "--criterion",
    type=click.Choice(["log-mel", "cross-entropy"]),
    default="log-mel",
    show_default=True,
    help="log-mel trains through the beamformer, after a start on cross-entropy.",
)
@click.option(
    "--start-from",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A weights file to teach further, in place of random weights.",
)
@click.option(
    "--steps", type=click.IntRange(1), help=", ".join(f"{n} for {name}" for name, n in _STEPS.items())
)
@click.option(
    "--batch", type=click.IntRange(1, 256), default=8, show_default=True, help="Mixtures in a step."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--device", help="A Torch device; the default is a GPU if there is one.")
@click.option("--workers", type=click.IntRange(0), help="Processes that simulate rooms; half of the cores.")
def train(
    speech: tuple[Path, ...],
    noise: tuple[Path, ...],
    output: Path,
    network: str,
    normalization: str | None,
    criterion: str,
    start_from: Path | None,
    steps: int | None,
    batch: int,
    seed: int,
    device: str | None,
    workers: int | None,
) -> None:
    """Train a network and write it to OUTPUT. Run it again to resume."""
    if normalization and network != "paper":
        raise ValueError("--normalization is for --network paper")
    if criterion != "log-mel" and network == "postfilter":
        raise ValueError("the postfilter has no other criterion")
    with needs_extra("train", "training"):
        import torch

        from farfield_fast.training import trainer
    cores = thread_count(None)
    workers = cores // 2 if workers is None else workers
    torch.set_num_threads(min(max(cores - workers, 1), torch.get_num_threads()))
    torch.set_flush_denormal(True)
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"the device {device!r} cannot be used: {str(error).splitlines()[0]}") from error
    recipe = trainer.Recipe(
        steps or _STEPS[network],
        batch,
        criterion == "log-mel",
        seed,
        network,
        normalization or "utterance",
        start_from,
    )
    for path in trainer.train(list(speech), list(noise), output, recipe, device, workers):
        click.echo(path)
