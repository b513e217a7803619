"""The mixture model beside ssspy's and NeMo's."""

import sys
from pathlib import Path

import numpy as np
import torch
from ssspy.bss.cacgmm import CACGMM

import farfield_fast as ff
from races.race import Cost, Race, Races

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from nemo_gss import nemo_gss_class

CLASSES, ITERATIONS = 4, 3


def mixture(audio: np.ndarray) -> Races:
    """Every class is active in every frame, so ours can skip nothing."""
    spectra = ff.stft(audio)
    activity = np.random.default_rng(0).uniform(0.1, 1, (CLASSES, spectra.shape[1])).astype(np.float32)
    theirs, guide = torch.tensor(spectra).mT[None].contiguous(), torch.tensor(activity)[None]
    cost = Cost(2 * ITERATIONS * spectra.size * len(spectra) * (3 + 2 * CLASSES), spectra.nbytes)
    peers = {
        "ssspy": lambda: CACGMM(CLASSES, permutation_alignment=False, record_loss=False)(
            theirs[0].numpy(), n_iter=ITERATIONS
        ),
        "NeMo": lambda nemo=nemo_gss_class()(ITERATIONS): nemo(theirs, guide),  # noqa: B008
    }
    for name, peer in peers.items():
        yield Race(
            f"mixture model, beside {name}",
            {"ours": lambda: ff.cacgmm(spectra, activity, ITERATIONS, threads=1), name: peer},
            cost,
        )
