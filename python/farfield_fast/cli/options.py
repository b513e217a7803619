"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from farfield_fast.blocking.blocker import NOISE_ESTIMATES, BlockingMatrix, Wiener
from farfield_fast.blocking.pair import Pair
from farfield_fast.modes.stream import Segments

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _two_channels(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    first, _, second = (part.strip() for part in text.partition(","))
    if not (first.isdecimal() and second.isdecimal()):
        raise click.BadParameter(f"needs two channel numbers, such as 0,1; got {text!r}")
    return int(first), int(second)


DIRECTION_OPTIONS: list[Decorator] = [
    click.option("--pair", callback=_two_channels, help="The two channels for blocking-wiener, such as 0,2."),
    click.option(
        "--tdoa", type=float, help="Seconds by which the pair's second channel hears the talker later."
    ),
    click.option("--angle", type=float, help="Or the talker's degrees from broadside, with --spacing."),
    click.option("--spacing", type=float, help="Metres between the pair's microphones."),
]


def with_options(options: list[Decorator]) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def chain_options(methods: tuple[str, ...], modes: tuple[str, ...]) -> Decorator:
    """The options that `library_options` translates."""
    path = click.Path(path_type=Path)
    return with_options(
        [
            click.option("--method", type=click.Choice(methods), default=methods[0], show_default=True),
            click.option("--mode", type=click.Choice(modes), default=modes[0], show_default=True),
            click.option("--masks", type=path, help="Weights from `farfield train` for the network."),
            click.option(
                "--dereverb/--no-dereverb", default=True, help="Remove late reverberation (default)."
            ),
            click.option(
                "--check-channels/--no-check-channels",
                default=True,
                help="Leave out faulty channels (default).",
            ),
            click.option(
                "--zero-delay", is_flag=True, help="Segment mode: use the previous segment's weights."
            ),
            *DIRECTION_OPTIONS,
            click.option("--blocker", type=path, help="Fixed filters from `farfield fit-blocker`."),
            click.option(
                "--noise-estimate",
                type=click.Choice(NOISE_ESTIMATES),
                help="Of blocking-wiener; all-pass is eq. 19.",
            ),
        ]
    )


def library_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords that `Settings` and `Stream` take."""
    chosen = dict(options)
    known = [chosen.pop(name) for name in ("pair", "tdoa", "angle", "spacing")]
    blocker, noise_estimate = chosen.pop("blocker"), chosen.pop("noise_estimate")
    if any(value is not None for value in (*known, blocker, noise_estimate)):
        wiener = Wiener(noise_estimate=noise_estimate or Wiener.noise_estimate)
        channels, tdoa_s, angle_deg, spacing_m = known
        chosen["pair"] = Pair(
            channels, tdoa_s, angle_deg, spacing_m, blocker and BlockingMatrix.load(blocker), wiener
        )
    if chosen.pop("zero_delay"):
        chosen["segments"] = Segments(delayed=False)
    return chosen
