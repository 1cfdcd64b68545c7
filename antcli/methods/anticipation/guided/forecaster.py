"""Forecasting from a tracked video."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np

from antcli.core.array_types import Floats, LabelArray
from antcli.core.errors import first_and_more
from antcli.core.progress import log
from antcli.core.segments import labels_by_frame
from antcli.data.classes import Classes
from antcli.data.predictions import Forecast
from antcli.data.video import Video
from antcli.engine.protocols import Requests
from antcli.methods.anticipation.guided.herding import representatives
from antcli.methods.anticipation.guided.model import GuidedModel, Situation
from antcli.metrics.anticipation import REACH, frame_at
from antcli.runtime.distributed import DistributedContext
from antcli.runtime.threads import ThreadPool
from antcli.steps.alerts.monitor import replay
from antcli.steps.recognising import recognise
from antcli.steps.rollouts import Rollouts
from antcli.steps.tracker import Begun, Tracker
from antcli.tasks.anticipation.requests import ForecastRequest, FuturesRequest
from antcli.tasks.segmentation.requests import AlertsRequest, StepsRequest

_PROPOSALS = 400
# The futures are matched to the mixture at this many times, which lie closer near the cut. The
# cut itself counts several times, since it decides the step under way.
_MATCHED_TIMES, _AT_THE_CUT = 60, 6
_FARTHEST_STEPS = 200  # Futures go on beyond about this many steps only if they are asked to.
_PAST_STEPS = 20  # that a forecast shows if it is not the last of its video


def forecast(
    model: GuidedModel,
    tracker: Tracker,
    request: ForecastRequest,
    video: str,
    classes: Sequence[str],
    past_steps: int | None = None,
    length: float = 0,
) -> Forecast:
    """Forecast from a `tracker` that has been given exactly the rows before the cut.

    The futures depend neither on the video's name nor on a horizon within their usual reach. With
    `past_steps`, they show only that many of the steps before the cut, so the cost stays flat.
    Only the benchmarks' protocol needs the video's `length`.
    """
    sampling, at = request.sampling, request.at
    first, second, third = np.random.default_rng(sampling.seed).spawn(3)
    usual = min(model.recipe.data.horizon, _FARTHEST_STEPS / tracker.filter.model.rate)
    reach, count = max(usual, request.horizon), max(_PROPOSALS, sampling.n)
    roll_out = partial(tracker.roll_out, random=first)
    proposals, rows = model.propose(roll_out, tracker.filter.time, at + reach, length, count, first)
    weights = np.full(len(proposals.steps), 1 / len(proposals.steps))
    if not (request.step_model or tracker.unfamiliar):
        weights = model(Situation.of(tracker.recent, proposals.at(rows)), sampling.steps, second)
    near = 4 * float(model.steps.row_duration)
    ahead = np.append(
        np.zeros(_AT_THE_CUT), np.geomspace(near, near + reach, _MATCHED_TIMES) - near
    )
    shares = tracker.filter.model.shares + 0.1 / len(classes)
    emphasis = shares.astype(np.float64) ** -model.recipe.train.class_balance
    matched, temperature = proposals.at(at + ahead.clip(min=0)), model.recipe.sample.temperature
    chosen = representatives(matched, weights, sampling.n, third, emphasis, temperature)
    futures = Rollouts(proposals.steps[chosen], proposals.starts[chosen])
    before = _before(tracker.timeline, past_steps, futures, at)
    after = _after(futures, at, at + request.horizon)
    labels, edges = np.hstack([before[0], after[0]]), np.hstack([before[1], after[1]])
    observed = before[0].shape[1]
    return Forecast(
        video, at, request.horizon, classes, labels, edges, observed, tracker.unfamiliar
    )


def _before(
    whole: Sequence[Begun], past_steps: int | None, futures: Rollouts, at: float
) -> tuple[LabelArray, Floats]:
    """Return the labels and starts up to the cut: the steps noticed, then each future's own."""
    timeline = whole[-(past_steps or 0) :]
    count, own = len(futures.steps), int((futures.starts < at).sum(1).max())
    noticed = np.tile(np.array([each.step for each in timeline], np.int16), (count, 1))
    labels = np.hstack([noticed, futures.steps[:, :own]])
    earlier = np.minimum([each.start for each in timeline], futures.starts[:, :1])
    starts = np.hstack([earlier, futures.starts[:, :own]]).clip(max=at)
    if len(timeline) == len(whole):
        starts[:, :1] = 0
    # A column without length takes its neighbour's label, so that it parts no segment.
    places = np.where(np.diff(starts, append=at) > 0, np.arange(labels.shape[1]), 0)
    return np.take_along_axis(labels, np.maximum.accumulate(places, axis=1), 1), starts


def _after(futures: Rollouts, at: float, end: float) -> tuple[LabelArray, Floats]:
    """Return the labels and edges from the cut to `end`. Short futures repeat their last label."""
    first = (futures.starts <= at).sum(1, keepdims=True).clip(min=1) - 1
    last = np.maximum((futures.starts < end).sum(1, keepdims=True) - 1, first)
    places = first + np.arange((last - first).max() + 2)
    edges = np.take_along_axis(futures.starts, np.minimum(places, last), 1).clip(min=at)
    labels = np.take_along_axis(futures.steps, np.minimum(places[:, :-1], last), 1)
    return labels, np.where(places > last, end, edges)


def answer_requests(
    model: GuidedModel, classes: Classes, jobs: Requests, pool: ThreadPool
) -> Iterator[Any]:
    """Answer requests that are all of one kind. Rising cuts of one video share their work."""
    if isinstance(jobs[0][1], StepsRequest):
        return pool.map(lambda job: recognise(model.steps, *job), jobs)
    if isinstance(jobs[0][1], AlertsRequest):
        return pool.map(lambda job: replay(model.steps, classes.names, *job), jobs)
    by_video = [(v, [request for _, request in own]) for v, own in groupby(jobs, lambda j: j[0])]
    if unseen := [v.name for v, own in by_video if not v.time_base.rows_before(_cut(v, own[-1]))]:
        message = "No feature row ends before the cut in %s, so futures are drawn without a look."
        log.warning(message, first_and_more(unseen))
    processes = DistributedContext(model.network_share.device.type)
    answers = processes.map(pool, lambda own: [*_answers(model, classes, *own)], by_video)
    return chain.from_iterable(answers)


def _cut(video: Video, request: FuturesRequest | ForecastRequest) -> float:
    if isinstance(request, ForecastRequest):
        return request.at
    return frame_at(request.alpha, video.frames) / (video.fps or 1)


def _answers(
    model: GuidedModel,
    classes: Classes,
    video: Video,
    requests: Sequence[FuturesRequest | ForecastRequest],
) -> Iterator[LabelArray | Forecast]:
    tracker, done = Tracker(model.steps, video.time_base), 0
    for number, request in enumerate(requests, 1):
        at = _cut(video, request)
        if (rows := min(video.time_base.rows_before(at), video.rows)) < done:
            tracker, done = Tracker(model.steps, video.time_base), 0
        for chunk in tracker.pooling.chunks(done, rows):
            tracker.push(video.read(chunk))
        done = rows
        if isinstance(request, ForecastRequest):
            past_steps = _PAST_STEPS if number < len(requests) else None
            yield forecast(model, tracker, request, video.name, classes.names, past_steps)
            continue
        fps = video.fps or 1
        horizon = max(model.recipe.data.horizon, REACH * video.frames / fps)
        whole = ForecastRequest(request.sampling, at, horizon, request.step_model)
        found = forecast(
            model, tracker, whole, video.name, classes.names, length=video.frames / fps
        )
        frames = max(1, frame_at(request.alpha + REACH, video.frames))
        yield labels_by_frame(found.labels, found.edges, fps, frames)
