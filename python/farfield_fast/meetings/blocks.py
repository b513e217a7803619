"""Which turns are separated together."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from farfield_fast import _core

LONGEST_BLOCK_S, MOST_TALKERS = 30, _core.MAX_CLASSES - 1
Item = TypeVar("Item")


class Turn(NamedTuple):
    talker: str
    start_s: float
    end_s: float


def blocks_of_turns(items: Iterable[Item], turn_of: Callable[[Item], Turn]) -> list[list[Item]]:
    """Group neighbours, which share their context and its model. A longer turn stands alone."""
    blocks: list[list[Item]] = []
    open_block: list[Item] = []
    for item in sorted(items, key=lambda item: (*turn_of(item)[1:], turn_of(item).talker)):
        turn = turn_of(item)
        if turn.end_s - turn.start_s > LONGEST_BLOCK_S:
            blocks.append([item])
        elif open_block and _fit_together([*map(turn_of, open_block), turn]):
            open_block.append(item)
        else:
            blocks.append(open_block := [item])
    return blocks


def _fit_together(turns: list[Turn]) -> bool:
    few = len({turn.talker for turn in turns}) <= MOST_TALKERS
    return few and turns[-1].end_s - turns[0].start_s <= LONGEST_BLOCK_S
