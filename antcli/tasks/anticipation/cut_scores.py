"""Scoring forecasts at many cuts of the held-out videos, in seconds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from statistics import median

import numpy as np

from antcli.core.clock import clock_text
from antcli.core.errors import AntcliError
from antcli.core.limits import MAX_CUTS, MAX_FORECAST_FUTURES, require_at_most
from antcli.data.annotations import BACKGROUND
from antcli.data.classes import Classes
from antcli.data.predictions import Forecast
from antcli.engine.context import RunContext
from antcli.engine.predictor import Job
from antcli.engine.settings import Options
from antcli.metrics.answers import answer_scores, answer_statistics
from antcli.metrics.bootstrap import Bootstrap, Sums
from antcli.output.scores import Evaluation, score_row
from antcli.tasks.anticipation.baselines import BLIND, REPEAT_LAST, STEP_MODEL, Timelines, held
from antcli.tasks.anticipation.fold_scores import Drawn, Tally, intervals_over
from antcli.tasks.anticipation.forecasting import checked_horizon
from antcli.tasks.anticipation.requests import ForecastRequest, SamplingOptions, recipe_of
from antcli.tasks.anticipation.scoring import described_run, evaluation, run_groups

_TICKS = 1000  # into which a horizon is divided, and which take the place of frames
_USUAL_CUTS, _USUAL_TOTAL, _FEWEST_CUTS = 10, 1000, 3
_ROUND_TIMES = (0.1, 0.2, 0.5, *(s * 60**k for k in range(4) for s in (1, 2, 3, 5, 10, 15, 20, 30)))


def with_usual_times(context: RunContext) -> Options:
    """Fill in a horizon of about a quarter of a video, and about ten cuts in a video."""
    options, limit = context.options, checked_horizon(context)
    if options.alpha or options.beta:
        raise AntcliError(
            "--every and --horizon score in seconds, and --alpha and --beta in fractions of each "
            "video; give one kind or the other."
        )
    lengths = [job.video.require_rate().duration for job in context.held_out()]
    usual = median(lengths)
    every = min(max(usual / _USUAL_CUTS, sum(lengths) / _USUAL_TOTAL), usual / _FEWEST_CUTS)
    horizon = options.horizon or min(_rounded(usual / 4), limit)
    return replace(options, every=options.every or _rounded(every), horizon=horizon)


def _rounded(seconds: float) -> float:
    return float(min(_ROUND_TIMES, key=lambda time: max(time / seconds, seconds / time)))


def cut_jobs(context: RunContext, videos: Sequence[Job], sampling: SamplingOptions) -> list[Job]:
    """Return a job for each multiple of `--every` before the end of each video."""
    horizon, every, jobs = checked_horizon(context), context.options.every or 0, list[Job]()
    for job in videos:
        video = job.video.require_rate()
        count = int(np.ceil(min(video.duration, video.frames / video.fps) / every - 1e-9)) - 1
        require_at_most(count, MAX_CUTS, "forecasts", video.name, "raise --every")
        total, advice = sampling.n * (len(jobs) + count), "lower --n, or raise --every"
        require_at_most(total, MAX_FORECAST_FUTURES, "futures", "This command", advice)
        cuts = (round(number * every, 6) for number in range(1, count + 1))
        jobs += [job._replace(request=ForecastRequest(sampling, at, horizon)) for at in cuts]
    if not jobs:
        raise AntcliError(f"--every {clock_text(every)} is past every video's end; lower it.")
    return jobs


class _CutTally:
    """One model's scores over the cuts of one fold."""

    def __init__(self, classes: Classes, bootstrap: Bootstrap) -> None:
        self._futures = Tally(len(classes), 0, [1], classes.position(BACKGROUND), bootstrap)
        self._total, self._sums = np.zeros(7), Sums(bootstrap)

    def add(self, video: str, forecast: Forecast, truth: Forecast) -> None:
        futures, (true,) = forecast.sampled(_TICKS), truth.sampled(_TICKS)
        self._futures.add(video, futures, true, _TICKS / truth.horizon)
        answers = forecast.under_way(), forecast.following()
        own = answer_statistics(*answers, truth.under_way()[0], truth.following()[0])
        self._total += (own := np.append(own, forecast.unfamiliar))
        self._sums.add(video, own)

    def rows(self, model: str, baseline: bool, classes: Sequence[str], **keys: object) -> Drawn:
        cell = score_row(model, "", 0, baseline, **keys)
        sums = np.vstack([self._total, self._sums.resampled()])
        scores = answer_scores(sums[:, :-1])
        if not baseline:
            with np.errstate(invalid="ignore"):
                scores["unfamiliar_share"] = 100 * sums[:, -1] / sums[:, 0]
        return self._futures.rows([cell], classes) + [
            (cell | {"metric": metric, "value": float(values[0])}, values[1:])
            for metric, values in scores.items()
            if not np.isnan(values[0])
        ]


def score_cuts(context: RunContext, jobs: Sequence[Job], sampling: SamplingOptions) -> Evaluation:
    """Draw the jobs' forecasts, and score each at once beside the baselines."""
    dataset, classes, groups = context.dataset, context.run.record.classes, run_groups(context)
    intervals, rows = intervals_over({job.video.name for job in jobs}, dataset), []
    named, horizon = classes.names if context.options.per_class else (), jobs[0].request.horizon
    for split, of_fold in groupby(jobs, lambda job: job.split):
        own = list(of_fold)
        tallies = _tallies(context, own, groups[split].training, intervals.bootstrap)
        drawn = [
            pair
            for (model, baseline), tally in tallies.items()
            for pair in tally.rows(model, baseline, named, split=split, horizon=horizon)
        ]
        intervals.add_fold(sorted({job.video.name for job in own}), drawn)
        rows += [row for row, _ in drawn]
    notes = [
        described_run(context, sampling),
        f"{len(jobs)} cuts, one every {context.options.every:g} s, each scored over the next "
        f"{horizon:g} s. blind is not told a video's length.",
    ]
    return evaluation(rows, notes, intervals, context, sampling.steps)


def _tallies(
    context: RunContext, jobs: Sequence[Job], training: Sequence[str], bootstrap: Bootstrap
) -> dict[tuple[str, bool], _CutTally]:
    run, dataset, fold = context.run, context.dataset, context.run.fold(jobs[0].split)
    classes, tallies = run.record.classes, dict[tuple[str, bool], _CutTally]()
    videos = dataset.videos(training, fold.split, fold.features).values()
    blind = Timelines([(v, dataset.frame_labels(v.name)) for v in videos], classes.names)
    recipe, passes = recipe_of(run), {(context.name, False): jobs}
    is_alone = recipe.is_step_model_alone(run.model_path(fold.split))
    if recipe.has_step_model and not is_alone:
        alone = [job._replace(request=job.request._replace(step_model=True)) for job in jobs]
        passes[STEP_MODEL, True] = alone
    for key, asked in passes.items():
        answers = zip(asked, context.predictor.predict(asked, "Forecasting"), strict=True)
        for video, own in groupby(answers, lambda answer: answer[0].video):
            true = Timelines([(video, dataset.frame_labels(video.name))], classes.names)
            for _, forecast in own:
                rivals, cut = {key: forecast}, (video.name, forecast.at, forecast.horizon)
                if asked is jobs:
                    rivals[REPEAT_LAST, True] = held(forecast)
                    if training:
                        rivals[BLIND, True] = blind.forecast(*cut, len(forecast.labels))
                    if is_alone:
                        rivals[STEP_MODEL, True] = forecast
                truth = true.forecast(*cut, 1)
                for rival, futures in rivals.items():
                    if rival not in tallies:
                        tallies[rival] = _CutTally(classes, bootstrap)
                    tallies[rival].add(video.name, futures, truth)
    return tallies
