"""The Mamba layer (Gu and Dao, 2023), bidirectional as in VideoMamba (Li et al., 2024)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from antcli.nn.linear import linear
from antcli.nn.scan import ScanWeights, selective_scan

EXPAND, STATES, TAPS = 2, 16, 3

# Maps h (B, L, width), lengths (B,) and observed row counts (B,) to the mixed rows and any experts'
# probabilities. It omits the layer's `output`, which a caller can fold into its next linear map.
type Mix = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor | None]]


def _uniform(bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def _zeros(*shape: int) -> Tensor:
    """Return a buffer of zeros, which is neither learned nor saved in the state dict."""
    return nn.Buffer(torch.zeros(shape), persistent=False)


class Mixer(nn.Module, ABC):
    output: nn.Linear

    @abstractmethod
    def prepared(self) -> Mix:
        """Return the layer without `output`, having done the work that all its calls share."""

    def forward(
        self, h: Tensor, lengths: Tensor | None = None, observed: Tensor | None = None
    ) -> Tensor:
        """Mix the rows of `h` (B, L, width). By default, all rows are unpadded and observed."""
        if lengths is None:
            lengths = torch.full((len(h),), h.shape[1], device=h.device)
        mixed, _ = self.prepared()(h, lengths, lengths if observed is None else observed)
        return cast(Tensor, self.output(mixed))


class Mamba(Mixer):
    """Scans in one or two `directions`, which share the input and output projections.

    Unless `selective`, Δ, B and C are learned constants. With several `experts`, each sequence
    chooses its A by its observed rows, as in MixANT (Wasim et al., 2025).
    """

    def __init__(
        self, width: int, directions: int = 2, selective: bool = True, experts: int = 1
    ) -> None:
        super().__init__()
        channels, rank = EXPAND * width, math.ceil(width / 16)
        self.value = nn.Linear(width, channels, bias=False)
        self.gate = nn.Linear(width, channels, bias=False)
        self.output = nn.Linear(channels, width, bias=False)
        self.conv_weight = _uniform(TAPS**-0.5, directions, TAPS, channels)
        self.conv_bias = _uniform(TAPS**-0.5, directions, channels)
        chosen = rank + 2 * STATES
        if selective:
            self.selection: Tensor = _uniform(channels**-0.5, directions, channels, chosen)
            self.selection_bias = _zeros(directions, chosen)
            self.step_weight: Tensor = _uniform(rank**-0.5, directions, rank, channels)
        else:
            self.selection = _zeros(directions, channels, chosen)
            self.selection_bias = _uniform(1, directions, chosen)
            self.step_weight = _zeros(directions, rank, channels)
        steps = torch.empty(directions, channels).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step_bias = nn.Parameter(steps.expm1().log())  # the inverse of softplus
        log_rates = torch.arange(1.0, STATES + 1).log()
        self.log_rates = nn.Parameter(log_rates[:, None].repeat(directions, experts, 1, channels))
        self.skip = nn.Parameter(torch.ones(directions, channels))
        self.router = nn.Linear(width, experts, bias=False) if experts > 1 else None

    def scan_weights(self) -> ScanWeights:
        """Collect the weights of the scan. Their `rates` hold one A for each expert."""
        return ScanWeights(
            self.conv_weight,
            self.conv_bias,
            self.selection,
            self.selection_bias,
            self.step_weight,
            self.step_bias,
            -self.log_rates.exp(),
            self.skip,
        )

    def prepared(self) -> Mix:
        weights = self.scan_weights()

        def mix(h: Tensor, lengths: Tensor, observed: Tensor) -> tuple[Tensor, Tensor | None]:
            routed, routing = weights, None
            if self.router:
                routing = self.router(_observed_mean(h, observed)).softmax(-1)
                routed = weights._replace(rates=_likeliest(weights.rates, routing))
            x, gate = linear(h, self.value.weight), linear(h, self.gate.weight)
            return selective_scan(x, gate, lengths, routed), routing

        return mix


def _observed_mean(h: Tensor, observed: Tensor) -> Tensor:
    """Average `h` (B, L, width) over each sequence's `observed` rows; give zeros if it has none."""
    is_observed = torch.arange(h.shape[1], device=h.device) < observed[:, None]
    return (h * is_observed[..., None]).sum(1) / observed.clamp(min=1)[:, None]


def _likeliest(rates: Tensor, routing: Tensor) -> Tensor:
    """Pick each sequence's A (D, B, N, E) from `rates` (D, experts, N, E).

    The choice by `routing` (B, experts) is hard, but the router gets the gradient of a blend.
    """
    hard = torch.zeros_like(routing).scatter_(1, routing.argmax(1, keepdim=True), 1.0)
    return torch.einsum("bx,dxne->dbne", hard + (routing - routing.detach()), rates)
