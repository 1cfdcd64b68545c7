"""The baseline: MANTA's network in plain PyTorch, layer by layer, with a loop over time."""

import torch
from torch.nn import functional as F

from antcli.nn.diffusion import sinusoids


def _one_way(mamba, direction, x):
    """x (B, L, E) -> (B, L, E)."""
    own = mamba.scan_weights()._make(weight[direction] for weight in mamba.scan_weights())
    (taps, channels), states = own.conv_weight.shape, own.rates.shape[1]
    padded = F.pad(x.transpose(1, 2), (taps - 1, 0))
    v = F.conv1d(padded, own.conv_weight.T[:, None], own.conv_bias, groups=channels)
    v = F.silu(v).transpose(1, 2).contiguous()
    low_rank, entries, exits = (v @ own.selection).split([len(own.step_weight), states, states], -1)
    steps = F.softplus(low_rank @ own.step_weight + own.step_bias)
    state, outputs = x.new_zeros(len(x), states, channels), []
    # unbind, because the gradient of each row taken by index would be a whole tensor of zeros.
    rows = (part.unbind(1) for part in (steps, steps * v, entries, exits))
    for step, drive, entry, exit_ in zip(*rows, strict=True):
        state = torch.exp(step[:, None] * own.rates) * state + entry[..., None] * drive[:, None]
        outputs.append((exit_[..., None] * state).sum(1))
    return torch.stack(outputs, 1) + own.skip * v


def plain_manta(network, noisy, previous, features, times, dropout=0.0):
    """noisy and previous (B, L, C), features (B, L, F), times (B,) -> the estimate (B, L, C)."""
    time = network.time(sinusoids(times, network.width))
    noisy = noisy * F.dropout(torch.ones_like(noisy[:, :1]), dropout)
    h = network.input(torch.cat([noisy, previous, features], dim=-1))
    for block in network.blocks:
        mamba, normed = block.mixer, block.norm(h)
        x, gate = mamba.value(normed), mamba.gate(normed)
        y = _one_way(mamba, 0, x) + _one_way(mamba, 1, x.flip(1)).flip(1)
        update = block.gain * mamba.output(y * F.silu(gate))
        update = update * F.dropout(torch.ones_like(update[:, :1, :1]), dropout)
        scale, shift = block.time(time)[:, None].chunk(2, dim=-1)
        h = h + F.dropout(block.linear(update), dropout) * (1 + scale) + shift
    return network.output(h)
