"""The stored model: a generator, and the preparation of features that it was trained with."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from antcli.core.array_types import LabelArray
from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.methods.anticipation.generator import Denoiser, Estimate, Generator, Inputs
from antcli.methods.anticipation.grid import ObservedFeatures
from antcli.methods.anticipation.gtan import Gtan
from antcli.methods.anticipation.manta import Manta
from antcli.methods.anticipation.plug_ins import is_plugged_in, plugged_in
from antcli.nn.chain import along_chain
from antcli.nn.diffusion import ALPHAS_CUMPROD
from antcli.nn.dropout import NO_DROPOUT, Dropout
from antcli.nn.standardiser import Standardiser

_POSITION_CHANNELS = 16
_UNSEEN_TRANSITIONS = 1.0  # a pseudo-count for each class, spread evenly over its successors


class AnticipationModel(nn.Module):
    def __init__(self, recipe: AnticipationRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.recipe, self.classes = recipe, classes
        channels_in = channels + recipe.model.observed_flag + recipe.model.length_input
        name = recipe.model.generator
        network = plugged_in(name) if is_plugged_in(name) else Gtan if name == "gtan" else Manta
        self.generator: Generator = network(recipe.model, channels_in, classes)
        self.standardiser = Standardiser(channels)
        self.log_length_mean = nn.Buffer(torch.zeros(()))
        self.alphas_cumprod = nn.Buffer(ALPHAS_CUMPROD.float(), persistent=False)
        if recipe.model.output == "posterior":
            self.transitions = nn.Buffer(torch.full((classes, classes), 1 / classes))
        self.places = None
        if recipe.data.protocol == "seconds":
            width = self.generator.project(torch.zeros(0, channels_in)).shape[1]
            self.places = nn.Linear(_POSITION_CHANNELS, width, bias=False)

    @property
    def device(self) -> torch.device:
        return self.log_length_mean.device

    def fit_standardisation(
        self, observed: Sequence[ObservedFeatures], features: Iterable[Tensor]
    ) -> None:
        if self.recipe.model.length_input:
            self.log_length_mean.fill_(fmean(math.log(each.video.frames) for each in observed))
        if self.recipe.data.standardise:
            self.standardiser.fit(features)

    def fit_transitions(self, sequences: Iterable[LabelArray]) -> None:
        """Fit the class transition probabilities to consecutive rows of the label `sequences`."""
        counts = np.full((self.classes, self.classes), _UNSEEN_TRANSITIONS / self.classes)
        for labels in sequences:
            np.add.at(counts, (labels[:-1], labels[1:]), 1)
        self.transitions.copy_(torch.from_numpy(counts / counts.sum(1, keepdims=True)))

    def encode(self, observed: Tensor, frames: Tensor, noise: Tensor | None = None) -> Tensor:
        """Project `observed` (rows, channels) and video lengths `frames` (rows or 1,) together."""
        features = self.standardiser(observed.to(self.device))
        columns = [features if noise is None else features + noise]
        if self.recipe.model.observed_flag:
            columns.append(features.new_ones(len(features), 1))
        if self.recipe.model.length_input:
            length = frames.to(self.device).log() - self.log_length_mean
            columns.append(length[:, None].expand(len(features), 1))
        return self.generator.project(torch.cat(columns, dim=1) if columns[1:] else columns[0])

    def add_positions(self, condition: Tensor, cuts: Tensor) -> Tensor:
        """Encode each row's offset from `cuts` (B,) in `condition` (B, L, any), if in seconds."""
        if self.places is None:
            return condition
        offsets = torch.arange(condition.shape[1], device=self.device) - cuts[:, None]
        rates = torch.logspace(0, 5, _POSITION_CHANNELS // 2, 2, device=self.device)
        angles = offsets[..., None] * rates / self.recipe.data.rows
        positions: Tensor = self.places(torch.cat([angles.sin(), angles.cos()], dim=-1))
        return condition + positions

    def at_time(self, times: Tensor, dropout: Dropout = NO_DROPOUT) -> Denoiser:
        return self._as_output(self.generator.at_time(times, dropout), times)

    def at_steps(self, times: Tensor) -> list[Denoiser]:
        """Return the denoiser at each of the sampler's `times`."""
        pairs = zip(self.generator.at_steps(times), times.split(1), strict=True)
        return [self._as_output(denoise, time) for denoise, time in pairs]

    def _as_output(self, denoise: Denoiser, times: Tensor) -> Denoiser:
        """Give `denoise` the recipe's kind of output. A posterior adjusts a Markov chain."""
        if self.recipe.model.output != "posterior":
            return denoise
        alpha_bar = self.alphas_cumprod[times, None, None]

        def with_evidence(inputs: Inputs) -> Estimate:
            # Bayes' rule gives exactly what a row's own noisy value says about its class.
            evidence = inputs.noisy * alpha_bar.sqrt() / (1 - alpha_bar)
            estimate = denoise(inputs._replace(noisy=inputs.noisy * alpha_bar.sqrt()))
            stages = (stage + evidence for stage in estimate.stages)
            chained = [along_chain(stage, inputs.lengths, self.transitions) for stage in stages]
            return estimate._replace(stages=chained)

        return with_evidence

    def forward(self, inputs: Inputs, times: Tensor, dropout: Dropout = NO_DROPOUT) -> Estimate:
        return self.at_time(times, dropout)(inputs)

    def labels(self, estimate: Estimate) -> Tensor:
        """Convert the last stage of `estimate` to an estimate of the one-hot labels (B, L, C)."""
        last = estimate.stages[-1]
        return last if self.recipe.model.output == "linear" else last.softmax(-1)

    def errors(self, estimate: Estimate, clean: Tensor) -> Tensor:
        """Return each row's loss (B, L) against one-hot `clean` (B, L, C), summed over stages."""
        stages = torch.stack(estimate.stages)
        if self.recipe.model.output == "linear":
            return (stages - clean).square().sum((0, -1))
        return -(stages.log_softmax(-1) * clean).sum((0, -1))
