"""Audio files as sources that are read in blocks."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from farfield_fast._arrays import RealArray, as_audio, check_channel_count, checked_rate
from farfield_fast.io.wav import SIGNATURE_BYTES, WavHeader, is_wav, read_header, starts_tag
from farfield_fast.modes.source import ArraySource, SeekableSource
from farfield_fast.notes import Notify

MAX_LENGTH_DIFFERENCE_S = 1.0
_SUBTYPES = {
    "u8": "PCM_U8",
    "s16": "PCM_16",
    "s24": "PCM_24",
    "s32": "PCM_32",
    "f32": "FLOAT",
    "f64": "DOUBLE",
}


class Recording(ExitStack):
    """One file, or several files that hold the channels of one recording, in order."""

    def __init__(self, paths: list[Path], notify: Notify, piped: Collection[Path] = ()) -> None:
        """The ``piped`` ones came through a pipe, so their headers cannot know their length."""
        super().__init__()
        with ExitStack() as opened:
            files = [_open(path, opened, (lambda _: None) if path in piped else notify) for path in paths]
            self._parts, self.subtype = [source for source, _ in files], files[0][1]
            self.rate_hz = self._parts[0].rate_hz
            self.channels = sum(part.channels for part in self._parts)
            self.samples = max(part.samples for part in self._parts)
            check_channel_count(self.channels)
            for path, part in zip(paths, self._parts, strict=True):
                if part.rate_hz != self.rate_hz:
                    raise ValueError(
                        f"{path} is at {part.rate_hz} Hz, but {paths[0]} is at {self.rate_hz} Hz"
                    )
            for path, part in zip(paths, self._parts, strict=True):
                missing_s = (self.samples - part.samples) / self.rate_hz
                if missing_s > MAX_LENGTH_DIFFERENCE_S:
                    raise ValueError(
                        f"{path} is {missing_s:.1f} s shorter than the others, so these are not the channels "
                        "of one recording; to enhance each file on its own, give a folder as the output"
                    )
                if missing_s:
                    notify(f"{path} is {missing_s:.3g} s shorter than the others and was padded")
            if len(paths) > 1 and max(part.channels for part in self._parts) > 2:
                notify(
                    f"{len(paths)} files are taken as one recording of {self.channels} channels; "
                    "to enhance each on its own, give a folder as the output"
                )
            self.push(opened.pop_all())
        self._position = 0

    def seek(self, position: int) -> None:
        for part in self._parts:
            part.seek(min(position, part.samples))
        self._position = position

    def read(self, count: int) -> RealArray:
        audio, row = np.zeros((self.channels, count), np.float32), 0
        for part in self._parts:
            if available := min(count, max(part.samples - self._position, 0)):
                audio[row : row + part.channels, :available] = part.read(available)
            row += part.channels
        self._position += count
        return audio


class _DecodedFile:
    def __init__(self, path: Path, sound: soundfile.SoundFile) -> None:
        self._path, self._sound = path, sound
        self.channels, self.samples, self.rate_hz = sound.channels, sound.frames, sound.samplerate

    def seek(self, position: int) -> None:
        try:
            self._sound.seek(position)
        except soundfile.LibsndfileError as error:
            raise ValueError(f"{self._path} is damaged: {error.error_string}") from None

    def read(self, count: int) -> RealArray:
        try:
            # NumPy converts the commonest format several times faster than libsndfile does.
            dtype = "int16" if self._sound.subtype == "PCM_16" else "float32"
            audio = as_audio(self._sound.read(count, dtype, always_2d=True)).T
        except soundfile.LibsndfileError as error:
            raise ValueError(f"{self._path} is damaged: {error.error_string}") from None
        if audio.shape[1] < count:
            raise ValueError(f"{self._path} is damaged: it ends before its stated length")
        return audio


class _MisstatedWav:
    def __init__(self, file: BinaryIO, header: WavHeader) -> None:
        self._file, self._format, self._start = file, header.format, file.tell()
        self.channels, self.rate_hz = header.format.channels, header.format.rate_hz
        self.samples = header.data_bytes // header.format.frame_bytes

    def seek(self, position: int) -> None:
        self._file.seek(self._start + position * self._format.frame_bytes)

    def read(self, count: int) -> RealArray:
        return self._format.decode(self._file.read(count * self._format.frame_bytes))


def _open(path: Path, opened: ExitStack, notify: Notify) -> tuple[SeekableSource, str]:
    """Return the file's audio and its libsndfile subtype."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file; `farfield stream` reads pipes")
    file = opened.enter_context(path.open("rb", buffering=0))
    source: SeekableSource
    if header := _corrected_header(file, path.stat().st_size):
        notify(f"{path} states the wrong length and was read to its end")
        source, subtype = _MisstatedWav(file, header), _SUBTYPES[header.format.encoding]
    else:
        file.seek(0)
        try:
            sound = opened.enter_context(soundfile.SoundFile(file.fileno(), closefd=False))
            source, subtype = _DecodedFile(path, sound), sound.subtype
            if sound.format == "MP3":  # libsndfile garbles MP3 that is read in blocks
                source = ArraySource(sound.read(dtype="float32", always_2d=True).T, sound.samplerate)
        except soundfile.LibsndfileError as error:
            raise ValueError(f"{path} cannot be read as audio: {error.error_string}") from None
    try:
        check_channel_count(source.channels)
        checked_rate(source.rate_hz)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not source.samples:
        raise ValueError(f"{path} holds no samples")
    if source.samples >= 1 << 62:  # libsndfile's mark for a length that the file does not state
        raise ValueError(f"{path} does not state its length; convert it to WAV")
    return source, subtype


def _corrected_header(file: BinaryIO, file_bytes: int) -> WavHeader | None:
    """Return the true header of a WAV file that misstates its length, leaving the file at its data."""
    if not is_wav(file.read(SIGNATURE_BYTES)):
        return None
    file.seek(0)
    try:
        header = read_header(file.read)
    except ValueError:
        return None  # libsndfile knows more encodings, and names the cause if it fails too
    start, stated = file.tell(), header.data_bytes
    present = file_bytes - start
    if stated <= present:
        # What follows the samples must be a chunk or a tag, or else it is more samples.
        file.seek(start + stated)
        if present - stated < 9 or starts_tag(file.read(9), present - stated):
            return None
    file.seek(start)
    return WavHeader(header.format, present)
