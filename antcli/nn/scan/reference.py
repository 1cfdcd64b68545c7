"""The selective scan in plain PyTorch, with a loop over time: the definition of every kernel.

Shapes use D directions, B sequences, L rows, E channels, K taps, R step-size rank and N states.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def in_scan_order(rows: Tensor, lengths: Tensor) -> Tensor:
    """(D, B, L, E) with padding zeroed, and direction 1 reversed within each length.

    Applying it twice restores the order.
    """
    position = torch.arange(rows.shape[2], device=rows.device)
    real = position < lengths[:, None]
    rows = torch.where(real[..., None], rows, 0)
    if len(rows) == 1:
        return rows
    mirrored = torch.where(real, lengths[:, None] - 1 - position, position)
    return torch.stack([rows[0], rows[1].take_along_dim(mirrored[..., None], dim=1)])


def convolve(x: Tensor, lengths: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """SiLU of a depthwise convolution that is causal in each direction.

    x (B, L, E), weight (D, K, E), bias (D, E) -> (D, B, L, E).
    """
    directions, taps, _ = weight.shape
    padded = F.pad(in_scan_order(x.expand(directions, -1, -1, -1), lengths), (0, 0, taps - 1, 0))
    total = bias[:, None, None]
    for tap in range(taps):
        total = total + weight[:, None, None, tap] * padded[:, :, tap : tap + x.shape[1]]
    return in_scan_order(F.silu(total), lengths)


def scan(
    v: Tensor,
    selection: Tensor,
    gate: Tensor,
    lengths: Tensor,
    step_weight: Tensor,
    step_bias: Tensor,
    rates: Tensor,
    skip: Tensor,
) -> Tensor:
    """state = exp(Δ A) state + Δ B v and y = C state + D v, summed over directions, then gated.

    v (D, B, L, E), selection (D, B, L, R + 2N) holding (δ, B, C), gate (B, L, E) -> (B, L, E).
    """
    rank, states = step_weight.shape[1], rates.shape[1]
    v = in_scan_order(v, lengths)
    low_rank, entries, exits = in_scan_order(selection, lengths).split([rank, states, states], -1)
    steps = F.softplus(low_rank @ step_weight[:, None] + step_bias[:, None, None])
    state = v.new_zeros(*v.shape[:2], states, v.shape[3])
    outputs = []
    for step, drive, entry, exit_ in zip(
        *(rows.unbind(2) for rows in (steps, steps * v, entries, exits)), strict=True
    ):
        decay = torch.exp(step[:, :, None] * rates[:, None])
        state = decay * state + entry[..., None] * drive[:, :, None]
        outputs.append((exit_[..., None] * state).sum(2))
    return gated_sum(torch.stack(outputs, 2) + skip[:, None, None] * v, gate, lengths)


def gated_sum(y: Tensor, gate: Tensor, lengths: Tensor) -> Tensor:
    """y (D, B, L, E) in scan order, gate (B, L, E) -> (B, L, E)."""
    return in_scan_order(y, lengths).sum(0) * F.silu(in_scan_order(gate[None], lengths)[0])
