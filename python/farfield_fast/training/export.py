"""Writing a trained network in the format that ``cpp/masks/weights.hpp`` reads."""

import struct

import torch
from torch import Tensor, nn

from farfield_fast.training.network import BANDS, MaskNetwork

FORMAT_VERSION = 1


def weights_file(network: MaskNetwork) -> bytes:
    """Return the contents of a weights file."""
    wide, wide_bias = _joined(network.wide)
    # Torch has each band's values together; the core has each value's bands together.
    gather = network.gather.weight.T.unflatten(0, (BANDS, -1)).transpose(0, 1)
    hints = network.hints.weight.T.unflatten(1, (BANDS, -1)).transpose(1, 2)
    tensors = [
        *(gather, network.gather.bias, wide.T, wide_bias, hints, network.hints.bias.view(BANDS, -1).T),
        *(network.local.weight, network.band_bias.T, network.summary.weight, network.summary.bias),
        *(*_joined(network.narrow), network.output.weight, network.output.bias),
    ]
    values = torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu().numpy()
    return b"FFMN" + struct.pack("<I", FORMAT_VERSION) + values.astype("<f4").tobytes()


def _joined(lstm: nn.LSTM) -> tuple[Tensor, Tensor]:
    input_weights, hidden_weights, input_bias, hidden_bias = lstm.parameters()
    return torch.cat([input_weights, hidden_weights], 1), input_bias + hidden_bias
