"""`ff.enhance` with your own mask network, as a Torch module."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from farfield_fast.analysis.dereverberation import plan_wpe
from farfield_fast.analysis.levelling import levelling_gains
from farfield_fast.analysis.options import Analysis
from farfield_fast.analysis.window import Window
from farfield_fast.basics.arrays import (
    MAX_CHANNELS,
    check_channel_count,
    check_choice,
    check_count,
    checked_rate,
)
from farfield_fast.basics.notes import Notify, warnings_for_caller
from farfield_fast.kernels import transforms as core_transforms
from farfield_fast.kernels.spatial import total_power
from farfield_fast.kernels.transforms import frame_size
from farfield_fast.masks.grid import Grid
from farfield_fast.masks.loading import MaskModel
from farfield_fast.masks.network import Network
from farfield_fast.masks.torch_runtime import trainable
from farfield_fast.methods.beamformer import Plan, loading_for, plan_by_time
from farfield_fast.nn import beams, native, steps
from farfield_fast.nn.dereverberation import wpe
from farfield_fast.nn.masks import masks_of
from farfield_fast.nn.transforms import istft, stft
from farfield_fast.offline.windows import OVERLAP_S, fade_in, window_spans

_SOLVERS = {"mvdr": beams.mvdr_weights, "gev": beams.gev_weights}


class Frontend(torch.nn.Module):
    """What ``ff.enhance(audio, sample_rate, masks=network)`` does, with gradients.

    network: a Torch module, or a `MaskModel` of one. It becomes the submodule ``network``.
    The other arguments are those of `ff.enhance`. The method is "mvdr" or "gev".

    Gradients reach the network, and the audio if that requires them. What is decided from the audio
    counts as constant: the choice of channels, repairs, and the gains that even out the level.
    """

    def __init__(
        self,
        network: torch.nn.Module | MaskModel,
        sample_rate: float = 16000,
        *,
        method: str = "mvdr",
        dereverb: bool = True,
        reference: int | None = None,
        check_channels: bool = True,
    ) -> None:
        super().__init__()
        model = network if isinstance(network, MaskModel) else MaskModel(network)
        if not isinstance(model.source, torch.nn.Module):
            raise TypeError(
                "the network needs to be a Torch module or a MaskModel of one, "
                f"got a {type(model.source).__name__}"
            )
        check_choice("method", method, tuple(_SOLVERS))
        if reference is not None:
            check_count("reference", reference, 0, MAX_CHANNELS - 1)
        self.network, self.options = model.source, dict(model.options)
        self.sample_rate, self.method = checked_rate(sample_rate), method
        self.dereverb, self.reference, self.check_channels = dereverb, reference, check_channels

    def forward(self, audio: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """Map (batch, channels, samples) to (batch, samples), with zeros after each clip's length.

        Each clip is enhanced by itself, so neither its padding nor the other clips change its result.
        """
        counts = _checked_lengths(audio, lengths)
        audio = audio.to(torch.promote_types(audio.dtype, torch.float32))
        network = Network(trainable(self.network), self.options, "the network")
        with warnings_for_caller() as notify:
            clips = [
                self._clip(clip[:, :count], network, notify)
                for clip, count in zip(audio, counts, strict=True)
            ]
        return torch.stack([pad(clip, (0, audio.shape[-1] - len(clip))) for clip in clips])

    def _clip(self, audio: Tensor, network: Network, notify: Notify) -> Tensor:
        overlap, pieces, tail = OVERLAP_S * self.sample_rate, [], None
        for start, end in window_spans(audio.shape[1], self.sample_rate):
            output = self._window(audio[:, start : end + overlap], network, notify)
            if tail is not None:
                faded = tail.lerp(output[:overlap], output.new_tensor(fade_in(overlap)))
                output = torch.cat([faded, output[overlap:]])
            pieces.append(output[: end - start])
            tail = output[end - start :]
        return torch.cat(pieces)

    def _window(self, audio: Tensor, network: Network, notify: Notify) -> Tensor:
        options = Analysis(
            check_channels=self.check_channels,
            reference=self.reference,
            dereverb=self.dereverb,
            threads=torch.get_num_threads(),
        )
        window = Window(audio.numpy(force=True), self.sample_rate, options, notify)
        for note in window.roles.notes():
            notify(note)
        level, size = window.at_level(np.ones(1)).item(), frame_size(self.sample_rate)
        microphones = audio[window.roles.microphones].nan_to_num(0, 0, 0) / level
        spectra = heard = _as_stft_of(microphones, window.heard, size, size // 4)
        grid = Grid(network.contract, self.sample_rate)
        if not grid.is_shared:
            own = core_transforms.stft(window.heard_audio(), grid.size, grid.hop, threads=options.threads)
            spectra = _as_stft_of(microphones, own, grid.size, grid.hop)
        masks = masks_of(network, grid, spectra, window.frames)
        # Mixed precision is for the network. Covariances do not survive it.
        with torch.autocast(audio.device.type, enabled=False):
            return istft(self._beam(window, _dry(heard, window), masks), window.samples, size // 4) * level

    def _beam(self, window: Window, spectra: Tensor, masks: Tensor) -> Tensor:
        """Map (channels, frames, bins) to (frames, bins)."""
        values = spectra.numpy(force=True)
        plan, gains = plan_by_time(values, window.reference), levelling_gains(total_power(values))
        # A beam is linear, so gains on the spectra, which its output would lose again, can go on the masks.
        return _beam_along(plan, spectra, masks * masks.new_tensor(gains**2), self.method)


def _checked_lengths(audio: Tensor, lengths: Tensor | Sequence[int] | None) -> list[int]:
    if not isinstance(audio, Tensor) or not audio.is_floating_point():
        given = audio.dtype if isinstance(audio, Tensor) else type(audio).__name__
        raise TypeError(f"audio needs to be a tensor of floating-point samples, got {given}")
    if audio.ndim != 3 or not audio.numel():
        raise ValueError(f"audio needs shape (batch, channels, samples), got {tuple(audio.shape)}")
    check_channel_count(audio.shape[1])
    if lengths is None:
        return [audio.shape[2]] * len(audio)
    counts = torch.as_tensor(lengths)
    if counts.shape != audio.shape[:1]:
        raise ValueError(f"lengths need shape (batch,) = ({len(audio)},), got {tuple(counts.shape)}")
    return [check_count("a length in samples", count, 1, audio.shape[2]) for count in counts.tolist()]


def _as_stft_of(audio: Tensor, repaired: NDArray[Any], size: int, hop: int) -> Tensor:
    """Return the core's spectra of the repaired audio, with the gradient of the audio's own."""
    spectra = torch.from_numpy(repaired).to(audio.device)
    return spectra + stft(audio - audio.detach(), size, hop) if native.needs_gradient(audio) else spectra


def _dry(heard: Tensor, window: Window) -> Tensor:
    options = window.options
    plans = plan_wpe(heard.shape, options, window.notify) if options.dereverb else []
    if not plans:
        return heard
    dry = [wpe(heard[..., band], **plan._asdict()) for band, plan in plans]
    return torch.cat([*dry, heard[..., plans[-1][0].stop :]], -1)


def _beam_along(plan: Plan, spectra: Tensor, masks: Tensor, method: str) -> Tensor:
    """`beam_along` of methods/beamformer.py, for a plan with one reference."""
    lengths = [piece.stop - piece.start for piece in plan.pieces]
    pieces, piece_masks = spectra.mT.split(lengths, -1), masks.mT.split(lengths, -1)
    sums = torch.stack(
        [steps.covariances(*own, -1.0, False) for own in zip(pieces, piece_masks, strict=True)], 1
    )
    if len(pieces) > 1:
        sums = (sums.new_tensor(plan.shares) @ sums.flatten(2)).reshape(sums.shape)
    weights = _SOLVERS[method](sums[0], sums[1], plan.references[0], loading_for(*spectra.shape[:2]))
    return torch.cat([steps.apply_weights(*own).mT for own in zip(weights, pieces, strict=True)])
