"""The operator's arguments, and the call to a given back end."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Literal, NamedTuple, cast

import torch
from torch import Tensor

# Each is a module of this package, with a function `scan`. Some also have `fuse`.
type Backend = Literal["cpu", "triton", "mamba_ssm", "reference"]

# The kernels work on whole vectors of this many channels.
CHANNEL_MULTIPLE = 32
NORM_EPSILON = 1e-5  # as in `torch.nn.LayerNorm`


class ScanWeights(NamedTuple):
    """Weights for D directions (forward, backward), E channels, K taps, rank R and N states."""

    conv_weight: Tensor  # (D, K, E)
    conv_bias: Tensor  # (D, E)
    selection: Tensor  # (D, E, R + 2N): a row's δ, B and C
    selection_bias: Tensor  # (D, R + 2N)
    step_weight: Tensor  # (D, R, E)
    step_bias: Tensor  # (D, E)
    rates: Tensor  # (D, 1 or B, N, E): A, which is negative; for all sequences or for each
    skip: Tensor  # (D, E)


class BlockWeights(NamedTuple):
    """A residual block of width W: it adds scale * output(Mamba(norm(h))) + shift to h."""

    norm_weight: Tensor  # (W,)
    norm_bias: Tensor  # (W,)
    value: Tensor  # (E, W)
    gate: Tensor  # (E, W)
    output: Tensor  # (W, E)
    scan: ScanWeights  # with one A for all sequences


# Takes h (B, L, W) through blocks, given lengths (B,) and the blocks' scales and shifts
# (blocks, 2, W). It gives no gradients, and padding stays as it is.
type FusedBlocks = Callable[[Tensor, Tensor, Tensor], Tensor]


def select(v: Tensor, weights: ScanWeights) -> tuple[Tensor, Tensor, Tensor]:
    """Project `v` (D, B, L, E) to Δ before softplus (D, B, L, E), and to B and C (D, B, L, N)."""
    rank, states = weights.step_weight.shape[1], weights.rates.shape[2]
    chosen = torch.baddbmm(weights.selection_bias[:, None], v.flatten(1, 2), weights.selection)
    raw = torch.baddbmm(weights.step_bias[:, None], chosen[..., :rank], weights.step_weight)
    entries, exits = chosen[..., rank:].unflatten(1, v.shape[1:3]).split([states, states], -1)
    return raw.view_as(v), entries, exits


def module_of(backend: Backend) -> Any:
    return import_module(f"antcli.nn.scan.{backend}")


def scan_with(
    backend: Backend, x: Tensor, gate: Tensor, lengths: Tensor, weights: ScanWeights
) -> Tensor:
    return cast(Tensor, module_of(backend).scan(x, gate, lengths, weights))
