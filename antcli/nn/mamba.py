"""The Mamba layer (Gu and Dao, 2023), bidirectional as in VideoMamba (Li et al., 2024)."""

import math

import torch
from torch import Tensor, nn

from antcli.nn.scan import ScanWeights

EXPAND, STATES, TAPS = 2, 16, 3


def _uniform(bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Mamba(nn.Module):
    """The layer's parameters. Both directions share the projections in and out.

    The layer is `output(selective_scan(value(h), gate(h), lengths, scan_weights()))`. Callers
    compose it themselves, so that they can fold `output` into a linear map that follows.
    """

    def __init__(self, width: int, directions: int = 2) -> None:
        super().__init__()
        channels, rank = EXPAND * width, math.ceil(width / 16)
        self.value = nn.Linear(width, channels, bias=False)
        self.gate = nn.Linear(width, channels, bias=False)
        self.output = nn.Linear(channels, width, bias=False)
        self.conv_weight = _uniform(TAPS**-0.5, directions, TAPS, channels)
        self.conv_bias = _uniform(TAPS**-0.5, directions, channels)
        self.selection = _uniform(channels**-0.5, directions, channels, rank + 2 * STATES)
        self.selection_bias = nn.Buffer(
            torch.zeros(directions, rank + 2 * STATES), persistent=False
        )
        self.step_weight = _uniform(rank**-0.5, directions, rank, channels)
        steps = torch.empty(directions, channels).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step_bias = nn.Parameter(steps.expm1().log())  # the inverse of softplus
        log_rates = torch.arange(1.0, STATES + 1).log()
        self.log_rates = nn.Parameter(log_rates[:, None].repeat(directions, 1, channels))
        self.skip = nn.Parameter(torch.ones(directions, channels))

    def scan_weights(self) -> ScanWeights:
        rates: Tensor = -self.log_rates.exp()[:, None]
        return ScanWeights(
            self.conv_weight,
            self.conv_bias,
            self.selection,
            self.selection_bias,
            self.step_weight,
            self.step_bias,
            rates,
            self.skip,
        )
