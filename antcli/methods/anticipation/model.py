"""The stored model: a generator, and the preparation of features that it was trained with."""

import math
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor, nn

from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.methods.anticipation.generator import Estimate, Generator
from antcli.methods.anticipation.grid import Past
from antcli.methods.anticipation.gtan import Gtan
from antcli.methods.anticipation.manta import Manta
from antcli.nn.standardiser import Standardiser


class AnticipationModel(nn.Module):
    def __init__(self, recipe: AnticipationRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.recipe, self.classes = recipe, classes
        channels_in = channels + recipe.model.observed_flag + recipe.model.length_input
        network = Gtan if recipe.model.generator == "gtan" else Manta
        self.generator: Generator = network(recipe.model, channels_in, classes)
        self.standardiser = Standardiser(channels)
        self.log_length_mean = nn.Buffer(torch.zeros(()))

    @property
    def device(self) -> torch.device:
        return self.log_length_mean.device

    def fit_standardisation(self, pasts: Sequence[Past]) -> None:
        self.log_length_mean.fill_(fmean(math.log(past.video.frames) for past in pasts))
        if self.recipe.data.standardise:
            self.standardiser.fit(past.values for past in pasts)

    def encode(self, observed: Tensor, frames: Tensor, noise: Tensor | None = None) -> Tensor:
        """Observed rows (rows, channels) of videos of `frames` (rows or 1,) -> their condition."""
        features = self.standardiser(observed.to(self.device))
        columns = [features if noise is None else features + noise]
        if self.recipe.model.observed_flag:
            columns.append(features.new_ones(len(features), 1))
        if self.recipe.model.length_input:
            length = frames.to(self.device).log() - self.log_length_mean
            columns.append(length[:, None].expand(len(features), 1))
        return self.generator.project(torch.cat(columns, dim=1))

    def labels(self, estimate: Estimate) -> Tensor:
        """The estimate of the clean one-hot labels (B, L, C)."""
        last = estimate.stages[-1]
        return last if self.recipe.model.output == "linear" else last.softmax(-1)

    def errors(self, estimate: Estimate, clean: Tensor) -> Tensor:
        """Each row's loss (B, L) against one-hot labels (B, L, C), summed over stages."""
        stages = torch.stack(estimate.stages)
        if self.recipe.model.output == "linear":
            return (stages - clean).square().sum((0, -1))
        return -(stages.log_softmax(-1) * clean).sum((0, -1))
