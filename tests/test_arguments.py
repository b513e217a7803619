"""What the public calls accept, and what they say about the rest."""

import subprocess
import sys

import numpy as np
import pytest

import farfield_fast as ff

SPECTRA = np.ones((2, 30, 513), np.complex64)
COVARIANCE = np.tile(np.eye(2, dtype=np.complex64), (513, 1, 1))
AUDIO = np.random.default_rng(0).standard_normal((2, 8000))


def with_nan(array):
    spoiled = array.copy()
    spoiled.flat[spoiled.size // 3] = np.nan
    return spoiled


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ff.enhance(AUDIO.T, 16000), r"\(8000, 2\); pass audio.T"),
        (lambda: ff.enhance(np.zeros((33, 8000)), 16000), "1 to 32 channels"),
        (lambda: ff.enhance(AUDIO[None], 16000), r"\(channels, samples\)"),
        (lambda: ff.enhance(AUDIO, 16), "from 8000 to 192000"),
        (lambda: ff.enhance(AUDIO, 16000, method="best"), "one of mvdr"),
        (lambda: ff.enhance(AUDIO, 16000, mode="frame", method="gev"), "in frame mode"),
        (lambda: ff.enhance(AUDIO, 16000, reference=2), "from 0 to 1"),
        (lambda: ff.enhance(AUDIO, 16000, threads=0), "threads"),
        (lambda: ff.enhance(AUDIO, 16000, masks=(np.ones((3, 513)),) * 2), r"\(35, 513\), got \(3, 513\)"),
        (lambda: ff.enhance(AUDIO, 16000, pair=ff.Pair()), "blocking-wiener"),
        (lambda: ff.enhance(AUDIO, 16000, segments=ff.Segments()), "segment mode"),
        (lambda: ff.stft(with_nan(AUDIO)), "NaN"),
        (lambda: ff.stft(AUDIO, 1023), "even"),
        (lambda: ff.istft(SPECTRA, length=10**6), "length must be"),
        (lambda: ff.istft(with_nan(SPECTRA)), "NaN"),
        (lambda: ff.spatial_covariance(SPECTRA, np.ones((513, 30))), r"\(30, 513\), got \(513, 30\)"),
        (lambda: ff.spatial_covariance(SPECTRA, -np.ones((30, 513))), "negative"),
        (lambda: ff.spatial_covariance(with_nan(SPECTRA)), "NaN"),
        (lambda: ff.apply_weights(COVARIANCE[:, 0].T, SPECTRA), r"\(513, 2\)"),
        (lambda: ff.mvdr_weights(COVARIANCE, COVARIANCE[:5]), "noise_cov"),
        (lambda: ff.mvdr_weights(with_nan(COVARIANCE), COVARIANCE), "NaN"),
        (lambda: ff.mvdr_weights(COVARIANCE, with_nan(COVARIANCE)), "NaN"),
        (lambda: ff.gev_weights(with_nan(COVARIANCE), COVARIANCE), "NaN"),
        (lambda: ff.wpe(with_nan(SPECTRA)), "NaN"),
        (lambda: ff.wpe(SPECTRA, delay=0), "delay"),
        (lambda: ff.estimate_masks(SPECTRA[..., :100]), "64 ms"),
        (lambda: ff.estimate_masks(with_nan(SPECTRA)), "NaN"),
        (lambda: ff.Stream(0, 16000), "channels"),
        (lambda: ff.Stream(2, 16000).process(AUDIO.T), "pass chunk.T"),
        (lambda: ff.Stream(2, 16000, mode="segment", segments=ff.Segments(context_s=1e9)), "context_s"),
        (lambda: ff.OnlineMvdr(2, 513).step(SPECTRA[0], np.ones(513), np.ones(513)), "frame needs"),
        (lambda: ff.Pair(angle_deg=30), "spacing"),
        (lambda: ff.Pair(channels=(1, 1)), "different"),
        (lambda: ff.Stream(4, 16000, method="blocking-wiener", pair=ff.Pair(tdoa_s=0)), "named pair"),
        (lambda: ff.trinicon(AUDIO[:1]), "two channels"),
        (lambda: ff.trinicon(AUDIO, normalization="broadband", step=10, taps=64), "diverged"),
        (lambda: ff.use_instruction_set("mmx"), "must be one of"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("dtype", "zero", "full"), [("i2", 0, 2**15), ("i4", 0, 2**31), ("u1", 128, 128), (">i2", 0, 2**15)]
)
def test_integers_are_taken_at_full_scale(dtype, zero, full):
    spectra = ff.stft(np.full(2000, zero + full // 2, dtype))
    assert spectra.dtype == np.complex64
    np.testing.assert_allclose(ff.istft(spectra, 2000), 0.5, atol=1e-6)


def test_fields_of_a_record_array_are_accepted():
    records = np.zeros(SPECTRA.shape, [("value", np.complex64), ("tag", np.float32)])
    records["value"] = SPECTRA
    np.testing.assert_array_equal(ff.spatial_covariance(records["value"]), ff.spatial_covariance(SPECTRA))


def test_denormals_work_again_after_a_call():
    ff.enhance(AUDIO, 16000, check_channels=False)
    assert np.float32(1e-38) / np.float32(16) > 0


def test_importing_loads_no_heavy_library():
    code = "import sys, farfield_fast; print(*{'torch', 'scipy', 'soundfile', 'click'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
