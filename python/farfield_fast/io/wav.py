"""WAV headers whose sizes cannot be trusted: from pipes and from recorders that were killed.

libsndfile believes the stated size, and so returns too little or nothing.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

from farfield_fast.io.pcm import PcmFormat

SIGNATURE_BYTES = 12
_ENCODINGS = {(1, 8): "u8", (1, 16): "s16", (1, 24): "s24", (1, 32): "s32", (3, 32): "f32", (3, 64): "f64"}
_EXTENSIBLE, _MAX_HEADER_BYTES = 0xFFFE, 1 << 24


class WavHeader(NamedTuple):
    format: PcmFormat
    data_bytes: int


def is_wav(start: bytes) -> bool:
    return start[:4] in (b"RIFF", b"RF64") and start[8:SIGNATURE_BYTES] == b"WAVE"


def read_header(read: Callable[[int], bytes]) -> WavHeader:
    """Consume everything up to the first sample. ``read(n)`` returns less only at the end."""
    budget = _MAX_HEADER_BYTES

    def take(count: int) -> bytes:
        nonlocal budget
        budget -= count
        if budget < 0:
            raise ValueError(f"the WAV header is longer than {_MAX_HEADER_BYTES >> 20} MB")
        if len(data := read(count)) < count:
            raise ValueError("the WAV header is cut short")
        return data

    take(SIGNATURE_BYTES)
    pcm, long_size = None, None
    while True:
        name, size = struct.unpack("<4sI", take(8))
        if name == b"data":
            if pcm is None:
                raise ValueError("the WAV header gives no format")
            return WavHeader(pcm, size if long_size is None else long_size)
        body = take(size + size % 2)
        if name == b"ds64" and size >= 16:
            long_size = int.from_bytes(body[8:16], "little")
        elif name == b"fmt " and size >= 16:
            pcm = _format(body)


def _format(chunk: bytes) -> PcmFormat:
    tag, channels, rate_hz, _, frame_bytes, _ = struct.unpack_from("<HHIIHH", chunk)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(chunk[24:26], "little")
    bits = 8 * frame_bytes // max(channels, 1)
    if (tag, bits) not in _ENCODINGS:
        raise ValueError(f"the WAV data is not plain PCM (format tag {tag}, {bits} bits)")
    return PcmFormat(channels, rate_hz, _ENCODINGS[tag, bits])


def starts_tag(data: bytes, room_bytes: int) -> bool:
    """Whether what follows a file's stated samples, perhaps after a pad byte, is other than more samples."""
    for start in data, data[1:]:
        named = all(32 <= byte < 127 for byte in start[:4])
        if start[:3] in (b"ID3", b"TAG") or (named and int.from_bytes(start[4:8], "little") <= room_bytes):
            return True
    return False
