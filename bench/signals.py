"""Test audio for the timings, which needs no data folder."""

from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from farfield_fast.training.rooms import Shoebox

RATE_HZ = 16000
VOICE = soundfile.read(Path(__file__).parent.parent / "examples" / "voice.flac")[0]


def heard(source: np.ndarray, channels: int, place_m: tuple[float, float, float]) -> np.ndarray:
    """A source as a ring of 8 cm radius hears it in a room with a T60 of 0.3 s."""
    angle = 2 * np.pi * np.arange(channels) / channels
    microphones = np.array([3, 2.4, 1]) + 0.08 * np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1)
    room = Shoebox(np.array([6.5, 5, 2.8]), 0.3, 0.3, microphones, np.zeros((channels, 3)))
    images = fftconvolve(source[None], room.response(np.array(place_m), 0))[:, : len(source)]
    return images / images.std()


def talker_and_noise(channels: int, seconds: float) -> np.ndarray:
    """(2, channels, samples), at an SNR of 6 dB."""
    rng, samples = np.random.default_rng(0), round(seconds * RATE_HZ)
    talker = heard(np.resize(VOICE, samples), channels, (4, 3.4, 1.4))
    noise = 0.5 * heard(rng.standard_normal(samples), channels, (1.5, 3.2, 1.2))
    return (0.03 * np.stack([talker, noise + 0.01 * rng.standard_normal(noise.shape)])).astype(np.float32)


def recording(channels: int, seconds: float) -> np.ndarray:
    return talker_and_noise(channels, seconds).sum(axis=0)
