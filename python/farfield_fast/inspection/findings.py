"""What the offline chain makes of a stretch of audio."""

from dataclasses import dataclass

import numpy as np

from farfield_fast._arrays import ComplexArray, RealArray
from farfield_fast.baselines.delays import BINS, LAGS_PER_FRAME, correlations, refined
from farfield_fast.baselines.direction import direction_in
from farfield_fast.health import condition, finite
from farfield_fast.modes.mask_chain import MaskChain
from farfield_fast.modes.settings import Settings
from farfield_fast.modes.source import Source
from farfield_fast.networks.built_in import read_weights, run_network
from farfield_fast.notes import Notify
from farfield_fast.transforms import frame_size, stft

_SPEECH_BINS = slice(3, BINS)


@dataclass(frozen=True)
class Channel:
    level_db: float  # against full scale, like the peak
    peak_db: float
    health: str
    delay_s: float | None  # by which it hears the talker later than the reference


@dataclass(frozen=True)
class Findings:
    channels: list[Channel]
    reference: int
    snr_db: float | None  # None: no speech was found
    direction_deg: float | None
    remarks: list[str]
    heard: ComplexArray  # by the reference, (frames, bins)
    masks: RealArray
    output: ComplexArray


def examine(source: Source, settings: Settings, notify: Notify) -> Findings:
    given = finite(source.read(source.samples), notify)
    chain, audio = MaskChain(source, settings, notify), condition(given, notify)[0]
    chain.keeps_input = True
    window, size = chain.listen(audio, 0), frame_size(source.rate_hz)
    usable, share = window.usable, run_network(window.dry, read_weights(None))[2]
    reference, spectra = usable.channels[usable.reference], stft(audio, size)[..., :BINS]

    cross = (spectra * (spectra[reference].conj() * share[:, :BINS] ** 2)).sum(axis=1)
    scores = abs(correlations(cross / (abs(cross) + 1e-30)))
    delays_s = refined(scores, scores.argmax(axis=1))[0] * size / LAGS_PER_FRAME / source.rate_hz
    channels = [
        Channel(
            _decibels(np.mean(np.square(samples, dtype=float))),
            _decibels(float(abs(samples).max()) ** 2),
            usable.faults.get(c, "usable" if c in usable.channels else "not a microphone"),
            float(delays_s[c]) if c in usable.channels and samples.any() else None,
        )
        for c, samples in enumerate(given)
    ]
    snr_db = _snr_db(abs(spectra[reference, :, _SPEECH_BINS]) ** 2, share[:, _SPEECH_BINS])
    direction_deg = None
    if len(usable.channels) > 1 and len(usable.points_m) and snr_db is not None:
        direction_deg = direction_in(window.spectra, share, usable.points_m[usable.channels], source.rate_hz)
    masks, output = chain.masks_and_beam(window)
    remarks = _remarks(channels[reference], len(usable.channels), snr_db, source.samples / source.rate_hz)
    return Findings(
        channels, reference, snr_db, direction_deg, remarks, window.spectra[usable.reference], masks, output
    )


def _decibels(power: float) -> float:
    return float(10 * np.log10(power)) if power > 0 else -np.inf


def _snr_db(power: RealArray, share: RealArray) -> float | None:
    """The noise is what is heard where the talker's share is least, and the talker is all the rest."""
    frame_shares = (share * np.sqrt(power)).sum(axis=1) / (np.sqrt(power).sum(axis=1) + 1e-30)
    if np.count_nonzero(frame_shares > 0.2) < 8:
        return None
    pauses = (frame_shares <= np.quantile(frame_shares[power.any(axis=1)], 0.1)) & power.any(axis=1)
    noise = power[pauses].mean()
    return _decibels(max(power[power.any(axis=1)].mean() / noise - 1, 0.01))


def _remarks(reference: Channel, usable: int, snr_db: float | None, length_s: float) -> list[str]:
    checks = {
        "No speech was found, so the beam has nothing to point at.": snr_db is None,
        "The noise is as loud as the talker; move the array closer.": snr_db is not None and snr_db < 3,
        "Two microphones can null only one noise; more would help.": usable == 2,
        "The recording is so quiet that 16-bit rounding would be part of the noise.": reference.peak_db < -55,
        "Under 2 s of audio is little to find a beam from.": length_s < 2,
    }
    return [remark for remark, holds in checks.items() if holds]
