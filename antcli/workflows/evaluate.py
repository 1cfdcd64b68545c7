"""`antcli evaluate`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Literal, TypedDict

import numpy as np

from antcli.core.errors import AntcliError, did_you_mean
from antcli.core.progress import log, track
from antcli.data.benchmark import Benchmark
from antcli.data.futures import FuturesFile
from antcli.engine.runs import Run, open_run
from antcli.methods.anticipation.baselines import Blind, repeat_last
from antcli.metrics.anticipation import BETAS, REACH, AnticipationScorer, frame_at
from antcli.workflows.arguments import Shares, as_shares
from antcli.workflows.stored_futures import Draw, held_out_videos, run_benchmark, stored_futures

RunName = str | Path | Run


class Score(TypedDict):
    model: str
    baseline: bool
    split: int | Literal["mean"]
    alpha: float
    beta: float
    metric: str
    value: float


@dataclass(frozen=True)
class Evaluation:
    rows: list[Score]  # flat, ready for `pandas.DataFrame`
    notes: list[str]  # what was scored, in a sentence for each model


@dataclass(frozen=True)
class _Group:
    """Videos whose frames are pooled: a fold, or (as "mean") a set that is no fold."""

    split: int | Literal["mean"]
    videos: Sequence[str]
    training: Sequence[str]  # what `blind` draws on


def evaluate(
    run: RunName | Iterable[RunName] = (),
    *,
    predictions: str | Path | None = None,
    truth: str | Path | None = None,
    alpha: Shares = (),
    beta: Shares = (),
    n: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    project: str | Path = ".",
) -> Evaluation:
    """Score runs on their held-out videos, or a futures file against `truth`, beside baselines.

    A run's futures are those that `sample` last drew, unless `alpha`, `n`, `steps` or `seed` say
    otherwise. Missing ones are drawn first.
    """
    alphas, betas = as_shares("--alpha", alpha), as_shares("--beta", beta)
    _cells(alphas, betas)
    names = [run] if isinstance(run, str | PathLike | Run) else list(run)
    if predictions is not None:
        if names or (n, steps, seed) != (None, None, None):
            raise AntcliError(
                "--predictions scores a file as it is; leave out --run, --n, --steps and --seed."
            )
        benchmark = Benchmark(Path(project if truth is None else truth))
        return _evaluate_file(Path(predictions), benchmark, alphas, betas)
    if truth is not None:
        raise AntcliError("--truth goes with --predictions; a run is scored on its own data.")
    if betas and betas[-1] > REACH:
        raise AntcliError(f"--beta {betas[-1]:g} is past the futures' reach; use {REACH} or less.")
    opened = [open_run(Path(project), name) for name in names or [None]]  # type: ignore[list-item]
    runs = list({each.folder.resolve(): each for each in opened}.values())
    result = Evaluation([], [])
    namesakes = Counter(each.name for each in runs)
    for each in runs:
        draw = Draw.latest(each).varied(n, steps, seed, alphas)
        label = each.name if namesakes[each.name] == 1 else str(each.folder)
        _evaluate_run(each, label, draw, betas, device, len(runs) > 1, result)
    return result


def _cells(alphas: Sequence[float], betas: Sequence[float]) -> dict[float, Sequence[float]]:
    """The βs for each α. Of the default βs, those that fit into the video."""
    cells: dict[float, Sequence[float]] = {}
    for alpha in alphas:
        fitting = [beta for beta in betas or BETAS if alpha + beta <= 1 + 1e-9]
        if len(fitting) < max(1, len(betas)):
            raise AntcliError(
                f"α {alpha:g} and β {max(betas or BETAS[:1]):g} add up to more than the whole "
                "video; give a lower --alpha or --beta."
            )
        cells[alpha] = fitting
    return cells


def _evaluate_run(
    run: Run,
    label: str,
    draw: Draw,
    betas: Sequence[float],
    device: str,
    compared: bool,
    result: Evaluation,
) -> None:
    cells = _cells(draw.alphas, betas)
    benchmark = run_benchmark(run)
    groups = {f.split: _Group(f.split, f.held_out, f.train) for f in run.record.folds}
    rows = []
    for file in stored_futures(run, held_out_videos(run, benchmark), draw, device):
        with FuturesFile(file.path, benchmark.classes) as futures:
            group = groups[file.split]
            rows += _score(futures, label, benchmark, group, file.alpha, cells[file.alpha])
    for row in rows:
        if compared and row["baseline"]:  # each run has baselines of its own
            row["model"] += f" ({label})"
    result.rows.extend(_with_means(rows))
    kind = "validation" if run.record.recipe.data.validation else "test"
    result.notes.append(
        f"{label}: {draw.n} futures, {draw.steps} steps, seed {draw.seed}; "
        f"{_describe(list(groups.values()), benchmark, f'{kind} videos')}."
    )


def _evaluate_file(
    path: Path, benchmark: Benchmark, alphas: Sequence[float], betas: Sequence[float]
) -> Evaluation:
    with FuturesFile(path, benchmark.classes) as futures:
        if futures.alpha is not None:
            if other := [alpha for alpha in alphas if abs(alpha - futures.alpha) > 1e-6]:
                raise AntcliError(
                    f"{path} was drawn at α {futures.alpha:g}, so it cannot be scored at "
                    f"--alpha {other[0]:g}; leave that option out."
                )
            alphas = as_shares(f"{path}: __alpha__", round(futures.alpha, 6))
        if not alphas:  # at a guessed α, observed frames could be scored as predictions
            raise AntcliError(
                f"{path} does not record how much of each video was observed; give its --alpha."
            )
        if unknown := sorted(set(futures.videos) - set(benchmark.videos)):
            advice = did_you_mean(unknown[0], benchmark.videos, "check --truth")
            raise AntcliError(
                f"{path} holds '{unknown[0]}', which has no labels in "
                f"{benchmark.root / 'groundTruth'}; {advice}"
            )
        groups = _groups(futures.videos, benchmark)
        rows = [
            row
            for alpha, own_betas in _cells(alphas, betas).items()
            for group in groups
            for row in _score(futures, path.stem, benchmark, group, alpha, own_betas)
        ]
        samples = len(futures[futures.videos[0]])
    notes = [
        f"{path.stem}: {samples} futures; {_describe(groups, benchmark, 'videos')}.",
        "repeat-last repeats the file's own label of the last observed frame.",
    ]
    if not groups[0].training:
        notes.append("blind is left out: the file holds every video, so none is left to draw on.")
    return Evaluation(_with_means(rows), notes)


def _groups(videos: Sequence[str], benchmark: Benchmark) -> list[_Group]:
    """Fold by fold if the videos are exactly some folds' test videos, and pooled otherwise."""
    held = set(videos)
    folds = {split: benchmark.fold(split) for split in benchmark.splits}
    whole = [_Group(k, fold.test, fold.train) for k, fold in folds.items() if held >= {*fold.test}]
    if held == {video for group in whole for video in group.videos}:
        return whole
    inside = [fold.train for fold in folds.values() if held <= {*fold.test}]
    others = [video for video in benchmark.videos if video not in held]
    return [_Group("mean", videos, inside[0] if inside else others)]


def _describe(groups: Sequence[_Group], benchmark: Benchmark, kind: str) -> str:
    text = f"{sum(len(group.videos) for group in groups)} {kind}"
    if groups[0].split == "mean":
        return f"{text}, pooled"
    splits = ", ".join(str(group.split) for group in groups)
    if len(groups) < len(benchmark.splits):
        return f"{text} of split {splits} only (the data has {len(benchmark.splits)} splits)"
    return f"{text}, mean over splits {splits}" if groups[1:] else f"{text} of split {splits}"


def _score(
    file: FuturesFile,
    model: str,
    benchmark: Benchmark,
    group: _Group,
    alpha: float,
    betas: Sequence[float],
) -> list[Score]:
    scorers: dict[tuple[str, bool], AnticipationScorer] = defaultdict(
        lambda: AnticipationScorer(len(benchmark.classes), alpha, betas)
    )
    blind = Blind([benchmark.labels(video) for video in group.training])
    counts, shortened = set(), 0
    for video in track(group.videos, "Scoring"):
        futures, truth = file[video], benchmark.labels(video)
        (count, reach), frames = futures.shape, len(truth)
        counts.add(count)
        if len(counts) > 1:
            raise AntcliError(
                f"{file.path} has {count} futures for {video} but another number for others; "
                "store equally many for each video, as samples × frames."
            )
        # Published code often ends a frame early; much more would hide the hardest frames.
        missing = frame_at(alpha + max(betas), frames) - reach
        if missing > max(1, frames // 100) or reach > max(frames + 32, 1.1 * frames):
            raise AntcliError(
                f"{file.path} has {reach} frames for {video}, whose labels have {frames} and "
                f"need {reach + missing} at α {alpha:g}, β {max(betas):g}; store futures from "
                "frame 0 (not from the cut) to α + β, at the labels' rate."
            )
        shortened += missing > 0
        scorers[model, False].add(futures, truth)
        scorers["repeat-last", True].add(repeat_last(futures, frame_at(alpha, frames)), truth)
        if group.training:
            scorers["blind", True].add(blind.futures(video, frames, count), truth)
    if shortened:
        log.warning(
            "At α %g, the futures of %d videos end just short of the window.", alpha, shortened
        )

    rows: list[Score] = []
    for (name, baseline), scorer in scorers.items():
        for metric, values in scorer.scores().items():
            for beta, value in zip(betas, values.tolist(), strict=True):
                if np.isnan(value):
                    raise AntcliError(f"--beta {beta:g} covers no frame of any video; raise it.")
                rows.append(
                    Score(
                        model=name,
                        baseline=baseline,
                        split=group.split,
                        alpha=alpha,
                        beta=beta,
                        metric=metric,
                        value=value,
                    )
                )
    return rows


def _with_means(rows: list[Score]) -> list[Score]:
    cells = defaultdict(list)
    for row in rows:
        if row["split"] != "mean":
            cells[row["model"], row["baseline"], row["alpha"], row["beta"], row["metric"]].append(
                row
            )
    return rows + [
        folds[0] | {"split": "mean", "value": fmean(row["value"] for row in folds)}
        for folds in cells.values()
    ]
