"""An endless supply of training examples, simulated afresh."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, get_worker_info

from farfield_fast import _core
from farfield_fast._arrays import ComplexArray
from farfield_fast.modes.offline import dereverberate
from farfield_fast.training.criteria import BINS, LOSS_BINS, band_interpolation
from farfield_fast.training.mixtures import Mixer, Mixture
from farfield_fast.training.network import BANDS, FEATURES
from farfield_fast.training.rooms import random_room
from farfield_fast.training.sounds import SoundBank
from farfield_fast.transforms import stft

# Long enough for the features' running means to settle. A network that has never seen them settled
# comes to take speech for noise after a few seconds.
FRAMES = 560
_MIXTURES_PER_ROOM = 3
_MICROPHONES = {1: 0.01, 2: 0.19, 3: 0.06, 4: 0.28, 5: 0.05, 6: 0.1, 7: 0.14, 8: 0.17}


class Example(NamedTuple):
    features: NDArray[np.float32]  # (frames, bands, features)
    talker_share: NDArray[np.float32]  # (frames, bands)
    spectra: ComplexArray  # what the beamformer gets, (loss bins, channels, frames)
    target_power: NDArray[np.float32]  # (loss bins, frames)


class Examples(IterableDataset[Example]):
    def __init__(self, speech: SoundBank, noise: SoundBank, seed: tuple[int, ...]) -> None:
        self._speech, self._noise, self._seed = speech, noise, seed

    def __iter__(self) -> Iterator[Example]:
        worker = get_worker_info()
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        while True:
            microphones = rng.choice(list(_MICROPHONES), p=list(_MICROPHONES.values()))
            mixer = Mixer(random_room(microphones, rng), self._speech, self._noise, FRAMES * 256)
            for _ in range(_MIXTURES_PER_ROOM):
                yield _example(mixer.draw(rng), rng)


def _example(mixture: Mixture, rng: np.random.Generator) -> Example:
    scale = 0.05 / (mixture.audio.std() + 1e-9)
    spectra, target = (stft(scale * x, threads=1)[..., :FRAMES, :] for x in (mixture.audio, mixture.target))
    if rng.random() < 0.1:  # a lower sample rate, or a recording that once had one
        cut, gain = rng.choice([257, 257, 353, 450]), rng.choice([0, 1e-4, 1e-2])
        spectra[..., cut:] *= gain
        target[..., cut:] *= gain
    if rng.random() < 0.7:  # offline, the network hears what WPE has left; a stream's hears the input
        spectra = dereverberate(spectra, threads=1, notify=print)
    features = np.empty((FRAMES, FEATURES, BANDS), np.float32)
    _core.features(spectra, features)

    target_power, rest_power = abs(target) ** 2, abs(spectra[0] - target) ** 2
    talker, rest = (power @ band_interpolation(BINS) for power in (target_power, rest_power))
    return Example(
        np.ascontiguousarray(features.swapaxes(1, 2)),
        talker / (talker + rest + 1e-20),
        np.ascontiguousarray(spectra.transpose(2, 0, 1)[LOSS_BINS]),
        np.ascontiguousarray(target_power.T[LOSS_BINS]),
    )
