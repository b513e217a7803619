"""The kernels against other libraries, on a simulated room."""

import numpy as np
import pytest

import farfield_fast as ff
from equations import error_db
from farfield_fast.compat.pyroomacoustics import trinicon as drop_in
from nemo_gss import nemo_gss_class
from scenes import TURNS, meeting, render, ring, room, scene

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


@pytest.mark.parametrize(
    ("channels", "samples", "options"),
    [
        (2, 50000, {}),
        (2, 5000, {}),
        (3, 9001, {"filter_length": 100, "block_length": 333, "n_blocks": 11, "alpha_on": 3, "j_max": 2}),
        (
            2,
            4000,
            {"w0": np.eye(2)[..., None] * np.hanning(31), "block_length": 20, "lambd_a": 0.6, "mu": 1e-5},
        ),
        (2, 3000, {"filter_length": 1, "block_length": 64, "alpha_on": 1, "delta_max": 0}),
    ],
)
def test_the_drop_in_matches_pyroomacoustics(channels, samples, options):
    peer = pytest.importorskip("pyroomacoustics")
    audio = render(room(ring(channels, 0.08))).audio[:, 9000:][:, :samples]
    ours, theirs = (run(audio, return_filters=True, **options) for run in (drop_in, peer.bss.trinicon))
    for actual, expected in zip(ours, theirs, strict=True):
        assert actual.dtype == np.float64
        assert error_db(actual, expected) < -80


def test_the_mixture_model_matches_nemos_guided_masks():
    torch, peer = pytest.importorskip("torch"), nemo_gss_class()
    if peer is None:
        pytest.skip("NeMo is not installed")
    spectra = ff.stft(meeting()[0].astype(np.float64))[..., 16::16]
    times_s = np.arange(spectra.shape[1]) * 0.016
    activity = (
        np.array([*((times_s > start) & (times_s < end + 0.3) for _, start, end in TURNS[:3]), times_s >= 0])
        * 1.0
    )
    expected = peer(5, eps=1e-14)(torch.tensor(spectra).mT[None], torch.tensor(activity)[None])[0].mT.numpy()
    assert error_db(ff.cacgmm(spectra, activity, 5), expected) < -60
