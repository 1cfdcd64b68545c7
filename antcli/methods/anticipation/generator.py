"""The interface between a denoising network and the diffusion, the trainer and the sampler."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from antcli.methods.anticipation.config import ModelSettings
from antcli.nn.dropout import NO_DROPOUT, Dropout


class Inputs(NamedTuple):
    noisy: Tensor  # (B, L, C)
    previous: Tensor  # (B, L, C): the estimate of the step before, or zeros
    condition: Tensor  # (B or 1, L, any): projected features, and zeros for future rows
    lengths: Tensor  # (B,)
    observed: Tensor  # (B,): the number of rows before the cut


class Estimate(NamedTuple):
    stages: list[Tensor]  # each stage's clean labels (B, L, C); all are trained, the last is used
    routing: list[Tensor]  # (B, experts) for each block that chooses among experts


type Denoiser = Callable[[Inputs], Estimate]


class Generator(nn.Module, ABC):
    """A denoising network. Subclasses must ensure that padding never affects a result.

    A subclass is constructed from its settings, the number of channels and the number of classes.
    On a GPU its calls are captured and replayed, so they must not read a tensor's values in Python,
    and must take all randomness from `dropout`.
    """

    settings_class: ClassVar[type[ModelSettings]] = ModelSettings  # the keys under [model]

    @abstractmethod
    def project(self, features: Tensor) -> Tensor:
        """Apply the input layers' feature weights to `features`: (rows, channels) -> (rows, any).

        The result is the same for every diffusion step and every sampled future.
        """

    @abstractmethod
    def at_time(self, times: Tensor, dropout: Dropout = NO_DROPOUT) -> Denoiser:
        """Return the network at diffusion `times` (B or 1,), precomputing what depends on them."""

    def at_steps(self, times: Tensor) -> list[Denoiser]:
        """Return the network at each of the sampler's `times`. It may use reduced precision."""
        return [self.at_time(time) for time in times.split(1)]

    def forward(self, inputs: Inputs, times: Tensor, dropout: Dropout = NO_DROPOUT) -> Estimate:
        return self.at_time(times, dropout)(inputs)


def time_network(width: int) -> nn.Sequential:
    """Build the MLP from a time's sinusoids (width) to the blocks' time embedding (4 * width)."""
    return nn.Sequential(
        nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, 4 * width), nn.SiLU()
    )
