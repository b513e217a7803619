"""Writing one channel to a file, whole or not at all."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile

from farfield_fast._arrays import RealArray
from farfield_fast.io.atomic import atomic_path
from farfield_fast.notes import Notify

FORMATS = {".wav": "WAV", ".flac": "FLAC"}
_SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
MAX_WAV_BYTES = (1 << 32) - 4096


def output_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"the output must end in {' or '.join(FORMATS)}, got {path}")
    return FORMATS[path.suffix.lower()]


def write_audio(
    path: Path, pieces: Iterable[RealArray], samples: int, rate_hz: int, like_subtype: str, notify: Notify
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
            for piece in pieces:
                if subtype.startswith("PCM") and piece.size and abs(piece).max() > 1:
                    piece, clipped = np.clip(piece, -1, 1), True
                sound.write(piece)
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
        raise OSError(f"{path} cannot be written; is the disk full?") from error
    if clipped:
        notify("peaks of the output were clipped at full scale")
