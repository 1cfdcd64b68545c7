"""Training the recogniser, and then fitting and calibrating all that builds on it.

The training videos are divided into inner folds that keep each group together. Each member of the
recogniser leaves one fold out, so every training video has an output from a member that never saw
it. Those outputs stand for new people.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from antcli.core.array_types import Flags, Floats32, Integers, LabelArray
from antcli.core.progress import track
from antcli.data.annotations import BACKGROUND
from antcli.data.feature_cache import FeatureCache
from antcli.data.fingerprints import copies_among
from antcli.data.folds import groups_of, inner_folds
from antcli.data.video import Video
from antcli.engine.runs import FoldRecord
from antcli.engine.setup import TrainingSetup
from antcli.engine.training_module import MicroBatchLoss, TrainingModule
from antcli.nn.dropout import Dropout
from antcli.runtime.threads import ThreadPool
from antcli.steps.alerts.fitting import fit_alerts
from antcli.steps.calibration import EXPONENTS, Calibration, fit_calibration, likelihoods
from antcli.steps.decoder import Decoder, decode, fit_decoder
from antcli.steps.familiarity import Familiarity, fit_limits
from antcli.steps.model import StepsModel
from antcli.steps.particles import ParticleFilter
from antcli.steps.recogniser import (
    LIVE_VIEWS,
    OFFLINE_VIEWS,
    PROJECTION_ROWS,
    Recogniser,
    offline_views,
    offline_views_at,
)
from antcli.steps.rows import labels_before
from antcli.steps.step_fitting import best_emphasis, fit_step_model
from antcli.steps.step_model import Procedure

STEPS_PER_EPOCH = 10
_LABEL_SMOOTHING = 0.05
_STALLED_ONE_IN, _REPEATED_ONE_IN = 5, 5  # rows
# At most about this many rows are used to train, and to calibrate.
_TRAINING_ROWS, _CALIBRATION_ROWS = 100_000, 10_000


class Labelled(NamedTuple):
    video: Video
    labels: LabelArray  # (frames,)


class StepsTraining(TrainingModule[Recogniser]):
    steps_per_epoch = STEPS_PER_EPOCH

    def __init__(
        self, steps: StepsModel, setup: TrainingSetup[Any], fold: FoldRecord, batch_size: int
    ) -> None:
        self.steps, self.model, dataset = steps, steps.recogniser, setup.dataset
        self.videos = videos = [
            Labelled(video, dataset.frame_labels(video.name))
            for video in setup.training_videos(fold)
        ]
        self._batch_size = batch_size
        background = dataset.frame_classes.position(BACKGROUND)
        self._background = -1 if background is None else background
        self.procedures = [Procedure.of(labels, video.fps) for video, labels in videos]
        self.folds = inner_folds(
            {each.video.name: each.video.rows for each in videos},
            groups_of(dataset.all_annotations).values(),
            copies_among(fold.fingerprints),
            steps.settings.members,
        )
        self._rows = FeatureCache[int, Floats32](lambda i: self.poolings[i].read(videos[i].video))
        classes, durations = (np.concatenate(parts) for parts in zip(*self.procedures, strict=True))
        of_steps = durations[classes != self._background]
        usual = float(np.median(of_steps if len(of_steps) else durations))
        self._row_duration = usual / steps.settings.rows_per_step
        steps.row_duration.fill_(self._row_duration)
        self.poolings = [steps.pooling(video.time_base) for video, *_ in videos]
        self.row_counts = [
            -(-v.video.rows // p.size) for v, p in zip(videos, self.poolings, strict=True)
        ]
        every = -(-sum(self.row_counts) // PROJECTION_ROWS)
        indices = track(range(len(videos)), "Reading features")
        self.model.fit_projection(np.concatenate([self._rows[i][::every].copy() for i in indices]))

    def epoch(self, random: np.random.Generator) -> Iterator[list[MicroBatchLoss]]:
        views, targets, folds = self._examples
        # With a single video, the member that would leave it out trains on it too.
        members = range(len(self.model.members))
        allowed = [np.flatnonzero((folds != member) | (not folds.any())) for member in members]
        for _ in range(self.steps_per_epoch):
            batch: list[MicroBatchLoss] = []
            for member, rows in enumerate(allowed):
                chosen = torch.from_numpy(random.choice(rows, self._batch_size))
                network = self.model.members[member]
                batch.append(partial(self._loss, network, views, targets, chosen.to(views.device)))
            yield batch

    def _loss(
        self,
        member: nn.Module,
        views: Tensor,
        targets: Tensor,
        rows: Tensor,
        generator: torch.Generator,
    ) -> Tensor:
        x, settings = views.index_select(0, rows), self.steps.settings
        randn = partial(torch.randn, generator=generator, device=x.device)
        # In some rows, the long averages move towards a short one, as when a step stalls or a
        # recording starts late. The recogniser then learns to believe what it sees now.
        stalled = x[: len(x) // _STALLED_ONE_IN]
        degree = torch.rand(len(stalled), 1, 1, generator=generator, device=x.device).sqrt()
        for short, end in ((LIVE_VIEWS - 3, LIVE_VIEWS), (OFFLINE_VIEWS - 3, OFFLINE_VIEWS)):
            stalled[:, short + 1 : end].lerp_(stalled[:, short : short + 1], degree)
        x.add_(randn(len(x), 1, x.shape[2]), alpha=settings.shift)
        x[:, 0].add_(randn(len(x), x.shape[2]), alpha=settings.noise)
        logits = torch.cat(member(x, Dropout(settings.dropout, generator)))
        return F.cross_entropy(logits, targets[:, rows].flatten(), label_smoothing=_LABEL_SMOOTHING)

    @cached_property
    def _examples(self) -> tuple[Tensor, Tensor, Integers]:
        """The rows' views, their live and offline labels (2, rows), and their inner folds."""
        every, indices = -(-sum(self.row_counts) // _TRAINING_ROWS), range(len(self.videos))
        views = np.concatenate([self._training_views(i, every) for i in indices])
        labels = [np.stack(self.row_labels(i))[:, ::every] for i in indices]
        folds, device = self.folds.repeat([own.shape[1] for own in labels]), self.model.mean.device
        return (
            torch.from_numpy(views).to(device),
            torch.tensor(np.hstack(labels), device=device),
            folds,
        )

    def _training_views(self, index: int, every: int) -> Floats32:
        """Some rows have the averages that they would have if the procedure were repeated.

        Otherwise the first step would be recognised only at the start of a recording.
        """
        projected = self.model.project(self._rows[index])
        views = offline_views_at(projected, rows := np.arange(0, len(projected), every))
        repeated = len(projected) + rows[::_REPEATED_ONE_IN]
        views[::_REPEATED_ONE_IN] = offline_views_at(np.tile(projected, (3, 1)), repeated)
        return views

    def some_videos(self, rows: int) -> list[int]:
        """Choose videos in a fixed random order, until they have that many pooled rows."""
        order = np.random.default_rng(0).permutation(len(self.videos))
        enough = np.searchsorted(np.cumsum(np.take(self.row_counts, order)), rows)
        return [int(index) for index in order[: enough + 1]]

    def row_labels(self, index: int) -> tuple[Integers, Integers]:
        """Return a video's labels at the end of each pooled row, and at its centre."""
        (video, labels), rows = self.videos[index], np.arange(self.row_counts[index])
        pooling = self.poolings[index]
        ends, centres = pooling.ends(rows), pooling.centres(rows)
        return labels_before(ends, labels, video), labels_before(centres, labels, video)

    def out_of_fold(self, index: int, is_live: bool = True) -> Floats32:
        """Return a video's probabilities (rows, classes) by the member that left it out."""
        if self.steps.observes_labels:
            return self.steps.from_labels(self._rows[index])
        blocks = offline_views(self.model.project(self._rows[index]))
        count, member = LIVE_VIEWS if is_live else OFFLINE_VIEWS, int(self.folds[index])
        return np.concatenate([self.model.forward(views[:, :count], member) for views in blocks])

    def unfamiliar(self, index: int) -> Flags:
        """Return whether each of a video's pooled rows is beyond the fitted limits."""
        if self.steps.observes_labels:
            return np.zeros(self.row_counts[index], bool)
        return self.steps.unfamiliar(self._rows[index], Familiarity())

    def _standardised(self, index: int) -> Floats32:
        return self.model.standardised(self._rows[index]).cpu().numpy()

    def _without(self, fold: int) -> list[Procedure]:
        others = [own for own, its in zip(self.procedures, self.folds, strict=True) if its != fold]
        return others or self.procedures

    def finish(self, pool: ThreadPool) -> None:
        self.__dict__.pop("_examples", None)
        self.workers = pool.count
        steps, sizes = self.steps, (self.steps.classes, self._background)
        steps.row_duration.fill_(self._row_duration)  # `--init` has brought in that of another run.
        sets = [self.procedures, *map(self._without, range(self.folds.max() + 1))]
        held_out = [[*compress(self.procedures, self.folds == k)] for k in range(len(sets) - 1)]
        pairs = [*zip(sets[1:], held_out, strict=True)]
        emphasis, self.step_models = best_emphasis(pairs, *sizes, pool)
        steps.step_model.put(fit_step_model(self.procedures, *sizes, emphasis))
        decoder, *decoders = (fit_decoder(own, *sizes) for own in sets)
        steps.decoder.put(decoder)
        if not steps.observes_labels:
            steps.limits.put(fit_limits(self._standardised, self.folds, sum(self.row_counts)))
            steps.calibration.put(self._calibration(decoders, pool))
        fit_alerts(self, sets, pool)

    def _calibration(self, decoders: Sequence[Decoder], pool: ThreadPool) -> Calibration:
        def follow(index: int) -> Floats32:
            """Return the offline and live posteriors under each exponent, then both outputs."""
            fold, pooling = self.folds[index], self.poolings[index]
            offline, live = (self.out_of_fold(index, is_live) for is_live in (False, True))
            model, times, results = self.step_models[fold], pooling.ends(np.arange(len(live))), []
            for exponent in EXPONENTS:
                evidence = likelihoods(offline, model.shares, exponent)
                results.append(decode(decoders[fold], evidence, pooling.time_base.step))
                evidence = likelihoods(live, model.shares, exponent)
                results.append(ParticleFilter(model).update(times, evidence)[0])
            return np.stack([*results, offline, live])

        chosen = self.some_videos(_CALIBRATION_ROWS)
        *stated, seen, latest = np.concatenate([*pool.map(follow, chosen)], axis=1)
        offline, live = (dict(zip(EXPONENTS, stated[side::2], strict=True)) for side in (0, 1))
        return fit_calibration(
            offline, live, seen, latest, np.hstack([*map(self.row_labels, chosen)])
        )
