"""FAC-Net's network. Shapes use B videos, T rows, C classes and a last class for background."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from antcli.core.array_types import Floats
from antcli.methods.facnet.config import FacnetRecipe, ModelSettings
from antcli.methods.facnet.second_stage import SecondStage, smoothed
from antcli.methods.facnet.uncertainty import Uncertainty, top_rows, uncertainty, uncertainty_loss
from antcli.nn.dropout import Dropout
from antcli.nn.standardiser import Standardiser

_SCALE = 5  # converts a cosine to a score
_TOP_K_DIVISOR = 8  # top-k pooling takes one row in this many, as W-TALC does


class Scores(NamedTuple):
    rows: Tensor  # (B, T, C + 1): the class activation scores, S
    # The next three are the branches' video-level logits (B, C + 1).
    class_wise: Tensor
    class_agnostic: Tensor
    multiple_instance: Tensor
    foreground: Tensor  # (B, T): the foreground scores, F
    uncertainty: Uncertainty | None = None  # if the model has UM's branch

    def probabilities(self) -> Tensor:
        """Return each row's probabilities (B, T, C + 1), in float64 on the CPU."""
        if self.uncertainty:
            return self.uncertainty.rows.cpu().double()
        return self.rows.cpu().double().softmax(2)


def mean_probabilities(streams: list[Scores]) -> Floats:
    """Average one video's probabilities (T, C + 1) over the streams."""
    return torch.cat([scores.probabilities() for scores in streams]).mean(0).numpy()


class Stream(nn.Module):
    def __init__(self, settings: ModelSettings, channels: int, classes: int) -> None:
        super().__init__()
        self.settings = settings
        sizes = [channels] + [settings.width] * settings.layers
        layers = [nn.Linear(*pair) for pair in pairwise(sizes)]
        self.layers = nn.ModuleList(layers)
        for layer in layers:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        prototypes = nn.init.xavier_uniform_(torch.empty(classes + 1, settings.width))
        self.prototypes, self.foreground = nn.Parameter(prototypes), nn.Parameter(-prototypes[-1])

    def embed(self, features: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Embed `features` (rows, channels) as (rows, width), with dropout given a `generator`."""
        h, dropout = features, Dropout(self.settings.dropout if generator else 0, generator)
        for layer in self.layers:
            h = dropout(layer(h).relu_())
        return h

    def forward(
        self, embedded: Tensor, lengths: list[int], generator: torch.Generator | None = None
    ) -> Scores:
        """Score the videos of the given `lengths`, concatenated in `embedded` (rows, width)."""
        h = pad_sequence(list(embedded.split(lengths)), batch_first=True)
        anchors = F.normalize(torch.cat([self.prototypes, self.foreground[None]]), dim=1)
        scores = _SCALE * (h @ anchors.T) / h.norm(dim=2, keepdim=True).clamp(min=1e-8)
        counts = torch.tensor(lengths, device=h.device)
        weights, has_um = self._weights(scores.mT, counts), self.settings.uncertainty
        pooled = F.normalize((weights.flatten(1, 2) @ h).unflatten(1, weights.shape[1:3]), dim=-1)
        rows = scores[..., :-1]
        return Scores(
            rows=rows,
            class_wise=2 * _SCALE * (pooled[:, :, :-1] @ anchors[-1]).mean(1),
            class_agnostic=2 * _SCALE * (pooled[:, :, -1] @ anchors[:-1].T).mean(1),
            multiple_instance=2 * (weights[:, :, :-1].mean(1) * rows.mT).sum(-1),
            foreground=scores[..., -1],
            uncertainty=uncertainty(h, self.prototypes[:-1], counts, generator) if has_um else None,
        )

    def _weights(self, scores: Tensor, lengths: Tensor) -> Tensor:
        """Weight the unpadded rows by `scores` (B, C + 2, T): (B, temperatures or 1, C + 2, T)."""
        lengths, scores = lengths[:, None, None, None], scores[:, None]
        if self.settings.pooling == "top-k":
            return top_rows(scores, lengths, -(-lengths // _TOP_K_DIVISOR))
        is_padding = torch.arange(scores.shape[-1], device=scores.device) >= lengths
        temperatures = scores.new_tensor(self.settings.temperatures)[:, None, None]
        return (temperatures * scores).masked_fill(is_padding, -torch.inf).softmax(-1)


def tag_loss(scores: Scores, tags: Tensor, settings: ModelSettings) -> Tensor:
    """Sum the branches' losses over videos, for multi-hot `tags` (B, C).

    The multiple-instance branch always counts background as present. The class-wise and
    class-agnostic branches do so only for a video that has no tag.
    """

    def cross_entropy(logits: Tensor, background: Tensor) -> Tensor:
        target = torch.cat([tags, background.to(tags)], dim=1)
        return F.cross_entropy(logits, F.normalize(target, p=1), reduction="sum")

    is_empty = ~tags.any(1, keepdim=True)
    return (
        settings.class_wise * cross_entropy(scores.class_wise, is_empty)
        + settings.class_agnostic * cross_entropy(scores.class_agnostic, is_empty)
        + settings.multiple_instance * cross_entropy(scores.multiple_instance, is_empty | True)
        + settings.uncertainty * (uncertainty_loss(um, tags) if (um := scores.uncertainty) else 0)
    )


class Facnet(nn.Module):
    """An independent network for each stream: RGB in the first half of the channels, then flow."""

    fitted_afresh = ("second_stage.",)

    def __init__(self, recipe: FacnetRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.recipe, self.classes, count = recipe, classes, recipe.model.streams
        self.standardiser = Standardiser(channels)
        self.streams = [Stream(recipe.model, channels // count, classes) for _ in range(count)]
        self.networks = nn.ModuleList(self.streams)  # registers them; the list keeps their type
        self.second_stage = SecondStage(channels, classes) if recipe.model.second_stage else None

    @property
    def device(self) -> torch.device:
        return self.standardiser.mean.device

    def inputs(self, features: Tensor) -> tuple[Tensor, ...]:
        """Standardise and smooth `features` (rows, channels) as configured, and split by stream."""
        features = features.to(self.device)
        if self.recipe.data.standardise:
            features = self.standardiser(features)
        if weight := self.recipe.model.smoothing:
            features = smoothed(features, weight)
        return features.chunk(len(self.streams), dim=1)

    def forward(self, features: Tensor) -> list[Scores]:
        """Score one video's `features` (rows, channels) with each stream, as a batch of one."""
        pairs = zip(self.streams, self.inputs(features), strict=True)
        return [stream(stream.embed(part), [len(part)]) for stream, part in pairs]
