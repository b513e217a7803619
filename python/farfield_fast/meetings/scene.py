"""One stretch of a meeting: WPE, the guided mixture model, and a beam for each turn."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farfield_fast import _core
from farfield_fast.analysis.conditioning import at_level, condition
from farfield_fast.analysis.echo import NO_ECHO
from farfield_fast.analysis.options import Analysis
from farfield_fast.analysis.window import Window
from farfield_fast.basics.arrays import (
    MAX_CHANNELS,
    ComplexArray,
    RealArray,
    check_count,
    check_number,
    checked_rate,
    thread_count,
)
from farfield_fast.basics.notes import Notify
from farfield_fast.kernels.beamformers import best_reference, mvdr_weights
from farfield_fast.kernels.spatial import cacgmm, spatial_covariance, total_power
from farfield_fast.kernels.transforms import frame_size
from farfield_fast.masks.built_in import BeamView, masks_and_presence, postfilter_gains, read_weights
from farfield_fast.masks.source import Floats
from farfield_fast.meetings.blocks import MOST_TALKERS, Turn
from farfield_fast.meetings.channels import clearest, clearest_of_spectra, renumbering
from farfield_fast.meetings.clocks import aligned, other_clocks
from farfield_fast.meetings.guide import SHORTEST_WORD_S, activity_of, classes_of_each_voice, guiding_turns
from farfield_fast.methods.beamformer import Plan, beam_along, follow_talkers

_BORROWED_FRAMES = 30  # what the context counts for in a piece's covariances
_WPE_UNKNOWNS = 56  # a block has frames enough for a long filter
_LEAST_PRIOR = 0.05  # so that the array can overrule the network
# People move, and interruptions come and go. So each second of a turn gets a beam, and this is what a
# second counts for in the next one's covariances: the talker's, and that of the rest.
_PIECE_FRAMES, _KEPT = 64, np.array([0.8, 0.6], np.float32)


@dataclass(frozen=True, kw_only=True)
class Separation:
    """The options of `separate`, which describes them."""

    context_s: float = 10.0
    iterations: int = 5
    max_channels: int | None = None
    dereverb: bool = True
    postfilter: bool = True
    check_channels: bool = True
    output_rate: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        check_number("context_s", self.context_s, 0, 120)
        check_count("iterations", self.iterations, 1, 100)
        if self.max_channels is not None:
            check_count("max_channels", self.max_channels, 2, MAX_CHANNELS)
        if self.output_rate is not None:
            checked_rate(self.output_rate)
        thread_count(self.threads)

    def analysis(self) -> Analysis:
        return Analysis(
            check_channels=self.check_channels,
            dereverb=self.dereverb,
            wpe_unknowns=_WPE_UNKNOWNS,
            top_hz=(self.output_rate or 0) // 2,
            threads=self.threads,
        )


class Scene:
    """Times count from the start of the audio."""

    def __init__(
        self, audio: RealArray, rate_hz: int, turns: Sequence[Turn], options: Separation, notify: Notify
    ) -> None:
        """``turns`` are all that reach into the audio, those to be asked for first."""
        self._options, self._hop = options, frame_size(rate_hz) // 4
        self._window, self._gain, self.channels = _window_of(audio, rate_hz, options, notify)
        spectra = self._spectra = self._window.dry
        turns = guiding_turns(turns)
        # Talkers beyond the last class are left to the class of the noise.
        talkers = list(dict.fromkeys(turn.talker for turn in turns))[:MOST_TALKERS]
        (speech, noise, _), self._presence = masks_and_presence(spectra, read_weights(None))
        activity = activity_of(talkers, turns, spectra.shape[1], self._hop / rate_hz)
        prior = np.empty((len(activity) + 1, *speech.shape), spectra.real.dtype)
        np.multiply(activity[..., None], speech + _LEAST_PRIOR, out=prior[:-1])
        np.add(noise, _LEAST_PRIOR, out=prior[-1])
        self._masks, self._speech = (
            cacgmm(spectra, prior, options.iterations, threads=options.threads),
            speech.copy(),
        )
        self._sums = spatial_covariance(spectra, self._masks, normalize=False, threads=options.threads)
        self._classes = dict(zip(talkers, classes_of_each_voice(self._sums), strict=True))

    def voice(self, talker: str, first: int, end: int, channel: int | None = None) -> tuple[RealArray, int]:
        """Return the talker from sample ``first`` to ``end``, and the channel whose view that is."""
        threads, frames = self._options.threads, slice(first // self._hop, -(-end // self._hop) + 3)
        spectra, own = self._spectra[:, frames], self._classes.get(talker, [])
        # A turn that did not guide the model gets all the speech there is.
        guided = own and end - first + 1 >= SHORTEST_WORD_S * self._window.rate_hz
        mask = self._masks[own, frames].sum(axis=0) if guided else self._speech[frames]
        masks = np.stack([mask, np.maximum(1 - mask, 0)])
        # A short turn has too few frames to tell the talker from the rest.
        others = [n for n in range(len(self._sums)) if n not in own] if own else [-1]
        context = np.stack([self._sums[own].sum(axis=0), self._sums[others].sum(axis=0)])
        context *= _BORROWED_FRAMES / self._spectra.shape[1]
        if channel not in self.channels:
            speech, rest = spatial_covariance(spectra, masks, normalize=False, threads=threads) + context
            # Another person's microphone can have the best SNR, but hears this talker from across the room.
            powers = np.einsum("fcc->c", speech).real.astype(float)
            channel = self.channels[
                _core.reference_for(powers, best_reference(speech, rest, threads=threads))
            ]

        def solve(speech: ComplexArray, rest: ComplexArray, reference: int, **_: object) -> ComplexArray:
            return mvdr_weights(speech + context[0], rest + context[1], reference, threads=threads)

        reference = self.channels.index(channel)
        beam = beam_along(_plan(len(mask), reference), spectra, masks, solve, threads)
        if self._options.postfilter:
            beam *= _gains(spectra, mask, self._presence[frames], beam, reference)
        output = self._window.synthesised(beam)[first % self._hop :][: end - first]
        return at_level(self._window.at_level(output), self._gain), channel


def _window_of(
    audio: RealArray, rate_hz: int, options: Separation, notify: Notify
) -> tuple[Window, float, list[int]]:
    """Also return the gain that restores the level, and the channels that are used."""
    numbers = clearest(audio, rate_hz, MAX_CHANNELS)
    if len(numbers) < len(audio):
        notify(f"of the {len(audio)} channels, the {MAX_CHANNELS} that hear speech most clearly are used")
        audio = audio[numbers]
    audio, gain = condition(audio, notify)
    clocks = other_clocks(audio, rate_hz, options.threads) if options.check_channels else []
    for clock in clocks:
        notify(clock._replace(channels=[numbers[place] for place in clock.channels]).note())
    notify = renumbering(notify, numbers)
    window = Window(aligned(audio, rate_hz, clocks), rate_hz, options.analysis(), notify)
    for note in window.roles.notes():
        notify(note)
    if options.max_channels and len(sound := window.roles.microphones) > options.max_channels:
        window.keep_only([sound[place] for place in clearest_of_spectra(window.heard, options.max_channels)])
    return window, gain, [numbers[place] for place in window.roles.microphones]


def _plan(frames: int, reference: int) -> Plan:
    count = max(round(frames / _PIECE_FRAMES), 1)
    pieces = [slice(*ends) for ends in itertools.pairwise(n * frames // count for n in range(count + 1))]
    apart = abs(np.arange(count, dtype=np.float32) - np.arange(count, dtype=np.float32)[:, None])
    return Plan(pieces, [reference] * count, np.power(_KEPT[:, None, None], apart, dtype=np.float32))


def _gains(
    spectra: ComplexArray, mask: RealArray, presence: Floats, beam: ComplexArray, reference: int
) -> RealArray:
    """The postfilter is shown this talker's mask in place of that of all speech. The level is kept."""
    single, mask = spectra.astype(np.complex64, copy=False), mask.astype(np.float32, copy=False)
    _, stray = follow_talkers(single, mask, presence, _PIECE_FRAMES, 1)
    view = BeamView(single, NO_ECHO, mask, stray, total_power(single) / np.float32(len(single)), beam)
    gains = postfilter_gains(view, read_weights(None, "postfilter"), "recognition")
    return gains * _core.level_gain(
        single, [reference] * len(mask), (beam * gains).astype(np.complex64), mask
    )
