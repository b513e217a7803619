"""The pb_bss drop-in against its conventions, stated in NumPy; pb_bss cannot be installed by pip."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import farfield_fast as ff
from equations import error_db
from farfield_fast.compat import pb_bss
from scenes import scene

WHOLE = ff.stft(scene().audio.astype(np.float64))
SPECTRA = WHOLE.transpose(2, 0, 1)[4::8]
MASKS = np.array(ff.estimate_masks(WHOLE)).transpose(2, 0, 1)[4::8]
psd = pb_bss.get_power_spectral_density_matrix
SPEECH, NOISE = psd(SPECTRA, MASKS, source_dim=1).swapaxes(0, 1)
RATIO = np.linalg.solve(NOISE, SPEECH)
TRACE = np.einsum("fcc->f", RATIO).real[:, None]
GEV = np.array([scipy.linalg.eigh(s, n)[1][:, -1] for s, n in zip(SPEECH, NOISE, strict=True)])
VALUES, VECTORS = (part[..., -1] for part in np.linalg.eigh(SPEECH))


def outer(vectors):
    """The same whatever a vector's phase."""
    return vectors[..., :, None] * vectors[..., None, :].conj()


def mvdr(steering):
    direction = np.linalg.solve(NOISE, steering[..., None])[..., 0]
    return direction / np.vecdot(steering, direction)[..., None]


def rank_one_souden(steering):
    ratio = np.linalg.solve(NOISE, outer(steering))
    return ratio[..., 1] / np.einsum("fcc->f", ratio)[:, None]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    batch=st.lists(st.integers(1, 5), max_size=3),
    channels=st.integers(1, 6),
    frames=st.integers(1, 120),
    sources=st.sampled_from([(), (1,), (3,), (40,)]),
    single=st.booleans(),
)
def test_covariances_and_applying_for_any_batch(batch, channels, frames, sources, single):
    rng = np.random.default_rng(frames)
    spectra = (rng.standard_normal((*batch, channels, frames, 2)) @ [1, 1j]).astype("F" if single else "D")
    masks, limit_db = (
        rng.random((*batch, *sources, frames)).astype(spectra.real.dtype),
        -100 if single else -250,
    )
    k = "k" if sources else ""
    sums = np.einsum(f"...{k}t,...at,...bt->...{k}ab", masks, spectra, spectra.conj())
    weights = spectra[..., 0]
    for actual, expected in [
        (psd(spectra, masks, normalize=False), sums),
        (psd(spectra, masks), sums / masks.sum(-1)[..., None, None]),
        (psd(spectra, normalize=False), spectra @ spectra.mT.conj() / frames),
        (
            pb_bss.apply_beamforming_vector(weights, spectra),
            np.einsum("...a,...at->...t", weights.conj(), spectra),
        ),
    ]:
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert np.linalg.norm(actual - expected) <= 10 ** (limit_db / 20) * np.linalg.norm(expected)


def test_other_axes_and_masks():
    assert error_db(psd(SPECTRA, MASKS.swapaxes(0, 1), source_dim=0), np.array([SPEECH, NOISE])) < -250
    assert error_db(psd(SPECTRA.mT, MASKS[:, 0], sensor_dim=-1, time_dim=-2), SPEECH) < -250
    assert error_db(psd(SPECTRA, MASKS > 0.5), psd(SPECTRA, (MASKS > 0.5) * 1.0)) < -250
    assert not psd(SPECTRA, 0 * MASKS).any()
    beams = pb_bss.apply_beamforming_vector(np.array([GEV, VECTORS]), SPECTRA)
    assert error_db(beams[1], pb_bss.apply_beamforming_vector(VECTORS, SPECTRA)) < -250


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("pca", {}, VECTORS),
        ("pca", {"scaling": "eigenvalue"}, VECTORS * VALUES[:, None]),
        ("pca", {"scaling": "trace"}, VECTORS * np.sqrt(np.einsum("fcc->f", SPEECH))[:, None]),
        ("pca+mvdr", {}, mvdr(VECTORS)),
        ("pca+mvdr", {"atf_kwargs": {"scaling": "eigenvalue"}}, mvdr(VECTORS * VALUES[:, None])),
        ("scaled_gev_atf+mvdr", {}, mvdr(np.einsum("fab,fb->fa", NOISE, GEV))),
        ("mvdr_souden", {"ref_channel": 2}, RATIO[..., 2] / TRACE),
        ("mvdr_souden", {"ref_channel": 2, "eps": 50}, RATIO[..., 2] / np.maximum(TRACE, 50)),
        ("rank1_pca+mvdr_souden", {"ref_channel": 1}, rank_one_souden(VECTORS)),
        ("rank1_gev+mvdr_souden", {"ref_channel": 1}, rank_one_souden(np.einsum("fab,fb->fa", NOISE, GEV))),
        ("gev", {}, GEV),
        ("gev", {"use_eig": True}, GEV / np.linalg.norm(GEV, axis=1, keepdims=True)),
        ("rank1_gev+gev", {}, GEV),
        ("gev+ban", {}, GEV * np.linalg.norm(NOISE @ GEV[..., None], axis=1)),
        ("wmwf", {"reference_channel": 0, "distortion_weight": 3}, RATIO[..., 0] / (3 + TRACE)),
        ("ch3", {}, np.tile([0, 0, 0, 1], (len(SPEECH), 1))),
    ],
)
def test_named_beamformers(name, options, expected):
    np.testing.assert_allclose(
        outer(pb_bss.get_bf_vector(name, SPEECH, NOISE, **options)), outer(expected), rtol=1e-5, atol=1e-9
    )


@pytest.mark.parametrize("eps", [None, 1e-20])
def test_the_default_reference_has_the_best_snr(eps):
    filters = RATIO / TRACE[..., None]
    speech, noise = (np.einsum("far,fab,fbr->r", filters.conj(), m, filters).real for m in (SPEECH, NOISE))
    weights, channel = pb_bss.get_mvdr_vector_souden(SPEECH, NOISE, eps=eps, return_ref_channel=True)
    assert channel == np.argmax(speech / noise)
    assert error_db(weights, filters[..., channel]) < -150
    with pytest.raises(ValueError, match="choosing the reference"):
        pb_bss.get_mvdr_vector_souden(SPEECH[None], NOISE[None], eps=eps)


def test_precisions_and_batches():
    speech, noise = (np.array([m, m], np.complex64) for m in (SPEECH, NOISE))
    assert pb_bss.get_gev_vector(speech, noise).dtype == np.complex128
    souden = pb_bss.get_mvdr_vector_souden(speech, noise, 0)
    assert (souden.dtype, souden.shape) == (np.complex64, (2, 64, 4))
    assert error_db(pb_bss.get_mvdr_vector(np.array([VECTORS, GEV]), NOISE)[1], mvdr(GEV)) < -150
    turned = pb_bss.phase_correction(np.array([VECTORS, GEV]))
    np.testing.assert_array_equal(turned[1, 0], GEV[0])
    assert abs(np.angle(np.vecdot(turned[:, 1:], turned[:, :-1]))).max() < 1e-9


def test_singular_noise():
    speech, noise = (m[:, [0, 1, 1]][:, :, [0, 1, 1]] for m in (SPEECH, NOISE))
    ratio = np.linalg.pinv(noise, 1e-13) @ speech
    expected = ratio[..., 0] / np.einsum("fcc->f", ratio)[:, None]
    assert error_db(pb_bss.get_mvdr_vector_souden(speech, noise, 0), expected) < -100
    assert error_db(pb_bss.get_mvdr_vector(VECTORS, 0 * NOISE), VECTORS) < -200
    assert not pb_bss.blind_analytic_normalization(VECTORS, 0 * NOISE).any()
    with pytest.raises(ValueError, match="positive definite"):
        pb_bss.get_gev_vector(speech, noise)


def test_wrong_names_and_keywords():
    with pytest.raises(ValueError, match="no beamformer"):
        pb_bss.get_bf_vector("lcmv", SPEECH, NOISE)
    with pytest.raises(TypeError, match="scaling"):
        pb_bss.get_bf_vector("pca+mvdr", SPEECH, NOISE, scaling="trace")
