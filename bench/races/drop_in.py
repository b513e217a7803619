"""The drop-in modules beside their peers."""

from functools import partial

import numpy as np
import scipy.linalg
import torch
import torchaudio.functional
import torchaudio.transforms
from nara_wpe import utils as nara_utils
from nara_wpe import wpe as nara

import farfield_fast as ff
from farfield_fast.compat import nara_wpe, pb_bss
from farfield_fast.compat import torchaudio as drop_in
from races.race import Cost, Race, Races, covariance_cost, wpe_cost


def _inputs(audio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Under a second of audio stands for tiny input, and gets five bins."""
    spectra = ff.stft(audio)[..., slice(None) if audio.shape[1] >= 16000 else slice(20, 25)]
    return spectra, np.random.default_rng(0).random((2, *spectra.shape[1:]), np.float32)


def torchaudio_calls(audio: np.ndarray) -> Races:
    ours, masks = _inputs(audio)
    spectra, (speech_mask, noise_mask) = torch.tensor(ours).mT, torch.tensor(masks).mT
    speech, noise = drop_in.psd(spectra, speech_mask), drop_in.psd(spectra, noise_mask)
    weights = drop_in.mvdr_weights_souden(speech, noise, 0)

    def chain(module: object) -> torch.Tensor:
        covariances = (module.psd(spectra, mask) for mask in (speech_mask, noise_mask))
        return module.apply_beamforming(module.mvdr_weights_souden(*covariances, 0), spectra)

    yield Race(
        "torchaudio: psd twice, Souden, apply",
        {"ours": partial(chain, drop_in), "torchaudio": partial(chain, torchaudio.functional)},
    )
    applying = Cost(8 * ours.size, ours.nbytes + ours[0].nbytes)
    for name, arguments, cost in [
        ("psd", (spectra, speech_mask), covariance_cost(ours, 1)),
        ("psd, contiguous", (spectra.contiguous(), speech_mask.contiguous()), covariance_cost(ours, 1)),
        ("mvdr_weights_souden", (speech, noise, 0), None),
        ("mvdr_weights_rtf", (weights, noise, 0), None),
        ("rtf_evd", (speech,), None),
        ("rtf_power", (speech, noise, 0), None),
        ("apply_beamforming", (weights, spectra), applying),
        ("apply_beamforming, contiguous", (weights, spectra.contiguous()), applying),
    ]:
        mine, theirs = (
            partial(getattr(module, name.split(",")[0]), *arguments)
            for module in (drop_in, torchaudio.functional)
        )
        yield Race(f"torchaudio: {name}", {"ours": mine, "torchaudio": theirs}, cost)
    mine, theirs = (
        partial(module.MVDR(), spectra, speech_mask, noise_mask)
        for module in (drop_in, torchaudio.transforms)
    )
    yield Race("torchaudio: MVDR", {"ours": mine, "torchaudio": theirs})


def nara_wpe_calls(audio: np.ndarray) -> Races:
    ours = _inputs(audio)[0]
    for name, dtype in ("single", np.complex64), ("double", np.complex128):
        spectra = np.ascontiguousarray(ours.transpose(2, 0, 1), dtype)
        calls = {"ours": nara_wpe.wpe, "nara_wpe wpe": nara.wpe, "nara_wpe wpe_v8": nara.wpe_v8}
        yield Race(
            f"nara_wpe: wpe, {name}",
            {who: partial(call, spectra) for who, call in calls.items()},
            wpe_cost(ours.astype(dtype)),
        )
    yield Race(
        "nara_wpe: wpe of one bin",
        {"ours": partial(nara_wpe.wpe, spectra[4]), "nara_wpe": partial(nara.wpe, spectra[4])},
    )

    frames = spectra[:257].transpose(2, 0, 1).copy()
    bins, channels = frames.shape[1:]
    calls = {}
    for who, module in ("ours", nara_wpe), ("nara_wpe", nara):
        online = module.OnlineWPE(10, 3, 0.999, channel=channels, frequency_bins=bins)
        for frame in frames[:15]:
            online.step_frame(frame)
        calls[who] = partial(online.step_frame, frames[-1])
    entries = bins * (10 * channels) ** 2 // 2
    yield Race("nara_wpe: OnlineWPE.step_frame", calls, Cost(27 * entries, 16 * entries, True))
    for name, given in ("stft", audio.astype(float)), ("istft", nara_wpe.stft(audio, 1024, 256)):
        mine, theirs = (partial(getattr(module, name), given, 1024, 256) for module in (nara_wpe, nara_utils))
        yield Race(f"nara_wpe: {name}", {"ours": mine, "nara_wpe": theirs})


def pb_bss_calls(audio: np.ndarray) -> Races:
    """pip cannot install pb_bss, so the peer is each formula in NumPy and SciPy."""
    ours, masks = _inputs(audio.astype(float))
    spectra, masks = ours.transpose(2, 0, 1).copy(), masks.transpose(2, 0, 1).astype(float, order="C")
    speech, noise = pb_bss.get_power_spectral_density_matrix(spectra, masks).swapaxes(0, 1).copy()
    mask, weights = masks[:, 0].copy(), pb_bss.get_pca_vector(speech)

    def souden() -> np.ndarray:
        ratio = np.linalg.solve(noise, speech)
        return (ratio / np.maximum(np.trace(ratio, axis1=1, axis2=2).real, 1e-300)[:, None, None])[..., 0]

    for name, arguments, formula in [
        (
            "get_power_spectral_density_matrix",
            (spectra, mask),
            lambda: np.einsum(
                "fat,fbt->fab",
                (mask / np.maximum(mask.sum(1, keepdims=True), 1e-10))[:, None] * spectra,
                spectra.conj(),
            ),
        ),
        ("get_mvdr_vector_souden", (speech, noise, 0), souden),
        (
            "get_gev_vector",
            (speech, noise),
            lambda: [scipy.linalg.eigh(*pair)[1][:, -1] for pair in zip(speech, noise, strict=True)],
        ),
        ("get_pca_vector", (speech,), lambda: np.linalg.eigh(speech)[1][..., -1]),
        (
            "apply_beamforming_vector",
            (weights, spectra),
            lambda: np.einsum("fa,fat->ft", weights.conj(), spectra),
        ),
    ]:
        yield Race(f"pb_bss: {name}", {"ours": partial(getattr(pb_bss, name), *arguments), "NumPy": formula})
