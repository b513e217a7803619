"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(destination: Path) -> Iterator[Path]:
    """Yield a hidden path beside ``destination``, which replaces it if the block succeeds."""
    destination = destination.resolve()  # write through a link, not over it
    if destination.exists() and not destination.is_file():
        raise ValueError(f"{destination} exists and is not a regular file")
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".farfield-{os.urandom(8).hex()}.part")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)
