"""The nara_wpe drop-in against nara_wpe."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import windows

from equations import error_db
from farfield_fast.compat import nara_wpe as ours
from scenes import scene

peer, utils = (pytest.importorskip(f"nara_wpe.{name}") for name in ("wpe", "utils"))
SPECTRA = utils.stft(scene().audio, 512, 128).transpose(2, 0, 1)[::8]
EXAMPLES = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("name", ["wpe", "wpe_v8"])
@pytest.mark.parametrize(
    "options", [{}, {"psd_context": 2}, {"psd_context": np.inf}, {"statistics_mode": "valid"}]
)
def test_wpe_on_a_recording(name, options):
    assert error_db(getattr(ours, name)(SPECTRA, **options), getattr(peer, name)(SPECTRA, **options)) < -60


def test_single_precision_is_as_close_to_double_as_the_peers():
    expected, single = peer.wpe_v8(SPECTRA), SPECTRA.astype(np.complex64)
    output = ours.wpe(single, psd_context=0)
    assert output.dtype == ours.wpe(single, psd_context=1).dtype == np.complex64
    assert error_db(output, expected) < min(error_db(peer.wpe_v8(single), expected), -25)


@EXAMPLES
@given(
    batch=st.lists(st.integers(1, 5), max_size=3),
    channels=st.integers(1, 5),
    taps=st.integers(1, 4),
    delay=st.integers(1, 3),
    iterations=st.integers(0, 2),
    context=st.integers(0, 2),
    seed=st.integers(0, 1000),
)
def test_any_shape_strides_and_batch(batch, channels, taps, delay, iterations, context, seed):
    rng = np.random.default_rng(seed)
    spectra = rng.standard_normal((*batch, channels, rng.integers(100, 200), 2)) @ [1, 1j]
    order = rng.permutation(spectra.ndim)
    spectra = spectra.transpose(order).copy().transpose(np.argsort(order))[..., ::-1]
    expected = peer.wpe_v8(spectra, taps, delay, iterations, context)
    assert error_db(ours.wpe(spectra, taps, delay, iterations, context) + 1e-15, expected) < -120
    assert ours.wpe_v8(spectra, taps, delay, iterations, context, inplace=True) is spectra
    assert error_db(spectra + 1e-15, expected) < -120


def test_a_doubled_channel_gains_nothing_and_no_delay_is_refused():
    assert abs(ours.wpe(SPECTRA[:, [0, 1, 1]])).max() < 2 * abs(SPECTRA).max()
    with pytest.raises(ValueError, match="delay"):
        ours.wpe(SPECTRA, delay=0)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("taps", "delay", "alpha"), [(10, 3, 0.999), (2, 0, 0.98)])
def test_online_wpe(taps, delay, alpha):
    frames = SPECTRA[1:].transpose(2, 0, 1)[:300]
    mine, theirs = (
        module.OnlineWPE(taps, delay, alpha, channel=4, frequency_bins=32) for module in (ours, peer)
    )
    assert error_db(*(np.array([each.step_frame(f) for f in frames]) for each in (mine, theirs))) < -60
    blocks = [frames[start:][: taps + delay + 1] for start in range(100, 140, 2)]
    assert error_db(*(np.array([each.step_block(b, 2) for b in blocks]) for each in (mine, theirs))) < -60
    assert error_db(mine.filter_taps, theirs.filter_taps) < -60


@pytest.mark.parametrize("gains", [[0, 0, 0, 0], [1, 1, 0, 1]])
def test_online_wpe_outlives_silence_and_a_dead_channel(gains):
    online, frames = ours.OnlineWPE(2, 1, 0.9, channel=4, frequency_bins=3), SPECTRA[3:6].transpose(2, 0, 1)
    for index in range(9000):
        online.step_frame(frames[index % len(frames)] * gains)
    assert np.linalg.norm([online.step_frame(frame) for frame in frames][100:]) < 5 * np.linalg.norm(frames)


@EXAMPLES
@given(
    shape=st.lists(st.integers(1, 3), max_size=2),
    samples=st.integers(1, 900),
    size=st.sampled_from([64, 100, 75]),
    shift=st.sampled_from([16, 25, 13]),
    length=st.sampled_from([None, 50]),
    window=st.sampled_from(["blackman", "hann", windows.hamming]),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    first=st.booleans(),
)
def test_the_transforms(shape, samples, size, shift, length, window, flags, first):
    fading, pad, symmetric = flags
    signal = (
        np.random.default_rng(0).standard_normal((*shape, samples + (0 if pad else size))).astype(np.float32)
    )
    options = {"window": window, "window_length": length, "fading": fading, "symmetric_window": symmetric}
    arguments = (signal.T, size, shift, 0) if first else (signal, size, shift)
    mine, theirs = (module.stft(*arguments, pad=pad, **options) for module in (ours, utils))
    np.testing.assert_allclose(mine, theirs, atol=1e-10, strict=True)
    if size % 2 == 0 and not first:
        mine, theirs = (module.istft(mine, size, shift, **options) for module in (ours, utils))
        np.testing.assert_allclose(mine, theirs, atol=1e-10, strict=True)
