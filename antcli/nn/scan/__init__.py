"""Mamba's selective scan as one operator, over interchangeable back ends."""

from importlib import import_module
from typing import Literal, NamedTuple, cast

import torch
from torch import Tensor

Backend = Literal["reference", "cpu"]

# The CPU kernels work on whole vectors of this many channels.
CHANNEL_MULTIPLE = 32


class ScanWeights(NamedTuple):
    """For D directions (forward, then backward), E channels, K taps, rank R and N states."""

    conv_weight: Tensor  # (D, K, E)
    conv_bias: Tensor  # (D, E)
    selection: Tensor  # (D, E, R + 2N): a row's δ, B and C
    step_weight: Tensor  # (D, R, E)
    step_bias: Tensor  # (D, E)
    rates: Tensor  # (D, N, E): A, which is negative
    skip: Tensor  # (D, E)


def best_backend(x: Tensor) -> Backend:
    fits = x.dtype == torch.float32 and x.shape[-1] % CHANNEL_MULTIPLE == 0
    return "cpu" if fits and x.device.type == "cpu" else "reference"


def selective_scan(
    x: Tensor, gate: Tensor, lengths: Tensor, weights: ScanWeights, backend: Backend | None = None
) -> Tensor:
    """Convolve, scan and gate: everything between Mamba's input and output projections.

    x and gate (B, L, E), lengths (B,) with values in 1..L -> (B, L, E), summed over directions.
    Rows past a sequence's length are never read, and come out as zeros.
    """
    stages = import_module(f"antcli.nn.scan.{backend or best_backend(x)}")
    v = stages.convolve(x, lengths, weights.conv_weight, weights.conv_bias)
    selection = torch.bmm(v.flatten(1, 2), weights.selection).unflatten(1, x.shape[:2])
    return cast(Tensor, stages.scan(v, selection, gate, lengths, *weights[3:]))
