"""Bring the features of any backbone to one scale."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Standardiser(nn.Module):
    """Centres each channel, and scales all by one factor, so that quiet channels stay quiet.

    Until it is fitted, it changes nothing.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(channels))
        self.scale = nn.Buffer(torch.ones(()))

    def fit(self, videos: Iterable[Tensor]) -> None:
        """Fit the mean and scale to `videos`, each (rows, channels), holding one at a time."""
        rows, (sums, squares) = 0, torch.zeros(2, len(self.mean), dtype=torch.float64)
        for features in (video.cpu().double() for video in videos):
            rows += len(features)
            sums += features.sum(0)
            squares += features.square().sum(0)
        mean = sums / max(rows, 1)
        variance = float((squares / max(rows, 1) - mean.square()).mean())
        self.mean.copy_(mean)
        self.scale.fill_(variance**0.5 if variance > 1e-12 * float(mean.square().mean()) else 1.0)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean).div_(self.scale)
