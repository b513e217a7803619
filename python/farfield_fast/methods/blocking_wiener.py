"""The two-channel method of Maas et al. 2011."""

import numpy as np

from farfield_fast import _core
from farfield_fast.analysis.window import Window
from farfield_fast.basics.arrays import ComplexArray, RealArray
from farfield_fast.kernels.transforms import bins_between, istft
from farfield_fast.masks.built_in import run_network
from farfield_fast.methods.blocker import fit
from farfield_fast.methods.choices import Choices, Enhanced
from farfield_fast.methods.pair import Pair, describe_pair

# Where microphones of one array go from hearing the same to hearing otherwise.
_TELLING_BINS = bins_between(250, 1500)


def blocking_wiener(window: Window, choices: Choices) -> Enhanced:
    channels = choose_pair(window, choices.pair)
    window.keep_only(channels)
    if len(channels) == 1:
        return Enhanced(window.to_audio(window.dry[0]), channels[0])
    masks = run_network(window.dry, choices.masks.weights, window.options.threads)
    output = blocked(window.dry, masks, window.samples, window.rate_hz, choices.pair)
    return Enhanced(window.at_level(output), channels[0])


def blocked(spectra: ComplexArray, masks: RealArray, samples: int, rate_hz: int, pair: Pair) -> RealArray:
    """Return the Wiener filter's output, for two channels and the built-in network's masks."""
    audio, scene = istft(spectra, samples, threads=1), _core.PairScene(spectra.shape[2], 1.0)
    scene.observe(spectra.astype(np.complex64, copy=False), masks)
    blocker = pair.blocker or fit([audio], rate_hz, scene, pair.known_tdoa_s(), pair.spacing_m)
    output: RealArray = blocker.filter(audio, scene, pair.spacing_m, pair.wiener, outputs=1)[0]
    return output


def choose_pair(window: Window, pair: Pair) -> list[int]:
    """Return two channels, or one if no pair is usable."""
    microphones, reference = window.roles.microphones, window.roles.reference
    if named := pair.named_channels(window.channels, window.rate_hz):
        return [channel for channel in named if channel in microphones] or [reference]
    if len(microphones) == 1:
        return [reference]
    # A blocker hears the noise best through the microphone that is least like the reference.
    low = window.heard[..., _TELLING_BINS]
    cross, power = abs((low * low[window.reference].conj()).sum(axis=1)), (abs(low) ** 2).sum(axis=1)
    coherence = (cross / (np.sqrt(power) * np.sqrt(power[window.reference]) + 1e-30)).mean(axis=1)
    coherence[window.reference] = np.inf
    other = microphones[np.argmin(coherence)]
    if window.channels > 2:
        window.notify(describe_pair(reference, other))
    return [reference, other]
