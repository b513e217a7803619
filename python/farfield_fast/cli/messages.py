"""What the command prints on standard error."""

import sys
import threading
import time
from collections.abc import Hashable, Mapping
from typing import Any

import click

_LOG_INTERVAL_S = 15


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return one_line(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    expected = isinstance(error, ValueError | OSError | ImportError)
    return one_line(str(error) if expected else f"{type(error).__name__}: {error}")


def one_line(text: str) -> str:
    """Escape what a file name could hold that a terminal would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def note(message: str) -> None:
    click.echo(one_line(message), err=True)


class Progress:
    """The share done and the time left: a bar on a terminal, or a line now and then in a log.

    It appears once the work has taken a while. Threads may share it.
    """

    def __init__(self, sizes: Mapping[Hashable, float]) -> None:
        self._sizes, self._left = sizes, dict(sizes)
        self._total, self._done, self._skipped = sum(sizes.values()), 0.0, 0.0
        self._start = self._shown = time.monotonic()
        self._bar: Any = None
        self._lock, self._on_terminal = threading.Lock(), sys.stderr.isatty()

    def advance(self, part: Hashable, share: float) -> None:
        with self._lock:
            amount = min(share * self._sizes[part], self._left[part])
            self._left[part] -= amount
            self._done += amount
            self._show()

    def finish(self, part: Hashable, worked: bool) -> None:
        """A part that took no work says nothing about the time that the rest will take."""
        if not worked:
            with self._lock:
                self._skipped += self._left[part]
        self.advance(part, 1)

    def note(self, message: str) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.clear()
            note(message)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _show(self) -> None:
        now, worked = time.monotonic(), self._done - self._skipped
        interval_s = _LOG_INTERVAL_S if not self._on_terminal else 1 if self._bar is None else 0.1
        if now - self._shown < interval_s or worked <= 0:
            return
        from tqdm import tqdm  # a short run should not pay for this import

        share, self._shown = min(self._done / self._total, 1), now
        left = tqdm.format_interval((1 - share) * self._total / worked * (now - self._start)) + " left"
        if not self._on_terminal:
            note(f"{share:.0%} done, {left}")
            return
        if self._bar is None:
            self._bar = tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {desc}", leave=False)
        self._bar.n = share
        self._bar.set_description_str(left)
