"""Make washing-up.flac: voice.flac from across a kitchen, behind dishes, a radio and a fan. Needs scipy."""

from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve, lfilter

from farfield_fast.simulation.rooms import Shoebox

here, rng = Path(__file__).parent, np.random.default_rng(0)
voice, rate_hz = soundfile.read(here / "voice.flac")
voice = np.pad(voice, (rate_hz, rate_hz // 2))
seconds = np.arange(len(voice)) / rate_hz


def struck(start_s: float, pitches_hz: np.ndarray, decay_s: float) -> np.ndarray:
    elapsed = np.maximum(seconds - start_s, 0)
    return np.sin(2 * np.pi * pitches_hz[:, None] * elapsed).sum(axis=0) * np.exp(-elapsed / decay_s)


dishes = sum(
    rng.uniform(0.2, 1) * struck(start_s, rng.uniform(700, 7000, 12), rng.uniform(0.01, 0.06))
    for start_s in rng.uniform(0, seconds[-1], 40)
)
radio = sum(
    struck(start_s, 196 * 2 ** (rng.choice([0, 2, 4, 7, 9, 12]) / 12) * np.arange(1, 7), 0.25)
    for start_s in np.arange(0, seconds[-1], 0.3)
)
fan = lfilter([1], [1, -0.85], rng.standard_normal(len(voice)))

# Six microphones on a ring of 4.5 cm radius, 2.2 m from the talker. The noise is 3 dB louder than the voice.
angle = np.arange(6) * np.pi / 3
microphones = np.array([2.5, 2, 0.9]) + 0.045 * np.stack([np.cos(angle), np.sin(angle), 0 * angle], 1)
room = Shoebox(np.array([6, 4.5, 2.7]), 0.5, 0.4, microphones, np.zeros((6, 3)))
mix = 0.01 * rng.standard_normal((6, len(voice)))
for sound, place_m, level in (
    (voice, (4.2, 3.3, 1.5), 1),
    (dishes, (1.6, 1.0, 1.0), 1),
    (radio, (3.4, 0.9, 1.1), 0.7),
    (fan, (1.0, 3.2, 1.2), 0.7),
):
    image = fftconvolve(sound[None], room.response(np.array(place_m), 0))[:, : len(voice)]
    mix += level * image / image.std()
soundfile.write(here / "washing-up.flac", 0.5 * mix.T / abs(mix).max(), rate_hz)
