"""Noisy, reverberant array recordings made from dry speech and noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from farfield_fast.training.rooms import RESPONSE_SAMPLES, SOUND_M_PER_S, Points, Room
from farfield_fast.training.sounds import RATE_HZ, Signal, SoundBank

Spectrum = NDArray[np.complex64]
_COHERENCE_BANDS = 256


@dataclass(frozen=True)
class Mixture:
    audio: Signal  # (microphones, samples)
    target: Signal  # (samples,): the talker's direct sound and first 50 ms at microphone 0


class Mixer:
    """Makes mixtures of one length in one room. All sums are taken on whole-signal spectra."""

    def __init__(self, room: Room, speech: SoundBank | None, noise: SoundBank, samples: int) -> None:
        """``speech`` is for `draw`, and for babble and second talkers."""
        self._speech, self._noise, self._samples = speech, noise, samples
        step = 2 * _COHERENCE_BANDS
        self._size = step * fft.next_fast_len(-(-(samples + RESPONSE_SAMPLES) // step), real=True)
        self._hz = fft.rfftfreq(self._size, 1 / RATE_HZ).astype(np.float32)
        self._talker, self._early, self._others = (
            [self._spectrum(response) for response in group]
            for group in (room.talker, room.early, room.others)
        )
        self._microphones = len(room.talker[0])
        self._diffuser = None if room.microphones_m is None else _diffuser(room.microphones_m)

    def draw(self, rng: np.random.Generator) -> Mixture:
        """Return a mixture of random speech at a random SNR, in which a microphone may fail."""
        assert self._speech
        speech, few = self._utterance(self._speech, rng), self._microphones <= 2
        snr_db = rng.uniform(-6 if few else 0, 24) if rng.random() < 0.9 else rng.uniform(24, 50)
        mixture = self.mix(speech, snr_db, rng)
        if not few and rng.random() < 0.06:
            _spoil(mixture.audio[rng.integers(1, self._microphones)], rng)
        return mixture

    def mix(self, speech: Signal, snr_db: float, rng: np.random.Generator) -> Mixture:
        """Return this speech in noise, heard through imperfect microphones."""
        talker, early = self._talker_images(speech, rng)
        level = _level(talker)
        field = talker + self._noise_field(rng) * (level * _gain(-snr_db))
        if self._speech and rng.random() < (0.3 if self._microphones <= 2 else 0.06):
            rival = self._others[-1] * self._coloured(self._speech.excerpt(self._size, rng), 3, rng)
            field += _unit(rival) * (level * _gain(-rng.uniform(3, 18)))
        audio = fft.irfft(field)[:, : self._samples]
        hiss = rng.random(audio.shape, np.float32) - 0.5
        audio += hiss * (3.5 * float(audio.std()) * _gain(-rng.uniform(30, 65)))
        audio[1:] *= 10 ** (rng.normal(0, 1.5, (self._microphones - 1, 1)).astype(np.float32) / 20)
        return Mixture(audio, fft.irfft(early[0])[: self._samples])

    def _spectrum(self, signal: Signal) -> Spectrum:
        return np.asarray(fft.rfft(signal, self._size))

    def _colouring(self, spread_db: float, rng: np.random.Generator) -> Signal:
        knots_hz = [0, 80, 200, 500, 1000, 2000, 4000, 8000]
        gains = 10 ** (rng.normal(0, spread_db, len(knots_hz)) / 20)
        return np.asarray(np.interp(self._hz, knots_hz, gains), np.float32)

    def _coloured(self, signal: Signal, spread_db: float, rng: np.random.Generator) -> Spectrum:
        return np.asarray(self._spectrum(signal) * self._colouring(spread_db, rng))

    def _utterance(self, bank: SoundBank, rng: np.random.Generator) -> Signal:
        speech = bank.excerpt(self._samples, rng)
        if rng.random() < 0.7:
            speech[: int(self._samples * 0.4 * rng.random() ** 3)] = 0
        if rng.random() < 0.3:
            speech[rng.integers(self._samples) :][: int(self._samples * rng.uniform(0, 0.3))] = 0
        return speech

    def _talker_images(self, speech: Signal, rng: np.random.Generator) -> tuple[Spectrum, Spectrum]:
        """The whole and the early image, cross-faded along the talker's walk."""
        position = np.linspace(0, len(self._talker) - 1, len(speech), dtype=np.float32)
        colouring = self._colouring(3, rng)
        parts = [
            colouring * self._spectrum(speech * np.maximum(1 - abs(position - point), 0))
            for point in range(len(self._talker))
        ]
        whole, early = (
            np.asarray(sum(part * response for part, response in zip(parts, responses, strict=True)))
            for responses in (self._talker, self._early)
        )
        return whole, early

    def _noise_source(self, rng: np.random.Generator) -> Signal:
        if self._speech and rng.random() < 0.05:
            return np.asarray(sum(self._speech.excerpt(self._size, rng) for _ in range(rng.integers(3, 6))))
        return self._noise.excerpt(self._size, rng)

    def _noise_field(self, rng: np.random.Generator) -> Spectrum:
        count = rng.choice([0, 1, 2, 3], p=[0.1, 0.35, 0.4, 0.15])
        if self._diffuser is None:
            field, count = np.zeros_like(self._others[0]), max(count, 1)
        else:
            field = self._diffuse_field(self._diffuser, rng) * _gain(rng.uniform(-18, 4))
        for place in rng.permutation(len(self._others))[:count]:
            source = self._coloured(self._noise_source(rng), 5, rng)
            field += _unit(self._others[place] * source) * _gain(rng.uniform(-8, 0))
        return _unit(field)

    def _diffuse_field(self, diffuser: Spectrum, rng: np.random.Generator) -> Spectrum:
        """Shifted copies of one noise, mixed to the coherence of an isotropic field."""
        sound = self._noise_source(rng)
        copies = np.stack([np.roll(sound, rng.integers(self._size)) for _ in range(self._microphones)])
        field = self._coloured(copies, 5, rng)
        bands = field[:, :-1].reshape(self._microphones, _COHERENCE_BANDS, -1).swapaxes(0, 1)
        field[:, :-1] = (diffuser @ bands).swapaxes(0, 1).reshape(self._microphones, -1)
        return _unit(field)


def _diffuser(microphones_m: Points) -> Spectrum:
    distances_m = np.linalg.norm(microphones_m[:, None] - microphones_m, axis=-1)
    band_hz = (np.arange(_COHERENCE_BANDS) + 0.5) * RATE_HZ / (2 * _COHERENCE_BANDS)
    coherence = np.sinc(2 * band_hz[:, None, None] * distances_m / SOUND_M_PER_S)
    return np.linalg.cholesky(coherence + 1e-6 * np.eye(len(microphones_m))).astype(np.complex64)


def _gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def _level(spectra: Spectrum) -> float:
    return float(np.sqrt(np.vdot(spectra, spectra).real)) + 1e-6


def _unit(spectra: Spectrum) -> Spectrum:
    return spectra * (1 / _level(spectra))


def _spoil(channel: Signal, rng: np.random.Generator) -> None:
    """Make a microphone hiss or crackle, as one that the health check has yet to catch."""
    level = channel.std() * _gain(rng.uniform(-5, 20))
    bursts = np.repeat(rng.random(len(channel) // 256 + 1) < rng.choice([0.03, 0.2, 1]), 256)
    channel += level * bursts[: len(channel)] * rng.standard_normal(len(channel))
