"""Finding the channels and samples that would spoil the result."""

import numpy as np
from numpy.typing import ArrayLike

from farfield_fast import _core
from farfield_fast._arrays import ComplexArray, RealArray, as_channels
from farfield_fast.notes import Notify, warn
from farfield_fast.transforms import frame_size, stft

NOT_FINITE = "samples that are NaN or infinite were set to zero"
_REASONS = {
    "silent": "it is silent or constant",
    "duplicate": "it copies, negates or averages other channels",
    "unrelated": "it does not hear what the others hear (noise, crackle or a playback loopback)",
    "processed": "it is a processed mix of the others, delayed or with gain control",
}


def check_channels(audio: ArrayLike, sample_rate: float, *, threads: int | None = None) -> dict[int, str]:
    """Return the channels of (channels, samples) audio that `enhance` leaves out, and why.

    The reason is "silent", "duplicate", "unrelated" (noise, crackle or loopback) or "processed".
    """
    samples, _ = condition(finite(as_channels(audio), warn))
    return faults_in(stft(samples, frame_size(sample_rate), threads=threads))


def faults_in(spectra: ComplexArray) -> dict[int, str]:
    statuses = _core.judge_channels(spectra.astype(np.complex64, copy=False))
    return {channel: status.name for channel, status in enumerate(statuses) if status.name != "usable"}


def describe_fault(channel: int, fault: str) -> str:
    return f"channel {channel} is left out: {_REASONS[fault]}"


def finite(audio: RealArray, notify: Notify) -> RealArray:
    """Return the audio with zeros for NaN and infinity."""
    sound = np.isfinite(audio)
    if sound.all():
        return audio
    notify(NOT_FINITE)
    return np.where(sound, audio, 0)


def at_level(audio: RealArray, gain: float) -> RealArray:
    """Undo the change of level of `condition`."""
    if gain == 1:
        return audio
    limit = np.finfo(audio.dtype).max
    return np.asarray(np.clip(audio.astype(np.float64) * gain, -limit, limit), audio.dtype)


def condition(audio: RealArray, notify: Notify | None = None) -> tuple[RealArray, float]:
    """Return finite audio without an offset and at a safe level, and the gain that restores the level."""
    if not audio.size:
        return audio, 1.0
    highest, lowest = audio.max(axis=1), audio.min(axis=1)
    peaks = np.maximum(highest, -lowest)
    peak = float(peaks.max())
    if notify and 0.999 < peak <= 1 and np.count_nonzero(abs(audio) > 0.999) > 8 * len(audio):
        notify("the input is clipped at full scale")
    gain = 1.0
    if peak and not 1e-6 < peak < 1e6:  # powers of such samples leave single precision's range
        audio, peaks, gain = (audio.astype(np.float64) / peak).astype(audio.dtype), peaks / peak, peak
    # An offset would become a click at either end.
    offsets = np.where(highest == lowest, audio[:, 0], audio.mean(axis=1))
    if audio.shape[1] > 1000 and np.any(abs(offsets) > 0.01 * peaks):
        audio = np.where(audio.any(axis=0), audio - offsets[:, None], 0)
    return audio, gain
