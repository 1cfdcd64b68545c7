"""The selective scan in plain PyTorch, with a loop over time: the definition of every kernel.

Shapes use D directions, B sequences, L rows, E channels, K taps, R step-size rank and N states.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from antcli.nn.scan.operator import NORM_EPSILON, BlockWeights, FusedBlocks, ScanWeights, select


def in_scan_order(rows: Tensor, lengths: Tensor) -> Tensor:
    """Zero the padding of `rows` (D, B, L, E), and reverse direction 1 within `lengths`.

    Applying it twice restores the order.
    """
    position = torch.arange(rows.shape[2], device=rows.device)
    mask = position < lengths[:, None]
    rows = torch.where(mask[..., None], rows, 0)
    if len(rows) == 1:
        return rows
    mirrored = torch.where(mask, lengths[:, None] - 1 - position, position)
    return torch.stack([rows[0], rows[1].take_along_dim(mirrored[..., None], dim=1)])


def convolve(x: Tensor, lengths: Tensor, weights: ScanWeights) -> Tensor:
    """Apply a depthwise convolution that is causal in each direction, then SiLU, to `x` (B, L, E).

    The result is (D, B, L, E), in scan order.
    """
    weight, bias = weights.conv_weight, weights.conv_bias
    directions, taps, _ = weight.shape
    padded = F.pad(in_scan_order(x.expand(directions, -1, -1, -1), lengths), (0, 0, taps - 1, 0))
    total = bias[:, None, None]
    for tap in range(taps):
        total = total + weight[:, None, None, tap] * padded[:, :, tap : tap + x.shape[1]]
    return F.silu(total)


def scan(x: Tensor, gate: Tensor, lengths: Tensor, weights: ScanWeights) -> Tensor:
    """Run state = exp(Δ A) state + Δ B v, y = C state + D v; sum the directions, then gate."""
    rates, skip = weights.rates, weights.skip
    v = convolve(x, lengths, weights)
    raw, entries, exits = select(v, weights)
    steps = F.softplus(raw)
    state = v.new_zeros(*v.shape[:2], *rates.shape[2:])
    outputs = []
    by_row = (rows.unbind(2) for rows in (steps, steps * v, entries, exits))
    for step, drive, entry, exit_ in zip(*by_row, strict=True):
        decay = torch.exp(step[:, :, None] * rates)
        state = decay * state + entry[..., None] * drive[:, :, None]
        outputs.append((exit_[..., None] * state).sum(2))
    return gated_sum(torch.stack(outputs, 2) + skip[:, None, None] * v, gate, lengths)


def gated_sum(y: Tensor, gate: Tensor, lengths: Tensor) -> Tensor:
    """Sum `y` (D, B, L, E), in scan order, over directions, and gate it by `gate` (B, L, E)."""
    return in_scan_order(y, lengths).sum(0) * F.silu(in_scan_order(gate[None], lengths)[0])


def _run_blocks(
    blocks: Sequence[BlockWeights], h: Tensor, lengths: Tensor, modulations: Tensor
) -> Tensor:
    mask = torch.arange(h.shape[1], device=h.device) < lengths[:, None]
    for block, (scale, shift) in zip(blocks, modulations, strict=True):
        normed = F.layer_norm(h, h.shape[2:], block.norm_weight, block.norm_bias, NORM_EPSILON)
        x, gate = F.linear(normed, block.value), F.linear(normed, block.gate)
        update = F.linear(scan(x, gate, lengths, block.scan), block.output)
        h = h + mask[..., None] * (update * scale + shift)
    return h


def fuse(blocks: Sequence[BlockWeights]) -> FusedBlocks:
    return partial(_run_blocks, blocks)
