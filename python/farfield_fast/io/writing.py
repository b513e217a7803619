"""Writing one channel to a file, whole or not at all."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from farfield_fast._arrays import RealArray
from farfield_fast.io.atomic import atomic_path
from farfield_fast.notes import Notify

FORMATS = {".wav": "WAV", ".flac": "FLAC"}
_SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_SET_ADD_PEAK_CHUNK = 0x1050
MAX_WAV_BYTES = (1 << 32) - 4096


class Mark(NamedTuple):
    text: str
    samples: int
    rate_hz: int
    whole: bool


def mark_of(path: Path) -> Mark | None:
    """Return what `write_audio` marked a file with."""
    if not os.path.isfile(path):  # noqa: PTH113, since Path.is_file raises for a name that is too long
        return None
    try:
        with path.open("rb") as file, soundfile.SoundFile(file.fileno(), closefd=False) as sound:
            found = re.fullmatch(r"farfield (\w+) (\d+)", sound.comment)
            return (
                Mark(found[1], sound.frames, sound.samplerate, int(found[2]) == sound.frames)
                if found
                else None
            )
    except (OSError, soundfile.LibsndfileError):
        return None


def output_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"the output must end in {' or '.join(FORMATS)}, got {path}")
    return FORMATS[path.suffix.lower()]


def write_audio(
    path: Path,
    pieces: Iterable[RealArray],
    samples: int,
    rate_hz: int,
    like_subtype: str,
    notify: Notify,
    mark: str | None = None,
) -> None:
    """Write ``samples`` samples, in the input's sample format where the file type has it."""
    container = output_format(path)
    subtype = like_subtype if like_subtype in _SAMPLE_BYTES else "PCM_16"
    if not soundfile.check_format(container, subtype):
        subtype = "PCM_24"
    if container == "WAV" and samples * _SAMPLE_BYTES[subtype] > MAX_WAV_BYTES:
        container = "RF64"
    clipped = False
    try:
        with (
            atomic_path(path) as partial,
            partial.open("wb", buffering=0) as file,
            soundfile.SoundFile(file.fileno(), "w", rate_hz, 1, subtype, None, container, False) as sound,
        ):
            # The PEAK chunk of float files holds the time, and would make each run's bytes differ.
            soundfile._snd.sf_command(sound._file, _SET_ADD_PEAK_CHUNK, soundfile._ffi.NULL, 0)
            if mark:
                sound.comment = f"farfield {mark} {samples}"
            for piece in pieces:
                if subtype.startswith("PCM") and piece.size and abs(piece).max() > 1:
                    piece, clipped = np.clip(piece, -1, 1), True
                sound.write(piece)
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
        raise OSError(f"{path} cannot be written; is the disk full?") from error
    if clipped:
        notify("peaks of the output were clipped at full scale")
