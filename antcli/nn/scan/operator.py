"""The operator's arguments, and its two stages on a given back end."""

from importlib import import_module
from typing import Literal, NamedTuple, cast

import torch
from torch import Tensor

# Each is a module of this package, with a `convolve` and a `scan`.
Backend = Literal["cpu", "triton", "mamba_ssm", "reference"]

# The kernels work on whole vectors of this many channels.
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


def scan_with(
    backend: Backend, x: Tensor, gate: Tensor, lengths: Tensor, weights: ScanWeights
) -> Tensor:
    stages = import_module(f"antcli.nn.scan.{backend}")
    v = stages.convolve(x, lengths, weights.conv_weight, weights.conv_bias)
    selection = torch.bmm(v.flatten(1, 2), weights.selection).unflatten(1, x.shape[:2])
    scan_weights = weights.step_weight, weights.step_bias, weights.rates, weights.skip
    return cast(Tensor, stages.scan(v, selection, gate, lengths, *scan_weights))
