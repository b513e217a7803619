"""The two training criteria of Boeddeker et al. 2018, section 2.3."""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farfield_fast import _core
from farfield_fast.beamformers import LOADING
from farfield_fast.training.network import BANDS

BINS, MEL_BANDS = 513, 80
_FLOOR = 0.1  # relative to the band's mean power
# Wide mel bands are judged on some of their bins, which more than halves the beamformer's cost.
LOSS_BINS = np.r_[3:80, 80:208:2, 208:512:4]


@cache
def band_interpolation(bins: int) -> NDArray[np.float32]:
    """Return the (bins, bands) matrix with which the core spreads masks over bins."""
    matrix = np.empty((bins, BANDS), np.float32)
    _core.band_interpolation(matrix)
    return matrix


def cross_entropy(logits: Tensor, talker_share: Tensor) -> Tensor:
    """Return the loss of each of the three outputs, (..., 3), against the ratio mask (...)."""
    targets = torch.stack([talker_share, 1 - talker_share, talker_share], -1)
    losses = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return losses.flatten(0, -2).mean(0)


def mvdr(spectra: Tensor, masks: Tensor) -> Tensor:
    """Differentiable `spatial_covariance`, `mvdr_weights` and `apply_weights`, for reference 0.

    spectra: (bins, channels, frames). masks: (bins, 2, frames). Returns (bins, frames).
    """
    channels = spectra.shape[1]
    # Real products of the stacked real and imaginary parts are far faster than complex ones.
    parts = torch.cat([spectra.real, spectra.imag], 1)
    sums = ((masks[:, :, None] * parts[:, None]).flatten(1, 2) @ parts.mT).double()
    sums = sums.unflatten(1, (2, 2, channels)).unflatten(-1, (2, channels))
    real, imaginary = sums[:, :, 0, :, 0] + sums[:, :, 1, :, 1], sums[:, :, 1, :, 0] - sums[:, :, 0, :, 1]
    power = real.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None] + 1e-20
    speech, noise = torch.complex(real / power, imaginary / power).unbind(1)
    ratio = torch.linalg.solve(noise + LOADING * torch.eye(channels, device=noise.device), speech)
    weights = ratio[..., 0] / (ratio.diagonal(dim1=-2, dim2=-1).sum(-1, keepdim=True).real + 1e-9)
    rows = torch.stack([weights.real, weights.imag, -weights.imag, weights.real], 1)
    output = rows.reshape(-1, 2, 2 * channels).to(parts.dtype) @ parts
    return torch.complex(output[:, 0], output[:, 1])


class LogMelError(torch.nn.Module):
    """Mean squared error between the log-mel features of the beamformer's output and the target's."""

    interpolation: Tensor
    mel: Tensor

    def __init__(self) -> None:
        super().__init__()
        mels = np.log1p(LOSS_BINS * 8000 / (BINS - 1) / 700)
        centres, spacing = np.linspace(mels[0], mels[-1], MEL_BANDS, retstep=True)
        mel = np.maximum(1 - abs(mels - centres[:, None]) / spacing, 0)
        self.register_buffer("mel", torch.tensor(mel, dtype=torch.float32))
        self.register_buffer("interpolation", torch.tensor(band_interpolation(BINS)[LOSS_BINS]))

    def forward(self, logits: Tensor, spectra: Tensor, target_power: Tensor) -> Tensor:
        """Score one example's logits, (frames, bands, 3); see `Example` for the rest."""
        band_masks = logits[..., :2].sigmoid().permute(1, 2, 0)
        output = mvdr(spectra, (self.interpolation @ band_masks.flatten(1)).unflatten(1, (2, -1)))
        heard, wanted = self.mel @ (output.real**2 + output.imag**2), self.mel @ target_power
        # A recogniser forgives a fixed gain in each band, and minds distorted speech more than noise
        # in the pauses. With a lower floor the pauses rule, and the error stops predicting word errors.
        heard, wanted = (power / (power.mean(1, keepdim=True) + 1e-12) for power in (heard, wanted))
        error = torch.log((heard + _FLOOR) / (wanted + _FLOOR))
        return (error - error.mean(1, keepdim=True)).square().mean()
