"""The mask network of Boeddeker et al. 2018, section 2.1, with the normalisations of section 3.1."""

import torch
from torch import Tensor, nn

BINS, REACH = 513, 3
_VARIANCE_FLOOR = 1e-12


class PaperNetwork(nn.Module):
    """Maps magnitudes (channels, frames, 513) to masks (channels, frames, 1026), speech first.

    normalization: "utterance", "online-batch" (eq. 2, which never forgets) or "intra-frame" (eq. 3).
    """

    def __init__(self, normalization: str = "utterance") -> None:
        super().__init__()
        self.normalization, spliced = normalization, (2 * REACH + 1) * BINS
        self.scale, self.shift = nn.Parameter(torch.ones(spliced)), nn.Parameter(torch.zeros(spliced))
        self.lstm = nn.LSTM(spliced, BINS, batch_first=True)
        hidden = [layer for _ in range(2) for layer in (nn.Linear(BINS, BINS), nn.ReLU())]
        self.head = nn.Sequential(*hidden, nn.Linear(BINS, 2 * BINS))

    def forward(self, magnitudes: Tensor) -> Tensor:
        return self.logits(magnitudes).sigmoid()

    def logits(self, magnitudes: Tensor) -> Tensor:
        """As the recurrent form computes them: it starts `REACH` frames early and ends in silence."""
        state = self.initial_state(magnitudes)
        return self.step(nn.functional.pad(magnitudes, (0, 0, 0, REACH)), *state)[0][:, REACH:]

    def initial_state(self, magnitudes: Tensor) -> tuple[Tensor, ...]:
        channels = magnitudes.shape[0]
        sums = magnitudes.new_zeros(channels, 3, BINS, dtype=torch.float64)
        return sums, *(magnitudes.new_zeros(channels, rows, BINS) for rows in (2 * REACH, 2))

    def step(self, magnitudes: Tensor, sums: Tensor, recent: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        """Return logits that are `REACH` frames late, then the next state."""
        normalised, sums = self._normalised(magnitudes, sums)
        frames, joined = magnitudes.shape[1], torch.cat([recent, normalised], 1)
        spliced = torch.cat([joined[:, shift : shift + frames] for shift in range(2 * REACH + 1)], 2)
        hidden, cell = (memory[None, :, part].contiguous() for part in range(2))
        output, (hidden, cell) = self.lstm(spliced * self.scale + self.shift, (hidden, cell))
        return self.head(output), sums, joined[:, -2 * REACH :], torch.stack([hidden[0], cell[0]], 1)

    def _normalised(self, magnitudes: Tensor, sums: Tensor) -> tuple[Tensor, Tensor]:
        if self.normalization == "online-batch":
            # Single precision would stop counting within days of streaming.
            wide = magnitudes.double()
            running = sums[:, None] + torch.stack([torch.ones_like(wide), wide, wide * wide], 2).cumsum(1)
            mean, square = (running[:, :, power] / running[:, :, 0] for power in (1, 2))
            deviation = ((square - mean * mean).float().clamp(min=0) + _VARIANCE_FLOOR).sqrt()
            return (magnitudes - mean.float()) / deviation, running[:, -1]
        axis = 1 if self.normalization == "utterance" else 2
        centred = magnitudes - magnitudes.mean(axis, keepdim=True)
        return centred / (centred.square().mean(axis, keepdim=True) + _VARIANCE_FLOOR).sqrt(), sums + 0
