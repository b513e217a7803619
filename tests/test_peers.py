"""The kernels against other libraries, on a simulated room."""

import numpy as np
import pytest

import farfield_fast as ff
from equations import error_db
from scenes import scene

SPECTRA = ff.stft(scene().audio.astype(np.float64))[..., 8::8]


def test_wpe_matches_nara_wpe():
    peer = pytest.importorskip("nara_wpe.wpe")
    expected = peer.wpe_v8(SPECTRA.transpose(2, 0, 1), taps=10, delay=3, iterations=3).transpose(1, 2, 0)
    assert error_db(ff.wpe(SPECTRA, power_floor=1e-10, loading=0), expected) < -60


def test_mvdr_matches_torchaudio():
    torch, peer = pytest.importorskip("torch"), pytest.importorskip("torchaudio.functional")
    masks = np.random.default_rng(0).random((2, *SPECTRA.shape[1:]))
    theirs = torch.tensor(SPECTRA).mT
    covariances = [peer.psd(theirs, torch.tensor(mask).T) for mask in masks]
    expected = peer.apply_beamforming(peer.mvdr_weights_souden(*covariances, 1, False), theirs)
    weights = ff.mvdr_weights(*ff.spatial_covariance(SPECTRA, masks), reference=1, loading=0)
    assert error_db(ff.apply_weights(weights, SPECTRA), expected.T.numpy()) < -100
