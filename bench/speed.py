"""Speed beside other libraries, through the Python calls, on one thread.

    speed.py [--only chain wpe] [--channels 2 4 8] [--seconds 10]

Each library gets its input in its own layout, prepared outside the timing. Where there are several
peers, the fastest is shown. `.ci/install-peers` installs them.
"""

from timing import duration, machine, race  # isort: skip

import argparse
import io
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import onnxruntime
import pyroomacoustics
import scipy.fft
import scipy.signal
import torch
import torchaudio.functional as torchaudio
from asteroid.dsp import beamforming as asteroid
from nara_wpe import wpe as nara

import farfield_fast as ff
from farfield_fast import _core
from farfield_fast.compat.pyroomacoustics import trinicon
from signals import RATE_HZ, VOICE, heard, recording

Rows = Iterator[tuple[str, dict[str, Callable[[], object]]]]
WINDOW = torch.hann_window(1024)


def torch_stft(audio: np.ndarray) -> torch.Tensor:
    return torch.stft(torch.from_numpy(audio), 1024, 256, window=WINDOW, return_complex=True)


def asteroid_mvdr(spectra: torch.Tensor, speech: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
    covariances = (asteroid.compute_scm(spectra[None], mask[None, None]) for mask in (speech, noise))
    return torch.istft(
        asteroid.SoudenMVDRBeamformer()(spectra[None], *covariances)[0], 1024, 256, window=WINDOW
    )


def chain(audio: np.ndarray) -> Rows:
    masks = np.stack(ff.estimate_masks(ff.stft(audio)))
    their_masks = torch.from_numpy(masks[:, : torch_stft(audio).shape[2]]).mT.contiguous()

    def ours() -> np.ndarray:
        spectra = ff.stft(audio, threads=1)
        weights = ff.mvdr_weights(*ff.spatial_covariance(spectra, masks, threads=1), threads=1)
        return ff.istft(ff.apply_weights(weights, spectra, threads=1), audio.shape[1], threads=1)

    yield (
        "STFT, two covariances, MVDR, apply, inverse",
        {"ours": ours, "torch.stft, asteroid": lambda: asteroid_mvdr(torch_stft(audio), *their_masks)},
    )


def weights(audio: np.ndarray) -> Rows:
    spectra = ff.stft(audio)
    speech, noise = ff.spatial_covariance(spectra, np.stack(ff.estimate_masks(spectra)))
    noise += 1e-4 * np.einsum("fcc->f", noise)[:, None, None] * np.eye(len(audio), dtype=np.float32)
    their_speech, their_noise = torch.from_numpy(speech), torch.from_numpy(noise)

    def numpy_souden() -> np.ndarray:
        ratio = np.linalg.solve(noise, speech)
        return ratio[..., 0] / np.einsum("fcc->f", ratio)[:, None]

    def asteroid_gev() -> torch.Tensor:
        beam = asteroid.generalized_eigenvalue_decomposition(their_speech, their_noise)[1][..., -1:]
        image = their_noise @ beam
        return beam * image.norm(dim=1, keepdim=True) / (beam.mH @ image).abs()

    yield (
        "Souden weights",
        {
            "ours": lambda: ff.mvdr_weights(speech, noise, threads=1),
            "torchaudio": lambda: torchaudio.mvdr_weights_souden(their_speech, their_noise, 0),
            "NumPy": numpy_souden,
        },
    )
    yield "GEV with BAN", {"ours": lambda: ff.gev_weights(speech, noise, threads=1), "asteroid": asteroid_gev}


def wpe(audio: np.ndarray) -> Rows:
    for name, dtype in ("single", np.float32), ("double", np.float64):
        spectra = ff.stft(audio.astype(dtype))
        theirs = np.ascontiguousarray(spectra.transpose(2, 0, 1))
        yield (
            f"WPE, 10 taps, 3 iterations, {name}",
            {
                "ours": lambda spectra=spectra: ff.wpe(spectra, threads=1),
                "nara_wpe wpe": lambda theirs=theirs: nara.wpe(theirs),
                "nara_wpe wpe_v8": lambda theirs=theirs: nara.wpe_v8(theirs),
            },
        )


class PaperNetwork(torch.nn.Module):
    """Boeddeker et al. 2018, section 2.1, with random weights."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(7 * 513, 513, batch_first=True)
        hidden = [layer for _ in range(2) for layer in (torch.nn.Linear(513, 513), torch.nn.ReLU())]
        self.head = torch.nn.Sequential(*hidden, torch.nn.Linear(513, 1026), torch.nn.Sigmoid())

    def forward(self, magnitudes: torch.Tensor) -> torch.Tensor:
        scaled = (magnitudes - magnitudes.mean(1, keepdim=True)) / magnitudes.std(1, keepdim=True)
        padded, frames = torch.nn.functional.pad(scaled, (0, 0, 3, 3)), magnitudes.shape[1]
        return self.head(self.lstm(torch.cat([padded[:, n : n + frames] for n in range(7)], 2))[0])


def enhance(audio: np.ndarray) -> Rows:
    model, options = io.BytesIO(), onnxruntime.SessionOptions()
    torch.onnx.export(PaperNetwork(), (torch_stft(audio).mT.abs(),), model, input_names=["x"], dynamo=False)
    options.intra_op_num_threads = 1
    network = onnxruntime.InferenceSession(model.getvalue(), options)

    def assembled() -> torch.Tensor:
        spectra = torch_stft(audio)
        masks = torch.from_numpy(network.run(None, {"x": spectra.mT.abs().numpy()})[0]).median(0).values.T
        dry = nara.wpe_v8(np.ascontiguousarray(spectra.numpy().swapaxes(0, 1)), taps=5, delay=2, iterations=2)
        return asteroid_mvdr(torch.from_numpy(dry).transpose(0, 1), masks[:513], masks[513:])

    yield (
        "all of `ff.enhance`",
        {
            "ours": lambda: ff.enhance(audio, RATE_HZ, threads=1),
            "ONNX Runtime, nara_wpe, asteroid": assembled,
        },
    )


def online(audio: np.ndarray) -> Rows:
    frame, masks = ff.stft(audio)[:, 20].copy(), np.random.default_rng(0).random((2, 513), np.float32)
    tracker, their_frame = ff.OnlineMvdr(*frame.shape), torch.from_numpy(frame)[..., None]
    their_masks = torch.from_numpy(masks)[..., None]
    sums = [torch.eye(len(frame), dtype=torch.complex64).repeat(513, 1, 1) for _ in masks]

    def theirs() -> torch.Tensor:
        for total, mask in zip(sums, their_masks, strict=True):
            total += torchaudio.psd(their_frame, mask, normalize=False)
        return torchaudio.apply_beamforming(torchaudio.mvdr_weights_souden(*sums, 0), their_frame)

    speech, noise = masks
    yield "`OnlineMvdr.step`", {"ours": lambda: tracker.step(frame, speech, noise), "torchaudio": theirs}


def separation_db(images: np.ndarray, filters: np.ndarray) -> float:
    """The mean signal-to-interference ratio of the two outputs."""
    outputs = scipy.signal.fftconvolve(images[:, :, None], filters[None], axes=-1).sum(axis=1)
    first, second = outputs.var(axis=-1)
    return np.ptp(10 * np.log10(first / second)) / 2


def pair(audio: np.ndarray) -> Rows:
    if len(audio) != 2:
        return
    voices = np.resize(VOICE, audio.shape[1]), np.resize(VOICE[::-1], audio.shape[1] + 9000)[9000:]
    images = np.array([heard(voices[0], 2, (3.7, 3.1, 1.2)), heard(voices[1], 2, (2.2, 2.9, 1.2))])
    mix, peer = images.sum(axis=0), pyroomacoustics.bss.trinicon
    ours_db, theirs_db = (separation_db(images, run(mix, return_filters=True)[1]) for run in (trinicon, peer))
    yield (
        f"TRINICON, equal settings (separates by {ours_db:.2f} and {theirs_db:.2f} dB)",
        {"ours": lambda: trinicon(mix), "pyroomacoustics": lambda: peer(mix)},
    )

    blocker, scene = ff.fit_blocking_matrix([audio], RATE_HZ), _core.PairScene(513, 1)
    wiener, prototype = ff.Wiener(noise_estimate="all-pass"), ff.Filterbank().prototype.astype(np.float32)
    filters = blocker.filters.astype(np.float32)

    def numpy_wiener() -> np.ndarray:
        reference = scipy.signal.oaconvolve(audio, filters, axes=1).sum(0)[512 : 512 + audio.shape[1]]
        padded = np.pad(np.vstack([audio, reference]), [(0, 0), (896, 1024)])
        frames = np.lib.stride_tricks.sliding_window_view(padded, 1024, axis=1)[:, ::128]
        subbands = scipy.fft.rfft(frames[..., :512] * prototype[:512] + frames[..., 512:] * prototype[512:])
        kept = wiener.config().smoothing
        smoother = np.float32([1 - kept]), np.float32([1, -kept])
        power = scipy.signal.lfilter(*smoother, subbands.real**2 + subbands.imag**2, axis=1)
        scale = (0.6 / (1 + np.sinc(np.linspace(0, RATE_HZ, 257) * 0.16 / 343))).astype(np.float32)
        gains = np.maximum(1 - scale * power[2] / (power[:2] + 1e-30), 0.15)
        pieces = scipy.fft.irfft(gains * subbands[:2]).reshape(2, -1, 4, 128)
        output = np.zeros((2, pieces.shape[1] + 7, 128), np.float32)
        for n, window in enumerate(prototype.reshape(8, 128)):
            output[:, n : n + pieces.shape[1]] += pieces[:, :, n % 4] * window
        return output.reshape(2, -1)[:, 896 : 896 + audio.shape[1]]

    def ours() -> np.ndarray:
        return blocker.filter(audio, scene, 0.16, wiener, outputs=2)

    np.testing.assert_allclose(ours(), numpy_wiener(), atol=1e-4)
    yield "blocker, filterbank and Wiener filter", {"ours": ours, "NumPy and SciPy": numpy_wiener}


SUITES = {suite.__name__: suite for suite in (chain, weights, wpe, enhance, online, pair)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--channels", nargs="+", type=int, default=[2, 4, 8])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--instruction-set", choices=ff.instruction_sets(), default=ff.instruction_set())
    args = parser.parse_args()
    ff.use_instruction_set(args.instruction_set)
    warnings.simplefilter("ignore")
    print(f"{machine()}, {args.seconds:g} s of audio\n")
    print("| work | channels | ours | fastest peer | its time | ratio |\n|---|---|---|---|---|---|")
    for suite in args.only:
        for channels in args.channels:
            for work, calls in SUITES[suite](recording(channels, args.seconds)):
                times = race(calls)
                ours, peer = times.pop("ours"), min(times, key=times.__getitem__)
                cells = (
                    work,
                    channels,
                    duration(ours),
                    peer,
                    duration(times[peer]),
                    f"{times[peer] / ours:.1f}x",
                )
                print("|", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
