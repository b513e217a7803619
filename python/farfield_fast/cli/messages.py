"""What the command prints on standard error."""

import sys
import threading
import time
from typing import Any

import click


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return one_line(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    return one_line(str(error))


def one_line(text: str) -> str:
    """Escape what a file name could hold that a terminal would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def note(message: str) -> None:
    click.echo(one_line(message), err=True)


class Progress:
    """A bar that appears, on a terminal, once the work has taken a second. Threads may share it."""

    def __init__(self, total: float) -> None:
        self._total, self._done, self._start = total, 0.0, time.monotonic()
        self._bar: Any = None
        self._lock = threading.Lock()

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done = min(self._done + amount, self._total)
            if self._bar is None and sys.stderr.isatty() and time.monotonic() - self._start > 1:
                from tqdm import tqdm  # a short run should not pay for this import

                layout = "{percentage:3.0f}%|{bar}| {remaining} left"
                self._bar = tqdm(total=self._total, initial=self._done, bar_format=layout, leave=False)
            if self._bar is not None:
                self._bar.update(self._done - self._bar.n)

    def note(self, message: str) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.clear()
            note(message)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
