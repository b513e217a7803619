"""Beamforming in Torch, for training and for tensors that need gradients or live on a GPU.

Leading axes broadcast. Spectra are (..., channels, frames) and masks (..., frames).
"""

import torch
from torch import Tensor


def covariance(spectra: Tensor, mask: Tensor) -> Tensor:
    """Return sum_t m y y^H."""
    # Real products of the stacked real and imaginary parts are far faster than complex ones.
    parts = torch.cat([spectra.real, spectra.imag], -2)
    weighted = mask[..., None, :] * parts
    upper, lower = (weighted @ parts.to(weighted.dtype).mT).chunk(2, -2)
    (real_real, real_imag), (imag_real, imag_imag) = upper.chunk(2, -1), lower.chunk(2, -1)
    return torch.complex(real_real + imag_imag, imag_real - real_imag)


def trace(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=-2, dim2=-1).sum(-1)


def loaded(matrices: Tensor, amount: Tensor) -> Tensor:
    """Add ``amount``, (...), to each diagonal."""
    return matrices + amount[..., None, None] * torch.eye(matrices.shape[-1], device=matrices.device)


def solve(matrices: Tensor, columns: Tensor) -> Tensor:
    solution: Tensor = torch.linalg.solve(matrices, columns)
    return solution


def top_eigenvector(matrices: Tensor) -> Tensor:
    vectors: Tensor = torch.linalg.eigh(matrices).eigenvectors
    return vectors[..., -1]


def souden(speech: Tensor, noise: Tensor, reference: Tensor, eps: float) -> Tensor:
    """Return N^-1 S r / (trace(N^-1 S) + eps) for weights r, (..., channels), of the references."""
    ratio = solve(noise, speech)
    return (ratio * reference[..., None, :]).sum(-1) / (trace(ratio)[..., None] + eps)


def apply_weights(weights: Tensor, spectra: Tensor) -> Tensor:
    """Return w^H y, as (..., frames)."""
    real, imaginary = weights.real, weights.imag
    rows = torch.stack([torch.cat([real, imaginary], -1), torch.cat([-imaginary, real], -1)], -2)
    return torch.complex(*(rows @ torch.cat([spectra.real, spectra.imag], -2)).unbind(-2))
