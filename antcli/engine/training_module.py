"""What a method hands to the trainer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from antcli.engine.settings import TrainSettings
from antcli.runtime.threads import ThreadPool


class LossOutput(NamedTuple):
    """A micro-batch's loss, and counts whose sum over the batch is given to the next batch."""

    loss: Tensor
    routing_counts: Tensor


# Micro-batches run on separate cores, each with a generator of its own, and their gradients add up.
type MicroBatchLoss = Callable[[torch.Generator], Tensor | LossOutput]


class Stage(NamedTuple):
    """A part of the network that is trained first, with a checkpoint and a log of its own."""

    name: str
    module: Any  # a `TrainingModule`
    settings: TrainSettings


class TrainingModule[Network: nn.Module](ABC):
    model: Network  # the network, or the part of it whose parameters this module trains
    steps_per_epoch: int
    earlier: Sequence[Stage] = ()
    routing_counts: Tensor | None = None  # The trainer sets this to the previous batch's sum.

    def begin(self) -> None:
        """Do any slow work for the first batch, so that it stays out of the estimated time."""
        return

    @abstractmethod
    def epoch(self, random: np.random.Generator) -> Iterable[Sequence[MicroBatchLoss]]:
        """Yield the batches of one pass over the data, each as the losses of its micro-batches.

        The batches must depend on `random` alone, so that a resumed training gets the same ones.
        """

    def finish(self, pool: ThreadPool) -> None:
        """Fit whatever depends on the trained weights, such as a calibration."""
        return
