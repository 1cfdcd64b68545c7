"""Scoring one file of futures beside the baselines, as flat rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from antcli.core.errors import AntcliError
from antcli.core.progress import log, track
from antcli.data.benchmark import Benchmark
from antcli.data.futures import FuturesFile
from antcli.data.labels.timelines import BACKGROUND
from antcli.methods.anticipation.baselines import Blind, repeat_last
from antcli.metrics.anticipation import AnticipationScorer, frame_at
from antcli.metrics.starts import StartScorer
from antcli.workflows.scores import Score


@dataclass(frozen=True)
class Group:
    """Videos whose frames are pooled: a fold, or (as "mean") a set that is no fold."""

    split: int | Literal["mean"]
    videos: Sequence[str]
    training: Sequence[str]  # what `blind` draws on


@dataclass(frozen=True)
class Scoring:
    model: str
    benchmark: Benchmark
    per_class: bool

    def rows(
        self,
        file: FuturesFile,
        group: Group,
        alpha: float,
        betas: Sequence[float],
        observed: Mapping[str, NDArray[np.int16]],
        rates: Mapping[str, float],
    ) -> list[Score]:
        """`observed` holds the labels that the model was shown of each video, if it saw labels.

        With each video's frames a second as `rates`, start times are scored too.
        """
        classes = self.benchmark.classes
        scorers: dict[tuple[str, bool], tuple[AnticipationScorer, StartScorer]] = defaultdict(
            lambda: (
                AnticipationScorer(len(classes), alpha, betas),
                StartScorer(alpha, betas, classes.position(BACKGROUND)),
            )
        )
        blind = Blind([self.benchmark.labels(video) for video in group.training])
        for video, futures, truth in self._checked(file, group.videos, alpha, max(betas)):
            seen = observed[video][None] if observed else futures
            held = repeat_last(seen, frame_at(alpha, len(truth)), futures.shape[1])
            rivals = {(self.model, False): futures, ("repeat-last", True): held}
            if group.training:
                rivals["blind", True] = blind.futures(video, len(truth), len(futures))
            for key, own in rivals.items():
                scorers[key][0].add(own, truth)
                if rates:
                    scorers[key][1].add(own, truth, rates[video])

        rows = []
        for (name, baseline), (scorer, starts) in scorers.items():
            scores = scorer.scores() | starts.scores()
            recalls = scorer.recalls() if self.per_class else {}
            for index, beta in enumerate(betas):
                if np.isnan(scores["brier"][index]):
                    raise AntcliError(f"--beta {beta:g} covers no frame of any video; raise it.")
                cell = Score(
                    model=name,
                    baseline=baseline,
                    published=False,
                    split=group.split,
                    alpha=alpha,
                    beta=beta,
                    metric="",
                    value=0,
                )
                rows += [
                    cell | {"metric": m, "value": float(scores[m][index])}
                    for m in scores
                    if not np.isnan(scores[m][index])
                ]
                rows += [
                    cell | {"metric": f"{kind}_recall", "value": float(value), "label": label}
                    for kind in recalls
                    for label, value in zip(
                        self.benchmark.classes.names, recalls[kind][index], strict=True
                    )
                    if not np.isnan(value)
                ]
        return rows

    def _checked(
        self, file: FuturesFile, videos: Sequence[str], alpha: float, beta: float
    ) -> Iterator[tuple[str, NDArray[np.int16], NDArray[np.int16]]]:
        """Each video with its futures and its true labels."""
        counts, shortened = set(), 0
        for video in track(videos, "Scoring"):
            futures, truth = file[video], self.benchmark.labels(video)
            (count, reach), frames = futures.shape, len(truth)
            counts.add(count)
            if len(counts) > 1:
                raise AntcliError(
                    f"{file.path} has {count} futures for {video} but another number for others; "
                    "store equally many for each video, as samples × frames."
                )
            # Published code often ends a frame early; much more would hide the hardest frames.
            missing = frame_at(alpha + beta, frames) - reach
            if missing > max(1, frames // 100) or reach > max(frames + 32, 1.1 * frames):
                raise AntcliError(
                    f"{file.path} has {reach} frames for {video}, whose labels have {frames} and "
                    f"need {reach + missing} at α {alpha:g}, β {beta:g}; store futures from "
                    "frame 0 (not from the cut) to α + β, at the labels' rate."
                )
            shortened += missing > 0
            yield video, futures, truth
        if shortened:
            log.warning(
                "At α %g, the futures of %d videos end just short of the window.", alpha, shortened
            )


def with_means(rows: list[Score]) -> list[Score]:
    """With the mean over folds of each score."""
    return rows + [
        folds[0] | {"split": "mean", "value": fmean(row["value"] for row in folds)}
        for folds in _by_cell(row for row in rows if row["split"] != "mean")
    ]


def _by_cell(rows: Iterable[Score]) -> Iterable[list[Score]]:
    cells = defaultdict(list)
    for row in rows:
        cell = row["alpha"], row["beta"], row["metric"], row.get("label")
        cells[row["model"], row["baseline"], cell].append(row)
    return cells.values()
