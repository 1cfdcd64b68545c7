"""What a method works out from the data before any training starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from antcli.core.errors import AntcliError
from antcli.data.classes import Classes
from antcli.engine.recipes import Recipe
from antcli.engine.runs import FoldRecord
from antcli.methods.training import Task

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Plan:
    recipe: Recipe  # with all that was left to the data filled in
    data: Path
    classes: Classes
    folds: Sequence[FoldRecord]
    # A new model and its task. It imports torch, so that a mistake in the data is reported sooner.
    task: Callable[[FoldRecord, "torch.device"], Task]
    labels: Path | None = None


def set_aside(videos: Sequence[str], share: float, split: int) -> tuple[list[str], list[str]]:
    """(training, validation), the same for every seed and setting, so that scores compare.

    The validation videos are neighbours by name, which keeps a person's recordings, and the views
    of one recording, on one side.
    """
    count = max(1, round(share * len(videos)))
    if count >= len(videos):
        raise AntcliError(f"data.validation={share:g} leaves no video to train on; lower it.")
    rotated = np.roll(sorted(videos), np.random.default_rng(split).integers(len(videos))).tolist()
    return sorted(rotated[count:]), sorted(rotated[:count])
