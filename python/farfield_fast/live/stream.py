"""Live enhancement, over the same C++ pipeline as the C library."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from farfield_fast import _core
from farfield_fast.analysis.conditioning import NOT_FINITE
from farfield_fast.analysis.echo import as_playback, playback_note
from farfield_fast.analysis.geometry import Geometry
from farfield_fast.analysis.roles import describe_fault
from farfield_fast.basics.arrays import (
    MAX_CHANNELS,
    RealArray,
    as_audio,
    check_choice,
    check_count,
    check_number,
    checked_rate,
)
from farfield_fast.basics.notes import Notify, warn
from farfield_fast.basics.rates import LiveResampler
from farfield_fast.live.config import core_stream
from farfield_fast.masks.loading import Masks
from farfield_fast.methods.pair import Pair, describe_pair
from farfield_fast.methods.settings import Postfilter, Segments, Settings
from farfield_fast.methods.table import METHODS, STREAM_MODES


class Talker(NamedTuple):
    id: int  # the same whenever they speak from that place
    strength: float  # from 0 to 1: how much of the last moments they spoke
    direction_deg: float | None  # None without a geometry


class Stream:
    """Enhances live audio. The output is the same, bit for bit, however the input is cut up.

    ``mode`` is "frame" or "segment"; the other options are those of `enhance`. ``playback_channels`` is
    how many channels `process` gets as its ``playback``, or a list of those of the chunk that hold it.
    ``agc`` brings speech to -23 dBFS, with a gain of at most 30 dB that stays as it is in pauses.

    ``notify`` gets each message about the input, in place of an `InputWarning`. If the channels are a
    choice from a larger device, ``channel_numbers`` names them in reports. ``dropped_channels`` are left
    out from the start, until they recover. The arithmetic is in single precision, on one thread;
    ``threads`` is for an outside network, whose rounding may depend on how the input is cut up.
    """

    def __init__(
        self,
        channels: int,
        sample_rate: float,
        *,
        method: str = "mvdr",
        mode: str = "frame",
        purpose: str = "recognition",
        playback_channels: int | Sequence[int] = 0,
        masks: Masks = None,
        dereverb: bool | None = None,
        postfilter: Postfilter = True,
        reference: int | None = None,
        check_channels: bool = True,
        geometry: Geometry | None = None,
        segments: Segments | None = None,
        pair: Pair | None = None,
        output_rate: float | None = None,
        agc: bool = False,
        threads: int | None = None,
        notify: Notify | None = None,
        channel_numbers: Sequence[int] | None = None,
        dropped_channels: dict[int, str] | None = None,
    ) -> None:
        check_choice("a stream's mode", mode, STREAM_MODES)
        if agc not in (False, True):
            raise ValueError(f"agc needs to be True or False, got {agc!r}")
        self._channels = check_count("channels", channels, 1, MAX_CHANNELS + _core.MAX_PLAYBACK_CHANNELS)
        self._played_apart = 0
        if not isinstance(playback_channels, Iterable):
            self._played_apart = check_count(
                "playback_channels", playback_channels, 0, _core.MAX_PLAYBACK_CHANNELS
            )
            playback_channels = range(channels, channels + self._played_apart)
        settings = Settings(
            method=method,
            mode=mode,
            purpose=purpose,
            playback_channels=tuple(playback_channels),
            masks=masks,
            dereverb=dereverb,
            postfilter=postfilter,
            reference=reference,
            check_channels=check_channels,
            geometry=geometry,
            segments=segments,
            pair=pair,
            output_rate=None if output_rate is None else checked_rate(output_rate),
            threads=threads,
        )
        rate_hz = checked_rate(sample_rate)
        self._start(
            rate_hz, settings.output_rate or rate_hz, settings, notify, channel_numbers, dropped_channels, agc
        )

    @classmethod
    def _at_input_rate(
        cls,
        rate_hz: int,
        settings: Settings,
        notify: Notify,
        numbers: Sequence[int],
        dropped: dict[int, str],
        watches_playback: bool,
    ) -> "Stream":
        """For a recording, whose output is resampled afterwards."""
        stream = cls.__new__(cls)
        stream._channels, stream._played_apart = len(numbers), 0
        stream._start(rate_hz, rate_hz, settings, notify, numbers, dropped)
        stream._watches_playback = watches_playback
        return stream

    def _start(
        self,
        rate_hz: int,
        output_rate_hz: int,
        settings: Settings,
        notify: Notify | None,
        numbers: Sequence[int] | None,
        dropped: dict[int, str] | None,
        agc: bool = False,
    ) -> None:
        channels, pair = self._channels, settings.pair
        self._numbers = range(channels) if numbers is None else numbers
        check_count("the length of channel_numbers", len(self._numbers), channels, channels)
        statuses = [(dropped or {}).get(number, "usable") for number in self._numbers]
        self._core = core_stream(channels + self._played_apart, rate_hz, settings, statuses, bool(agc))
        self._resampler = (
            None
            if output_rate_hz == rate_hz
            else LiveResampler(rate_hz, output_rate_hz, self._core.latency())
        )
        self._notify = notify or (lambda message: warn(message, stacklevel=3))
        self._dtype: np.dtype[np.floating] = np.dtype(np.float32)
        self._reported, self._watches_playback = self._last_faults(), bool(settings.playback_channels)
        microphones = channels + self._played_apart - len(settings.playback_channels)
        self._chooses_pair = (
            "pair" in METHODS[settings.method].takes and microphones > 2 and not (pair and pair.channels)
        )
        self._reported_pair: tuple[int, int] | None = None

    @property
    def latency_samples(self) -> int:
        """How many samples the output lags the input, at the output's rate."""
        return self._resampler.latency_samples if self._resampler else self._core.latency()

    @property
    def hop_samples(self) -> int:
        """The work is done each time that this many samples have come in."""
        return self._core.hop()

    @property
    def speech_probability(self) -> float:
        """From 0 to 1: whether someone speaks in the newest input, which is ahead of the output."""
        return self._core.speech_probability()

    @property
    def is_speech(self) -> bool:
        """For endpointing: true after 80 ms of speech, until there has been none for 400 ms."""
        return self._core.is_speech()

    @property
    def direction_deg(self) -> float | None:
        """With a geometry: the azimuth of whoever spoke last or is held, as for `talker_direction`."""
        return _known(self._core.direction_deg())

    @property
    def talkers(self) -> list[Talker]:
        """Those who are speaking, the strongest first."""
        return [
            Talker(who, strength, _known(degrees)) for who, strength, degrees in self._core.talkers().listed()
        ]

    @property
    def dropped_channels(self) -> dict[int, str]:
        """The channels now left out, with reasons as in `check_channels`, or "unused" by the geometry."""
        statuses = (self._core.channel_status(channel).name for channel in range(self._channels))
        return {
            c: status
            for c, status in zip(self._numbers, statuses, strict=True)
            if status not in ("usable", "playback")
        }

    @property
    def pair(self) -> tuple[int, int] | None:
        """The channels that blocking-wiener is using; one channel twice if no other is usable."""
        first, second = self._core.pair()
        return None if first < 0 else (self._numbers[first], self._numbers[second])

    def process(self, chunk: ArrayLike, playback: ArrayLike | None = None) -> RealArray:
        """Take (channels, samples) and return (samples,), `latency_samples` late.

        ``playback`` is what the device played meanwhile, with as many samples. None is silence.
        """
        audio = as_audio(chunk)
        if audio.ndim == 1 == self._channels:
            audio = audio[None]
        if audio.ndim != 2 or len(audio) != self._channels:
            hint = "; pass chunk.T" if audio.shape[1:] == (self._channels,) else ""
            raise ValueError(f"chunk needs shape ({self._channels}, samples), got {audio.shape}{hint}")
        self._dtype = audio.dtype
        if self._played_apart or playback is not None:
            audio = self._with_playback(audio, playback)
        if audio.dtype != np.float32:
            with np.errstate(over="ignore"):  # the core deals with infinity
                audio = audio.astype(np.float32)
        output = np.empty(audio.shape[1], np.float32)
        events = self._core.process(audio, output)
        if events & _core.REPLACED_SAMPLES:
            self._notify(NOT_FINITE)
        if events & _core.CHANNELS_CHANGED:
            self._tell_of_faults()
        if self._chooses_pair and (pair := self.pair) and pair != self._reported_pair and pair[0] != pair[1]:
            self._reported_pair = pair
            self._notify(describe_pair(*pair))
        if self._watches_playback:
            self._tell_of_playback(("unrelated", "cancelled"))
        output = self._resampler.process(output) if self._resampler else output
        return output.astype(self._dtype, copy=False)

    def flush(self) -> RealArray:
        """Return the last `latency_samples` of the output, and `reset`."""
        output = np.empty(self._core.latency(), np.float32)
        if self._watches_playback:
            self._tell_of_playback(tuple(_core.PlaybackState.__members__))
        self._core.flush(output)
        output = self._resampler.flush(output) if self._resampler else output
        self._reported = self._last_faults()
        return output.astype(self._dtype, copy=False)

    def hold_beam(self, held: bool = True, *, since_s: float = _core.USUAL_WORD_S) -> None:
        """Keep the beam on whoever spoke in the last ``since_s`` seconds, until called with ``False``.

        What was heard before that is removed. Give the length of the wake word plus its detector's delay.
        """
        if not isinstance(held, bool | np.bool_) and held not in (0, 1):
            raise ValueError(f"held needs to be True or False, got {held!r}; seconds go in since_s")
        check_number("since_s", since_s, 0.01, _core.LONGEST_WORD_S)
        self._core.hold(since_s) if held else self._core.release()

    def steer(self, degrees: float | None) -> None:
        """With a geometry: keep the beam on whoever speaks at this azimuth, until called with ``None``."""
        if degrees is None:
            self._core.release()
        elif not self._core.steer(check_number("degrees", degrees, -1e6, 1e6)):
            raise ValueError("steering needs a geometry, and the method mvdr or differential")

    def reset(self) -> None:
        """Start afresh."""
        self._core.reset()
        if self._resampler:
            self._resampler.reset()
        self._reported = self._last_faults()

    def _with_playback(self, audio: RealArray, playback: ArrayLike | None) -> RealArray:
        shape = self._played_apart, audio.shape[1]
        if not self._played_apart:
            raise ValueError(
                "to take playback, the stream needs playback_channels, such as playback_channels=1"
            )
        played = np.zeros(shape, np.float32) if playback is None else as_playback(playback)
        if played.shape != shape:
            raise ValueError(
                f"playback needs shape {shape}, with as many samples as the chunk; got {played.shape}"
            )
        return np.concatenate([audio, played])

    def _tell_of_playback(self, telling_states: Sequence[str]) -> None:
        """One note is enough, and none is needed once an echo has been found."""
        if (state := self._core.echo().state.name) in telling_states:
            self._watches_playback = False
            if note := playback_note([state]):
                self._notify(note)

    def _last_faults(self) -> dict[int, str]:
        faults = {number: self._core.last_fault(c).name for c, number in enumerate(self._numbers)}
        return {number: fault for number, fault in faults.items() if fault != "usable"}

    def _tell_of_faults(self) -> None:
        dropped = self.dropped_channels
        for channel, fault in self._last_faults().items():
            if channel not in self._reported:
                self._reported[channel] = fault
                self._notify(describe_fault(channel, fault, lasts=channel in dropped))


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
