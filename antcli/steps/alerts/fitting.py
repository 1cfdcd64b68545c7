"""Fitting all that alerts need, by watching each training video as if it were new."""

from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from antcli.core.array_types import Floats, Floats32, Integers
from antcli.runtime.threads import ThreadPool
from antcli.steps.alerts.cycle import Cycles, Done, Suspicion
from antcli.steps.alerts.judge import Judge
from antcli.steps.alerts.norm import Norm
from antcli.steps.alerts.norm_fitting import fit_norm, steps_of
from antcli.steps.alerts.thresholds import Replayed, Scored, fit_thresholds
from antcli.steps.particles import ParticleFilter
from antcli.steps.step_model import Procedure
from antcli.steps.tracker import Begun, Tracked, Tracker

if TYPE_CHECKING:
    from antcli.steps.training import StepsTraining

# About this many rows are watched at most, and fewer of many classes, which are slow to track.
_ROWS, _ROWS_BY_CLASSES = 40_000, 2_500_000
_TO_ALL_STEPS = 4  # A step's rate of being overlooked is shrunk as if by this many more.
_TRUE_SHARE = 0.75  # of a tracked duration, which the labels must have to confirm it


class Watched(NamedTuple):
    """A training video, as tracked by models that left out its inner fold."""

    procedure: Procedure
    fold: int
    timeline: list[Begun]
    tracked: Tracked
    labels: Integers  # (rows,)
    right: Floats32  # (rows,): the recogniser's probability of each row's label


def fit_alerts(
    training: StepsTraining, procedures: Sequence[Sequence[Procedure]], pool: ThreadPool
) -> None:
    """Store the norm and the thresholds in a model that is otherwise complete.

    `procedures` has those of all videos, and then those outside each inner fold.
    """
    model, background = training.steps, int(training.step_models[0].background)
    most = min(_ROWS, _ROWS_BY_CLASSES // model.classes)
    watched = list(pool.map(partial(_watched, training), training.some_videos(most)))
    clearness = _clearness(watched, model.classes)
    whole, *norms = (
        fit_norm(own, model.classes, background)._replace(
            clearness=clearness, observes_labels=model.observes_labels
        )
        for own in procedures
    )
    counts = np.array([_counts(video, norms[video.fold]) for video in watched])
    folds = np.array([video.fold for video in watched])
    norms = [_with_overlooked(norm, counts[folds != fold]) for fold, norm in enumerate(norms)]
    replays = [_replayed(video, norms[video.fold]) for video in watched]
    model.norm.put(_with_overlooked(whole, counts))
    model.thresholds.put(fit_thresholds(replays))


def _watched(training: StepsTraining, index: int) -> Watched:
    model, fold = training.steps, int(training.folds[index])
    tracker = Tracker(model, training.videos[index].video.time_base)
    tracker.filter, seen = ParticleFilter(training.step_models[fold]), training.out_of_fold(index)
    labels, _ = training.row_labels(index)
    right = seen[np.arange(len(seen)), labels]
    tracked = tracker.take(seen, training.unfamiliar(index))
    return Watched(training.procedures[index], fold, tracker.timeline, tracked, labels, right)


def _clearness(watched: Sequence[Watched], classes: int) -> Floats32:
    labels = np.concatenate([video.labels for video in watched])
    sums = np.bincount(labels, np.concatenate([video.right for video in watched]), classes)
    return np.asarray(sums / np.bincount(labels, minlength=classes).clip(min=1), np.float32)


def _counts(video: Watched, norm: Norm) -> Floats:
    """Return how often each step was done (2, classes), by the labels and by the judge."""
    judge = Judge(norm, video.timeline)
    deque(judge.follow(video.tracked), maxlen=0)
    true = np.array(steps_of(video.procedure, int(norm.background)), np.int64)
    return np.stack([np.bincount(true, minlength=len(judge.counts)), judge.counts])


def _with_overlooked(norm: Norm, counts: Floats) -> Norm:
    true, judged = counts.swapaxes(0, 1)
    done, overlooked = true.sum(0), (true - judged).clip(min=0).sum(0)
    mean = overlooked.sum() / max(done.sum(), 1)
    rates = (overlooked + _TO_ALL_STEPS * mean) / (done + _TO_ALL_STEPS)
    return norm if norm.observes_labels else norm._replace(overlooked=rates.astype(np.float32))


def _highest(suspicions: Iterable[Suspicion]) -> list[Suspicion]:
    rising = sorted(suspicions, key=lambda each: each.score)
    return [*{(each.kind, each.step, each.occasion): each for each in rising}.values()]


def _replayed(video: Watched, norm: Norm) -> Replayed:
    cycles, true, disorder = Cycles(norm._replace(overlooked=0 * norm.overlooked)), [], 0.0
    for step in steps_of(video.procedure, int(norm.background)):
        true += cycles.add(Done(step))
        disorder = max(disorder, cycles.disorder)
    true = _highest(true + cycles.finish())
    skips = sum(each.score for each in true if each.kind == "skipped")
    steps, durations = video.procedure
    np.maximum.at(longest := np.zeros(len(norm.places)), steps, durations)
    highest = {each[:2]: each.score for each in sorted(true, key=lambda each: each.score)}

    def is_confirmed(suspicion: Suspicion) -> bool:
        if suspicion.kind == "overdue":
            return bool(longest[suspicion.step] >= _TRUE_SHARE * suspicion.lasted)
        return highest.get(suspicion[:2], 0) >= _TRUE_SHARE * suspicion.score

    judge = Judge(norm, video.timeline)
    found = _highest([*(each for _, each in judge.follow(video.tracked)), *judge.finish()])
    scored = [Scored(each.kind, each.score, is_confirmed(each)) for each in found]
    return Replayed(scored, disorder + skips, int(judge.counts.sum()))
