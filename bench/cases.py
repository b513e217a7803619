"""Every kernel, method and mode as something to time, through Python, the command and C."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

import farfield_fast as ff
from farfield_fast.compat import nara_wpe, pb_bss
from signals import RATE_HZ, heard, recording, ring

Call = Callable[[], object]
FRAME_S, DEVICE_RATE_HZ = 0.016, 48000
# The method and mode of each, and their numbers in the C API.
STREAMS = {
    ("mvdr", "frame"): (0, 0),
    ("mvdr", "segment"): (0, 1),
    ("blocking-wiener", "frame"): (1, 0),
    ("differential", "frame"): (2, 0),
}
SYSTEMS = [
    *((method, "offline") for method in ("mvdr", "gev", "delay-sum", "differential", "blocking-wiener")),
    *STREAMS,
]


class Hops(np.ndarray):
    """The seconds that each hop of a stream took."""


@dataclass
class Setup:
    channels: int
    seconds: float
    masks: str | None = None  # the user's network
    time_hops: str | None = None  # the program

    @cached_property
    def audio(self) -> np.ndarray:
        return recording(self.channels, self.seconds)

    @cached_property
    def with_echo(self) -> np.ndarray:
        """The microphones, and then what the device plays."""
        playback = 0.1 * np.random.default_rng(1).standard_normal(self.audio.shape[1], np.float32)
        echo = 0.1 * heard(playback, self.channels, (3.1, 2.45, 0.9))
        return np.vstack([self.audio + echo, playback], dtype=np.float32)

    @cached_property
    def device_audio(self) -> np.ndarray:
        return soxr.resample(self.with_echo.T, RATE_HZ, DEVICE_RATE_HZ).T

    @cached_property
    def spectra(self) -> np.ndarray:
        return np.ascontiguousarray(ff.stft(self.audio)[:, 3:])

    @cached_property
    def given_masks(self) -> np.ndarray:
        return np.random.default_rng(0).random((2, *self.spectra.shape[1:]), np.float32)

    @cached_property
    def covariances(self) -> np.ndarray:
        return ff.spatial_covariance(self.spectra, self.given_masks)

    @cached_property
    def folder(self) -> tempfile.TemporaryDirectory:
        folder = tempfile.TemporaryDirectory()
        soundfile.write(Path(folder.name) / "m.wav", self.audio.T, RATE_HZ)
        soundfile.write(Path(folder.name) / "echo.wav", self.with_echo.T, RATE_HZ)
        np.savetxt(Path(folder.name) / "ring.txt", ring(self.channels))
        lines = (f"SPEAKER m 1 {start} {end - start} <NA> <NA> {who}\n" for who, start, end in self.turns)
        (Path(folder.name) / "m.rttm").write_text("".join(lines))
        return folder

    @property
    def turns(self) -> list[tuple[str, float, float]]:
        return [
            (f"talker{n % 3}", start, min(start + 5, self.seconds))
            for n, start in enumerate(np.arange(0, self.seconds, 4))
        ]

    def options(self, method: str, mode: str) -> dict:
        own = {"masks": self.masks} if method in ("mvdr", "gev") else {}
        return {"method": method, "mode": mode, "threads": 1, **own} | (
            {"geometry": ring(self.channels)} if method == "differential" else {}
        )


def _on_one_thread(function: Callable, *arguments: object) -> Call:
    return partial(function, *arguments, threads=1)


def _hop_by_hop(step: Callable[[int], object], count: int) -> Hops:
    stamps = [time.perf_counter()]
    for index in range(count):
        step(index)
        stamps.append(time.perf_counter())
    return np.diff(stamps).view(Hops)


def _python_stream(method: str, mode: str, setup: Setup) -> Call:
    stream = ff.Stream(setup.channels, RATE_HZ, **setup.options(method, mode), notify=lambda _: None)
    audio, hop = setup.audio, stream.hop_samples
    return partial(
        _hop_by_hop, lambda n: stream.process(audio[:, n * hop : (n + 1) * hop]), audio.shape[1] // hop
    )


def _device(setup: Setup) -> Call:
    """All that a voice device asks of a stream."""
    audio, playback = setup.device_audio[:-1], setup.device_audio[-1]
    stream = ff.Stream(
        setup.channels,
        DEVICE_RATE_HZ,
        playback_channels=1,
        geometry=ring(setup.channels),
        agc=True,
        notify=lambda _: None,
    )

    def step(number: int) -> object:
        hop = slice(number * stream.hop_samples, (number + 1) * stream.hop_samples)
        return stream.process(audio[:, hop], playback[hop]), stream.talkers

    return partial(_hop_by_hop, step, len(playback) // stream.hop_samples)


def _hold_beam(setup: Setup) -> Call:
    stream = ff.Stream(setup.channels, RATE_HZ, notify=lambda _: None)
    stream.process(setup.audio)
    return stream.hold_beam


def _online_mvdr(setup: Setup) -> Call:
    tracker, spectra, masks = ff.OnlineMvdr(setup.channels, 513), setup.spectra, setup.given_masks
    return partial(_hop_by_hop, lambda t: tracker.step(spectra[:, t], *masks[:, t]), spectra.shape[1])


def _online_wpe(setup: Setup) -> Call:
    online, frames = (
        nara_wpe.OnlineWPE(32 // setup.channels, 2, 0.999, None, setup.channels, 513),
        setup.spectra.T,
    )
    return partial(_hop_by_hop, lambda t: online.step_frame(frames[:, t]), frames.shape[1])


def _c_stream(method: int, mode: int, setup: Setup, is_device: bool = False) -> Call | None:
    if not setup.time_hops:
        return None
    audio, rate_hz = (setup.device_audio, DEVICE_RATE_HZ) if is_device else (setup.audio, RATE_HZ)
    hop = round(rate_hz * FRAME_S) // (2 if method == 1 else 1)
    command = [setup.time_hops, *map(str, (len(audio), rate_hz, method, mode, hop)), *["device"] * is_device]
    # A saved baseline has its own copy of the library beside the program.
    run = partial(
        subprocess.check_output,
        command,
        env=os.environ | {"LD_LIBRARY_PATH": str(Path(setup.time_hops).parent)},
    )
    samples = audio.T.tobytes()
    return lambda: np.array(run(input=samples).split(), float).view(Hops)


def _command(arguments: list[str], setup: Setup, method: str = "", mode: str = "") -> Call:
    if method:
        arguments = [*arguments, f"--method={method}", f"--mode={mode}", "--geometry=ring.txt"][
            : None if method == "differential" else -1
        ]
    if setup.masks and method in ("mvdr", "gev"):
        arguments = [*arguments, f"--masks={Path(setup.masks).absolute()}"]
    folder = Path(setup.folder.name)

    def run() -> None:
        with (folder / "m.wav").open("rb") as audio:
            command = [sys.executable, "-m", "farfield_fast", *arguments]
            subprocess.run(command, stdin=audio, cwd=folder, capture_output=True, check=True)

    return run


# Each gives the call to time, or None if it does not apply.
CASES: dict[str, Callable[[Setup], Call | None]] = {
    "python/stft": lambda s: _on_one_thread(ff.stft, s.audio),
    "python/istft": lambda s: _on_one_thread(ff.istft, ff.stft(s.audio)),
    "python/filterbank": lambda s: partial(ff.Filterbank(threads=1).analyze, s.audio),
    "python/check_channels": lambda s: _on_one_thread(ff.check_channels, s.audio, RATE_HZ),
    "python/estimate_masks": lambda s: _on_one_thread(ff.estimate_masks, s.spectra, s.masks),
    "python/wpe": lambda s: _on_one_thread(ff.wpe, s.spectra, min(80 // s.channels, 10)),
    "python/spatial_covariance": lambda s: _on_one_thread(ff.spatial_covariance, s.spectra, s.given_masks),
    "python/cacgmm": lambda s: _on_one_thread(ff.cacgmm, s.spectra, s.given_masks),
    "python/mvdr_weights": lambda s: _on_one_thread(ff.mvdr_weights, *s.covariances),
    "python/best_reference": lambda s: _on_one_thread(ff.best_reference, *s.covariances),
    "python/gev_weights": lambda s: _on_one_thread(ff.gev_weights, *s.covariances),
    "python/rank_one_covariance": lambda s: _on_one_thread(ff.rank_one_covariance, *s.covariances),
    "python/steered_mvdr_weights": lambda s: _on_one_thread(
        ff.steered_mvdr_weights, s.spectra[:, 0].T, s.covariances[1]
    ),
    "python/solve_hermitian": lambda s: partial(ff.solve_hermitian, *s.covariances, loading=1e-3, threads=1),
    "python/apply_weights": lambda s: _on_one_thread(ff.apply_weights, s.spectra[:, 0].T, s.spectra),
    "python/trinicon": lambda s: partial(ff.trinicon, s.audio) if s.channels == 2 else None,
    "python/talker_direction": lambda s: partial(ff.talker_direction, s.audio, RATE_HZ, ring(s.channels)),
    "python/pb_bss.psd": lambda s: partial(
        pb_bss.get_power_spectral_density_matrix, s.spectra.transpose(2, 0, 1).copy()
    ),
    "python/enhance-listening": lambda s: partial(
        ff.enhance, s.audio, RATE_HZ, purpose="listening", threads=1
    ),
    "python/stream-device": _device,
    "python/hold_beam": _hold_beam,
    "python/OnlineWPE": _online_wpe,
    "python/OnlineMvdr": _online_mvdr,
    "python/separate": lambda s: _on_one_thread(ff.separate, s.audio, RATE_HZ, s.turns),
    "command/separate": partial(
        _command, ["separate", "m.wav", "--rttm=m.rttm", "-o", "turns", "--overwrite", "--threads=1"]
    ),
    "python/diarize": lambda s: _on_one_thread(ff.diarize, s.audio, RATE_HZ),
    "python/separate-blind": lambda s: _on_one_thread(ff.separate, s.audio, RATE_HZ),
    "command/diarize": partial(
        _command, ["diarize", "m.wav", "-o", "found.rttm", "--overwrite", "--threads=1"]
    ),
    "python/enhance-echo": lambda s: partial(
        ff.enhance, s.with_echo[:-1], RATE_HZ, playback=s.with_echo[-1], threads=1
    ),
    "command/enhance-echo": lambda s: _command(
        ["enhance", "echo.wav", f"--playback-channels={s.channels}", "-o", "out.wav", "--threads=1"], s
    ),
    "python/enhance-output_rate": lambda s: partial(
        ff.enhance, s.device_audio[:-1], DEVICE_RATE_HZ, output_rate=RATE_HZ, threads=1
    ),
    "c/stream-device": partial(_c_stream, 0, 0, is_device=True),
    "c/ff_mvdr_step": partial(_c_stream, -1, 0),
}
for _system in SYSTEMS:
    _name, _named = "-".join(_system), dict(zip(("method", "mode"), _system, strict=True))
    CASES[f"python/enhance-{_name}"] = lambda s, system=_system: partial(
        ff.enhance, s.audio, RATE_HZ, **s.options(*system)
    )
    CASES[f"command/enhance-{_name}"] = partial(
        _command, ["enhance", "m.wav", "-o", "out.wav", "--threads=1"], **_named
    )
    if _system in STREAMS:
        CASES[f"python/stream-{_name}"] = partial(_python_stream, *_system)
        CASES[f"command/stream-{_name}"] = partial(_command, ["stream"], **_named)
        CASES[f"c/stream-{_name}"] = partial(_c_stream, *STREAMS[_system])
