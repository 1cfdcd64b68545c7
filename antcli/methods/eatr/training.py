"""Training on windows of video, each with a sentence and the moments that it describes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from antcli.core.array_types import Floats, Floats32
from antcli.data.clips import Clips
from antcli.data.feature_cache import FeatureCache
from antcli.data.sentences import Sentence
from antcli.engine.training_module import MicroBatchLoss, TrainingModule
from antcli.methods.eatr import losses
from antcli.methods.eatr.events import event_edges
from antcli.methods.eatr.network import Eatr, VideoEncoding
from antcli.runtime.micro_batches import split_by_length
from antcli.tasks.grounding.clips import window_length
from antcli.tasks.grounding.queries import Query

_MOST_MOMENTS = 5
_MICRO_BATCH_ROWS = 1536
_LEAST_INSIDE = 0.5  # a moment counts only if at least this fraction of it is inside the window


@dataclass(frozen=True)
class TrainingQuery:
    query: Query
    clips: Clips
    sentence: Sentence


@dataclass(frozen=True)
class _Example:
    item: TrainingQuery
    features: Floats32  # (L, channels)
    moments: Floats32  # (M, 2) spans
    events: Floats32  # (any, 2) spans
    grades: Floats32  # (L,) from 0 to 12
    pairs: list[tuple[int, int]]  # each holds a more salient row, then a less salient one


def _spans(ends: Floats, length: int) -> Floats32:
    """Convert spans (M, 2) from `ends` in clips to centres and widths as fractions of `length`."""
    return np.asarray(ends @ np.array([[0.5, -1], [0.5, 1]]) / length, np.float32)


class EatrTraining(TrainingModule[Eatr]):
    def __init__(self, model: Eatr, queries: Sequence[TrainingQuery]) -> None:
        self.model, self._queries = model, queries
        clips = {each.query.video: each.clips for each in queries}
        self._features: FeatureCache[str, Floats32] = FeatureCache(
            lambda video: clips[video].read()
        )
        model.fit_cues((self._features[video] for video in clips), [q.sentence for q in queries])
        if model.library:
            sentences = np.stack([each.sentence.pooled for each in queries])
            moments = np.stack([*map(self._mean_clip, queries)])
            videos = (self._features[video] for video in clips)
            model.library.fit(videos, sum(map(len, clips.values())), sentences, moments)
        self.steps_per_epoch = -(-len(queries) // model.recipe.train.batch_size)

    def _mean_clip(self, item: TrainingQuery) -> Floats32:
        """Add up the clips that the query describes, each by its grade."""
        return np.asarray(item.query.grades(item.clips.edges) @ self._features[item.query.video])

    def epoch(self, random: np.random.Generator) -> Iterator[list[MicroBatchLoss]]:
        order, size = random.permutation(len(self._queries)), self.model.recipe.train.batch_size
        for members in np.split(order, range(size, len(order), size)):
            batch = [self._example(self._queries[index], random) for index in members]
            lengths = [len(example.features) for example in batch]
            groups = split_by_length(lengths, self.model.device, _MICRO_BATCH_ROWS)
            yield [partial(self._loss, batch, indices) for indices in groups]

    def _example(self, item: TrainingQuery, random: np.random.Generator) -> _Example:
        recipe, edges, count = self.model.recipe, item.clips.edges, len(item.clips)
        moments = np.interp(item.query.windows, edges, np.arange(count + 1))
        length = window_length(count, recipe.data.window)
        chosen = int(random.integers(len(moments)))
        start, end = int(moments[chosen, 0]), int(np.ceil(moments[chosen, 1]))
        # The window is placed at random so that it contains the chosen moment or lies within it.
        earliest, latest = np.sort([start, end - length]).clip(0, count - length)
        first = int(random.integers(earliest, latest + 1))
        inside = (moments - first).clip(0, length)
        is_kept = np.diff(inside)[:, 0] >= _LEAST_INSIDE * np.diff(moments)[:, 0]
        is_kept[chosen] = True
        features = self._features[item.query.video][first : first + length]
        grades = item.query.grades(edges[first : first + length + 1])
        events = np.zeros(0)
        if recipe.train.event_weight:
            events = event_edges(features, recipe.train.event_targets)
        spans = _spans(random.permutation(inside[is_kept])[:_MOST_MOMENTS], length)
        event_spans = _spans(np.column_stack([events[:-1], events[1:]]), length)
        ranked = _pairs(grades, item.query.saliency is not None, random)
        return _Example(item, features, spans, event_spans, grades, ranked)

    def _loss(
        self, batch: Sequence[_Example], indices: Sequence[int], generator: torch.Generator
    ) -> Tensor:
        """Return the part of the mean loss of `batch` that the micro-batch at `indices` adds."""
        model, train, slots = self.model, self.model.recipe.train, self.model.recipe.model.slots
        examples = [batch[index] for index in indices]
        video = model.encode_video([example.features for example in examples], generator)
        encoded = model.encode(video, [e.item.sentence for e in examples], generator)
        spans, logits = model.decode(video, encoded, generator)
        if model.recipe.model.ranking != "iou":
            matching = losses.Matching(spans, [e.moments for e in examples], logits.sigmoid())
            ranking = losses.class_loss(logits, matching.is_matched)
        else:
            matching = losses.Matching(spans, [e.moments for e in examples])
            ranking = losses.quality_loss(logits, matching.best_iou)
        loss = matching.loss / sum(min(slots, len(e.moments)) for e in batch)
        loss = loss + losses.CLASS_WEIGHT * ranking / (slots * len(batch))
        loss = train.decoder_weight * loss
        if model.grid:
            on_grid = model.grid_logits(model.grid, video, encoded)
            loss = loss + model.grid.loss(on_grid, [e.moments for e in examples]) / len(batch)
        if train.event_weight:
            events = losses.Matching(video.slots.events[None], [e.events for e in examples])
            pairs = sum(min(slots, len(e.events)) for e in batch)
            loss = loss + train.event_weight * events.loss / pairs
        if train.saliency_weight:
            others = [batch[(index + 1) % len(batch)].item for index in indices]
            saliency = self._saliency_loss(examples, others, video, encoded.saliency, generator)
            loss = loss + train.saliency_weight * saliency / len(batch)
        return loss

    def _saliency_loss(
        self,
        examples: Sequence[_Example],
        others: Sequence[TrainingQuery],
        video: VideoEncoding,
        saliency: Tensor,
        generator: torch.Generator,
    ) -> Tensor:
        model, device = self.model, self.model.device
        pairs = torch.tensor([e.pairs for e in examples], device=device)
        loss = losses.margin_loss(saliency, pairs)
        if model.recipe.model.encoder == "joint":
            return loss
        negative = model.encode(video, [other.sentence for other in others], generator).saliency
        both = ((e.item.query, other.query) for e, other in zip(examples, others, strict=True))
        is_foreign = [own.video != other.video and own.text != other.text for own, other in both]
        grades = pad_sequence([torch.from_numpy(e.grades) for e in examples], batch_first=True)
        foreign, grades = torch.tensor(is_foreign, device=device), grades.to(device)
        return loss + losses.contrast_loss(saliency, grades, video.rows.mask, negative, foreign)


def _pairs(grades: Floats32, is_graded: bool, random: np.random.Generator) -> list[tuple[int, int]]:
    """Draw two (more salient, less salient) row pairs. A pair of one row with itself is ignored."""
    inside, outside = np.flatnonzero(grades), np.flatnonzero(grades == 0)
    if not len(inside):
        return [(0, 0)] * 2
    extremes = int(inside[grades[inside].argmax()]), int(inside[grades[inside].argmin()])
    if not len(outside):
        return [extremes] * 2
    high, low = (rows[random.integers(len(rows), size=2)].tolist() for rows in (inside, outside))
    return [extremes if is_graded else (high[0], low[0]), (high[1], low[1])]
