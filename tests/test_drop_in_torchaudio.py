"""The torchaudio drop-in against torchaudio."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import farfield_fast as ff
from equations import error_db
from scenes import scene

torch = pytest.importorskip("torch")
functional, transforms = (pytest.importorskip(f"torchaudio.{name}") for name in ("functional", "transforms"))
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

from farfield_fast.compat import torchaudio as ours  # noqa: E402

WHOLE = ff.stft(scene().audio.astype(np.float64))
SPECTRA = torch.tensor(WHOLE[..., 4::4]).mT
SPEECH, NOISE = torch.tensor(np.array(ff.estimate_masks(WHOLE))[..., 4::4]).mT


def every_function(module, spectra, speech_mask, noise_mask, reference):
    speech, noise = module.psd(spectra, speech_mask), module.psd(spectra, noise_mask)
    top, rtf = module.rtf_evd(speech), module.rtf_power(speech, noise, reference, 2)
    souden = module.mvdr_weights_souden(speech, noise, reference)
    unit = rtf / rtf.norm(dim=-1, keepdim=True)
    return {
        "psd": speech,
        "psd without a mask": module.psd(spectra),
        "psd, not normalised": module.psd(spectra, noise_mask, False),
        "souden": souden,
        "souden, not loaded": module.mvdr_weights_souden(speech, noise, reference, False, eps=1e-3),
        "rtf_evd": top[..., :, None] * top[..., None, :].conj(),
        "rtf_power": rtf,
        "rtf_power, one step": module.rtf_power(speech, noise, reference, 1, diag_eps=1e-2),
        "rtf weights": module.mvdr_weights_rtf(unit, noise, eps=1e-3),
        "referred rtf weights": module.mvdr_weights_rtf(top, noise, reference),
        "apply": module.apply_beamforming(souden, spectra),
    }


def assert_agree(actual, expected, limit_db):
    for name, wanted in expected.items():
        assert (actual[name].shape, actual[name].dtype) == (wanted.shape, wanted.dtype), name
        assert error_db(actual[name].detach().numpy(), wanted.detach().numpy()) < limit_db, name


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("layout", ["as torch.stft gives it", "contiguous"])
def test_the_functions_on_a_recording(layout):
    inputs = [x.contiguous() if layout == "contiguous" else x for x in (SPECTRA, SPEECH, NOISE)]
    assert_agree(every_function(ours, *inputs, 1), every_function(functional, *inputs, 1), -100)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    batch=st.lists(st.integers(1, 3), max_size=3),
    channels=st.sampled_from([1, 2, 3, 5, 9, 33]),
    bins=st.integers(1, 19),
    extra_frames=st.integers(0, 100),
    double=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_shape_strides_and_batch(batch, channels, bins, extra_frames, double, weighted, seed):
    rng, frames = np.random.default_rng(seed), 4 * channels + extra_frames

    def strided(values):
        order, step = rng.permutation(values.ndim).tolist(), rng.integers(1, 3)
        stored = torch.tensor(np.repeat(values, step, -1)).permute(order).contiguous()
        laid = stored.permute(np.argsort(order).tolist())[..., ::step]
        return laid if double else laid.to(torch.complex64 if laid.is_complex() else torch.float32)

    spectra = strided(rng.standard_normal((*batch, channels, bins, frames, 2)) @ [1, 1j])
    masks = [strided(rng.random((*batch, bins, frames))) for _ in range(2)]
    reference = strided(rng.random((*batch, channels))) if weighted else -1
    results = (every_function(m, spectra.conj(), *masks, reference) for m in (ours, functional))
    assert_agree(*results, -150 if double else -60)


def test_gradients_are_torchaudios():
    results, gradients = [], []
    for module in ours, functional:
        inputs = [x[..., ::8, :].clone().requires_grad_() for x in (SPECTRA, SPEECH, NOISE)]
        results.append(every_function(module, *inputs, 0))
        gradients.append(
            torch.autograd.grad(
                sum(x.abs().sum() / x.abs().sum().item() for x in results[-1].values()), inputs
            )
        )
    assert_agree(*results, -100)
    assert_agree(*(dict(enumerate(each)) for each in gradients), -80)


def test_other_devices_tracing_and_vmap_go_through_torch():
    assert ours.psd(SPECTRA.to("meta"), SPEECH.to("meta")).shape == (128, 4, 4)
    expected = functional.psd(SPECTRA, NOISE).numpy()
    traced = torch.jit.trace(ours.PSD(), (SPECTRA, SPEECH), check_trace=False)
    assert error_db(traced(SPECTRA, NOISE).numpy(), expected) < -100
    assert error_db(torch.vmap(ours.psd)(SPECTRA[None], NOISE[None])[0].numpy(), expected) < -100


@pytest.mark.parametrize("scripted", [False, True])
@pytest.mark.parametrize("solution", ["ref_channel", "stv_evd", "stv_power"])
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_the_mvdr_transform(solution, dtype, scripted):
    spectra = 100 * SPECTRA.to(dtype)[None]
    masks = [mask.to(spectra.real.dtype).expand(spectra.shape) for mask in (SPEECH, NOISE)]
    mine, theirs = (module.MVDR(2, solution, multi_mask=True) for module in (ours, transforms))
    mine.load_state_dict(theirs.state_dict())
    mine = torch.jit.script(mine) if scripted else mine
    assert_agree({0: mine(spectra, *masks)}, {0: theirs(spectra, *masks)}, -80)


@pytest.mark.parametrize("wrap", [lambda module: module, torch.jit.script])
def test_the_other_transforms(wrap):
    def run(module, wrap):
        speech, noise = (
            wrap(module.PSD(True))(SPECTRA, mask.expand(SPECTRA.shape)) for mask in (SPEECH, NOISE)
        )
        return {
            "souden": wrap(module.SoudenMVDR())(SPECTRA, speech, noise, 1),
            "rtf": wrap(module.RTFMVDR())(SPECTRA, functional.rtf_evd(speech), noise, 1),
        }

    assert_agree(run(ours, wrap), run(transforms, lambda module: module), -100)


def test_matrices_that_are_not_covariances_are_solved_as_torchaudio_does():
    general = torch.rand(2, 9, 4, 4, dtype=torch.complex128, generator=torch.Generator().manual_seed(0))
    definite = general @ general.mH
    for speech, noise in general, general + general.mH, (general[0], definite[1]):
        results = (
            {0: m.mvdr_weights_souden(speech, noise, 0), 1: m.rtf_power(speech, noise, 0)}
            for m in (ours, functional)
        )
        assert_agree(*results, -100)


def test_online_mvdr_weighs_chunks_by_their_masks_and_survives_empty_ones():
    online = ours.MVDR(online=True)
    for _ in range(2):
        online(SPECTRA[..., :5], 0 * SPEECH[:, :5], 0 * NOISE[:, :5])
    for chunk in zip(*(x.split(150, -1) for x in (SPECTRA, SPEECH, NOISE)), strict=True):
        last = online(*chunk)
    assert error_db(last.numpy(), transforms.MVDR()(SPECTRA, SPEECH, NOISE)[:, 300:].numpy()) < -100


def test_the_power_method_keeps_quiet_speech_and_a_numpy_integer_is_a_reference():
    quiet = 1e-5 * SPECTRA
    speech, noise = ours.psd(quiet, SPEECH), ours.psd(quiet, NOISE)
    weights = ours.mvdr_weights_rtf(ours.rtf_power(speech, noise, np.int64(0)), noise, np.int64(0))
    assert ours.apply_beamforming(weights, quiet).norm() > 0.3 * quiet[0].norm()


def test_no_noise_mask_warns_and_wrong_input_raises():
    with pytest.warns(UserWarning, match="mask_n"):
        np.testing.assert_array_equal(ours.MVDR()(SPECTRA, SPEECH), ours.MVDR()(SPECTRA, SPEECH, 1 - SPEECH))
    matrices = functional.psd(SPECTRA)
    for module in ours, functional:
        assert module.psd(SPECTRA.cfloat(), SPEECH).dtype == torch.complex128
        for error, name, arguments in [
            (ValueError, "psd", (SPECTRA, SPEECH[:1])),
            (ValueError, "mvdr_weights_souden", (matrices, matrices[1:], 0)),
            (TypeError, "mvdr_weights_souden", (matrices.real, matrices.real, 0)),
            (TypeError, "mvdr_weights_souden", (matrices, matrices, 0.5)),
            (IndexError, "mvdr_weights_souden", (matrices, matrices, 4)),
            (RuntimeError, "mvdr_weights_souden", (matrices, matrices.cfloat(), 0)),
            (ValueError, "rtf_power", (matrices, matrices, 0, 0)),
            (ValueError, "apply_beamforming", (matrices[None, :, 0], SPECTRA)),
        ]:
            with pytest.raises(error):
                getattr(module, name)(*arguments)


def test_the_spectra_are_not_copied():
    spectra = torch.ones(2, 3, 8, 64, 500, dtype=torch.complex64).transpose(0, 1)
    tracemalloc.start()
    ours.psd(spectra, spectra.real[:, :, 0])
    assert tracemalloc.get_traced_memory()[1] < spectra.nbytes / 10
    tracemalloc.stop()
