"""The stored model: a generator, and the preparation of features that it was trained with."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.methods.anticipation.manta import Manta


class AnticipationModel(nn.Module):
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, recipe: AnticipationRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.recipe, self.classes = recipe, classes
        self.generator = Manta(recipe.model, channels + recipe.model.observed_flag, classes)
        self.register_buffer("feature_mean", torch.zeros(channels))
        self.register_buffer("feature_scale", torch.ones(()))

    @property
    def device(self) -> torch.device:
        return self.feature_mean.device

    def fit_standardisation(self, features: Sequence[Tensor]) -> None:
        """Centre each channel, and scale all by one factor, so that quiet channels stay quiet."""
        rows = max(1, sum(len(part) for part in features))
        mean = torch.stack([part.sum(0) for part in features]).double().sum(0).div(rows).float()
        squares = sum(float((part - mean).square().sum()) for part in features)
        self.feature_mean.copy_(mean)
        self.feature_scale.fill_((squares / rows / len(mean)) ** 0.5 or 1.0)

    def encode(self, observed: Tensor, noise: Tensor | None = None) -> Tensor:
        """Observed features (rows, channels) -> their condition (rows, width)."""
        features = (observed.to(self.device) - self.feature_mean) / self.feature_scale
        if noise is not None:
            features = features + noise
        if self.recipe.model.observed_flag:
            features = F.pad(features, (0, 1), value=1.0)
        return self.generator.project(features)
