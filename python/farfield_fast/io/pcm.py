"""Raw little-endian PCM."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from farfield_fast._arrays import RealArray, as_audio, check_channel_count, checked_rate

SAMPLE_BYTES = {"u8": 1, "s16": 2, "s24": 3, "s32": 4, "f32": 4, "f64": 8}
_DTYPES = {"u8": "u1", "s16": "<i2", "s24": "<i4", "s32": "<i4", "f32": "<f4", "f64": "<f8"}


@dataclass(frozen=True)
class PcmFormat:
    channels: int
    rate_hz: int
    encoding: str  # a key of SAMPLE_BYTES

    def __post_init__(self) -> None:
        check_channel_count(self.channels)
        checked_rate(self.rate_hz)

    @property
    def frame_bytes(self) -> int:
        return self.channels * SAMPLE_BYTES[self.encoding]

    def decode(self, data: bytes) -> RealArray:
        """Return whole interleaved frames as (channels, samples) at a full scale of one."""
        if self.encoding == "s24":
            widened = np.zeros((len(data) // 3, 4), np.uint8)
            widened[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
            data = widened.tobytes()
        return as_audio(np.frombuffer(data, _DTYPES[self.encoding])).reshape(-1, self.channels).T


def encode(audio: RealArray, encoding: str) -> bytes:
    """Return one channel as PCM. Integers saturate."""
    if encoding.startswith("f"):
        return audio.astype(_DTYPES[encoding]).tobytes()
    half_range = 2 ** (8 * SAMPLE_BYTES[encoding] - 1)
    scaled = np.rint(audio.astype(np.float64) * half_range).clip(-half_range, half_range - 1)
    samples: NDArray[np.integer] = (scaled + (half_range if encoding == "u8" else 0)).astype(
        _DTYPES[encoding]
    )
    return (samples.view(np.uint8).reshape(-1, 4)[:, :3] if encoding == "s24" else samples).tobytes()
