"""The built-in network and its weights file."""

import numpy as np
import pytest

import farfield_fast as ff
from farfield_fast.masks.built_in import read_weights
from scenes import RATE, scene


def test_the_masks_tell_speech_from_noise():
    audio, target = scene()
    speech, noise = ff.estimate_masks(ff.stft(audio))
    ratio = abs(ff.stft(target[0])) / abs(ff.stft(audio[0] - target[0]))
    assert speech[ratio > 3].mean() > 5 * speech[ratio < 0.3].mean()
    assert noise[ratio < 0.3].mean() > 2 * noise[ratio > 3].mean()
    assert 0 <= min(speech.min(), noise.min()) < max(speech.max(), noise.max()) <= 1


def test_the_network_is_causal():
    spectra = ff.stft(scene().audio)
    np.testing.assert_array_equal(ff.estimate_masks(spectra[:, :90])[0], ff.estimate_masks(spectra)[0][:90])


def test_channel_gains_change_nothing():
    spectra = ff.stft(scene().audio)
    gains = np.array([1e3, -1, 1e-2, 1], np.float32)[:, None, None]
    np.testing.assert_allclose(ff.estimate_masks(spectra * gains), ff.estimate_masks(spectra), atol=0.01)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: b"", "not a farfield weights file"),
        (lambda file: b"PK" + file, "not a farfield weights file"),
        (lambda file: file[:4] + b"\3" + file[5:], "format version 3"),
        (lambda file: file[:30], "cut short"),
        (lambda file: file[:16] + b"\xff" * 4 + file[20:], "bands"),
        (lambda file: read_weights(None, "postfilter"), "weights of a postfilter"),
        (lambda file: file[:-1], "bytes, got"),
        (lambda file: file * 5, "bytes, got"),
        (lambda file: file[:-4] + b"\xff" * 4, "damaged"),
    ],
)
def test_bad_weights_are_refused(tmp_path, spoil, cause):
    (tmp_path / "bad.ffw").write_bytes(spoil(read_weights(None)))
    with pytest.raises(ValueError, match=f"bad.ffw: .*{cause}"):
        ff.estimate_masks(ff.stft(scene().audio), tmp_path / "bad.ffw")


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("largest", [0, 1e-30, 9000])
def test_any_weights_that_load_give_masks_within_range(tmp_path, largest):
    header, count = read_weights(None)[:56], (len(read_weights(None)) - 56) // 2
    values = largest * np.random.default_rng(0).uniform(-0.2, 1, count)
    (tmp_path / "odd.ffw").write_bytes(header + values.astype("<f4").view("<u2")[1::2].tobytes())
    masks = np.array(ff.estimate_masks(ff.stft(scene().audio[:, :8000]), tmp_path / "odd.ffw"))
    assert 0 <= masks.min() <= masks.max() <= 1


@pytest.mark.parametrize("samples", [95 * 256, 141 * 256, 40000])
@pytest.mark.parametrize("channels", [2, 4])
def test_a_second_thread_changes_no_sample(channels, samples):
    audio = scene().audio[:channels, :samples].copy()
    audio[:, 11000:14000] = 0
    one, two = (ff.enhance(audio, RATE, threads=threads, check_channels=False) for threads in (1, 2))
    np.testing.assert_array_equal(one, two)
