"""MANTA's generator (Zatsarynna et al., 2025): residual blocks of bidirectional Mamba.

MixANT and MANTA's ablations are the same blocks around other mixers.
"""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from antcli.methods.anticipation import generator
from antcli.methods.anticipation.config import ModelSettings
from antcli.methods.anticipation.generator import Denoiser, Estimate, Generator, Inputs
from antcli.nn.attention import Attention
from antcli.nn.cuda_graphs import is_graphed
from antcli.nn.diffusion import sinusoids
from antcli.nn.dropout import NO_DROPOUT, Dropout
from antcli.nn.linear import linear
from antcli.nn.mamba import Mamba
from antcli.nn.scan import BlockWeights, block_backend, fuse

# Maps h (B, L, width) to its value after one block or more, and any experts' probabilities.
type _Blocks = Callable[[Tensor, Inputs], tuple[Tensor, Tensor | None]]


def _mixer(settings: ModelSettings, block: int) -> Mamba | Attention:
    two_way = settings.blocks if settings.bidirectional == "all" else settings.bidirectional
    both_ways = block >= settings.blocks - two_way
    if settings.mixer == "attention":
        return Attention(settings.width, causal=not both_ways)
    routed = settings.generator == "mixant" and block >= settings.plain_blocks
    return Mamba(
        settings.width,
        directions=2 if both_ways else 1,
        selective=settings.mixer == "selective",
        experts=settings.experts if routed else 1,
    )


class MantaBlock(nn.Module):
    def __init__(self, settings: ModelSettings, number: int) -> None:
        super().__init__()
        width = settings.width
        self.norm = nn.LayerNorm(width)
        self.mixer = _mixer(settings, number)
        self.is_routed = isinstance(self.mixer, Mamba) and self.mixer.router is not None
        self.gain = nn.Parameter(torch.full((width,), settings.initial_gain))
        self.linear = nn.Linear(width, width)
        self.time = nn.Linear(4 * width, 2 * width)

    def _modulation(self, time: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scale and the shift (B or 1, 1, width) of the block's update at `time`."""
        scale, shift = self.time(time)[:, None].chunk(2, dim=-1)
        return 1 + scale, shift

    def _merged_output(self) -> Tensor:
        """The mixer's output projection, the gain and the linear layer are one linear map."""
        return (self.linear.weight * self.gain) @ self.mixer.output.weight

    def fused_weights(self) -> BlockWeights:
        """Collect the weights of a block whose mixer is Mamba without experts."""
        mamba, norm = cast(Mamba, self.mixer), self.norm
        layers = mamba.value.weight, mamba.gate.weight, self._merged_output()
        return BlockWeights(norm.weight, norm.bias, *layers, mamba.scan_weights())

    def fused_modulation(self, time: Tensor) -> Tensor:
        """Return the scale and the shift (times, 2, width), with the bias in the shift."""
        scale, shift = self._modulation(time)
        return torch.cat([scale, torch.addcmul(shift, self.linear.bias, scale)], dim=1)

    def at_time(self, time: Tensor, dropout: Dropout) -> _Blocks:
        """Return the block at `time` (B or 1, 4 * width)."""
        scale, shift = self._modulation(time)
        # The bias is folded into the shift, unless dropout comes between them.
        bias = self.linear.bias
        shift = shift if dropout.rate else torch.addcmul(shift, bias, scale)
        mix, merged = self.mixer.prepared(), self._merged_output()

        def block(h: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
            if not dropout.rate:
                mixed, routing = mix(self.norm(h), inputs.lengths, inputs.observed)
                return torch.addcmul(h + shift, linear(mixed, merged), scale), routing
            # Stochastic depth zeroes a sequence's whole update, so one row of it is enough to mix.
            # That row gives the weights their gradient of zero. A router still needs every row,
            # and a CUDA graph cannot change its shapes.
            kept = dropout(h.new_ones(len(h), 1, 1))
            lengths = torch.where(kept.flatten() > 0, inputs.lengths, 1)
            is_idle = not (is_graphed(h.device) or self.is_routed or kept.any())
            mixed, routing = mix(self.norm(h[:, :1] if is_idle else h), lengths, inputs.observed)
            update = torch.addcmul(bias, linear(mixed, merged), kept).expand_as(h)
            return torch.addcmul(h + shift, dropout(update), scale), routing

        return block

    def forward(
        self, h: Tensor, inputs: Inputs, time: Tensor, dropout: Dropout
    ) -> tuple[Tensor, Tensor | None]:
        return self.at_time(time, dropout)(h, inputs)


class Manta(Generator):
    """A stack of blocks in which only the mixers combine rows, and they skip padding."""

    def __init__(self, settings: ModelSettings, channels: int, classes: int) -> None:
        super().__init__()
        self.width, self.classes = settings.width, classes
        self._needs_positions = settings.mixer == "attention"  # attention is blind to order
        self.input = nn.Linear(2 * classes + channels, self.width)
        self.time = generator.time_network(self.width)
        self._blocks = [MantaBlock(settings, number) for number in range(settings.blocks)]
        self.blocks = nn.ModuleList(self._blocks)  # registers them; the list keeps their type
        self.output = nn.Linear(self.width, classes)

    def project(self, features: Tensor) -> Tensor:
        return F.linear(features, self.input.weight[:, 2 * self.classes :])

    def at_time(self, times: Tensor, dropout: Dropout = NO_DROPOUT) -> Denoiser:
        time = self.time(sinusoids(times, self.width))
        return self._denoiser([block.at_time(time, dropout) for block in self._blocks], dropout)

    @torch.no_grad()
    def at_steps(self, times: Tensor) -> list[Denoiser]:
        """Take Mamba blocks without experts through fused kernels, where the device has them."""
        is_plain = all(isinstance(b.mixer, Mamba) and not b.is_routed for b in self._blocks)
        if not (is_plain and (backend := block_backend(self.output.weight))):
            return super().at_steps(times)
        run = fuse([block.fused_weights() for block in self._blocks], backend)
        time = self.time(sinusoids(times, self.width))

        def at(modulations: Tensor) -> Denoiser:
            return self._denoiser([lambda h, inputs: (run(h, inputs.lengths, modulations), None)])

        return [*map(at, torch.stack([b.fused_modulation(time) for b in self._blocks], dim=1))]

    def _denoiser(self, blocks: list[_Blocks], dropout: Dropout = NO_DROPOUT) -> Denoiser:
        label_weight = self.input.weight[:, : 2 * self.classes]

        def denoise(inputs: Inputs) -> Estimate:
            noisy = dropout(inputs.noisy, (len(inputs.noisy), 1, self.classes))
            labels = torch.cat([noisy, inputs.previous], dim=-1)
            h = F.linear(labels, label_weight, self.input.bias) + inputs.condition
            if self._needs_positions:
                h = h + sinusoids(torch.arange(h.shape[1], device=h.device), self.width)
            routings = []
            for block in blocks:
                h, routing = block(h, inputs)
                if routing is not None:
                    routings.append(routing)
            return Estimate([self.output(h)], routings)

        return denoise
