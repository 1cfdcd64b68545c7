"""What the diffusion, the trainer and the sampler ask of a denoising network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from antcli.nn.dropout import NO_DROPOUT, Dropout


class Inputs(NamedTuple):
    noisy: Tensor  # (B, L, C)
    previous: Tensor  # (B, L, C): the estimate of the step before, or zeros
    condition: Tensor  # (B or 1, L, any): projected features, and zeros for future rows
    lengths: Tensor  # (B,)
    observed: Tensor  # (B,): the rows before the cut


class Estimate(NamedTuple):
    stages: list[Tensor]  # clean labels (B, L, C). Each gets the loss, and the last is the answer.
    routing: list[Tensor]  # (B, experts) for each block that chooses among experts


Denoiser = Callable[[Inputs], Estimate]


class Generator(nn.Module, ABC):
    """Padding must never reach a result."""

    @abstractmethod
    def project(self, features: Tensor) -> Tensor:
        """The features' share of the input layers: (rows, channels) -> (rows, any).

        It is the same for every step and future.
        """

    @abstractmethod
    def at_time(self, times: Tensor, dropout: Dropout = NO_DROPOUT) -> Denoiser:
        """The network at diffusion times (B,) or (1,), with all that depends on them worked out."""


def time_network(width: int) -> nn.Sequential:
    """From a time's sinusoids (width) to what the blocks read (4 * width)."""
    return nn.Sequential(
        nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, 4 * width), nn.SiLU()
    )
