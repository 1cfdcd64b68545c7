"""MANTA's generator (Zatsarynna et al., 2025): residual blocks of bidirectional Mamba."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from antcli.methods.anticipation.config import ModelSettings
from antcli.nn.diffusion import time_embedding
from antcli.nn.dropout import NO_DROPOUT, Dropout
from antcli.nn.mamba import Mamba
from antcli.nn.scan import Backend, selective_scan

# (noisy (B, L, C), previous estimate (B, L, C), condition (B or 1, L, width), lengths (B,))
# -> the clean estimate (B, L, C)
Denoiser = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


class MantaBlock(nn.Module):
    def __init__(self, width: int, initial_gain: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mamba = Mamba(width)
        self.gain = nn.Parameter(torch.full((width,), initial_gain))
        self.linear = nn.Linear(width, width)
        self.time = nn.Linear(4 * width, 2 * width)

    def at_time(
        self, time: Tensor, dropout: Dropout, backend: Backend | None
    ) -> Callable[[Tensor, Tensor], Tensor]:
        """time (B or 1, 4 * width) -> the block, as a function of h (B, L, width) and lengths."""
        scale, shift = self.time(time)[:, None].chunk(2, dim=-1)
        scale = 1 + scale
        weights = self.mamba.scan_weights()
        # Mamba's output projection, the gain and the linear layer are one linear map.
        merged = (self.linear.weight * self.gain) @ self.mamba.output.weight

        def block(h: Tensor, lengths: Tensor) -> Tensor:
            normed = self.norm(h)
            x, gate = self.mamba.value(normed), self.mamba.gate(normed)
            mixed = selective_scan(x, gate, lengths, weights, backend)
            update = dropout(F.linear(mixed, merged), (len(h), 1, 1)) + self.linear.bias
            return torch.addcmul(h + shift, dropout(update), scale)

        return block


class Manta(nn.Module):
    """Only the scan mixes rows, and it skips padding, so padding never reaches a result."""

    def __init__(self, settings: ModelSettings, channels: int, classes: int) -> None:
        super().__init__()
        self.width, self.classes = settings.width, classes
        self.input = nn.Linear(2 * classes + channels, self.width)
        self.time = nn.Sequential(
            nn.Linear(self.width, 4 * self.width),
            nn.GELU(),
            nn.Linear(4 * self.width, 4 * self.width),
            nn.SiLU(),
        )
        blocks = [MantaBlock(self.width, settings.initial_gain) for _ in range(settings.blocks)]
        self.blocks = nn.ModuleList(blocks)
        self._blocks = blocks  # the same, with their type
        self.output = nn.Linear(self.width, classes)

    def project(self, features: Tensor) -> Tensor:
        """The features' share of the input layer: (rows, channels) -> (rows, width).

        It is the same for every step and future, and zero for future rows.
        """
        return F.linear(features, self.input.weight[:, 2 * self.classes :])

    def at_time(
        self, times: Tensor, dropout: Dropout = NO_DROPOUT, backend: Backend | None = None
    ) -> Denoiser:
        """The network at diffusion times (B,) or (1,), with all that depends on them worked out."""
        time = self.time(time_embedding(times, self.width))
        blocks = [block.at_time(time, dropout, backend) for block in self._blocks]
        label_weight = self.input.weight[:, : 2 * self.classes]

        def denoise(noisy: Tensor, previous: Tensor, condition: Tensor, lengths: Tensor) -> Tensor:
            noisy = dropout(noisy, (len(noisy), 1, self.classes))
            labels = torch.cat([noisy, previous], dim=-1)
            h = F.linear(labels, label_weight, self.input.bias) + condition
            for block in blocks:
                h = block(h, lengths)
            estimate: Tensor = self.output(h)
            return estimate

        return denoise
