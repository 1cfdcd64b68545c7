"""The videos to draw futures of: a run's held-out ones, or those that a user names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.core.progress import log
from antcli.core.timebase import TimeBase
from antcli.data.benchmark import Benchmark, features_folder, read_labels
from antcli.data.features import FeatureFile
from antcli.data.label_rows import LabelRows
from antcli.data.videos import Video
from antcli.engine.runs import Run
from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.workflows.anticipation.datasets import open_dataset
from antcli.workflows.inputs import label_files
from antcli.workflows.timed_videos import require_held_out


@dataclass(frozen=True)
class Wanted:
    """The videos that one fold's model is to observe up to α."""

    split: int
    alpha: float
    videos: Sequence[Video]


def run_benchmark(run: Run) -> Benchmark:
    if not run.data.is_dir():
        raise AntcliError(
            f"{run.data}, the data of run {run.name}, is missing; restore it, or correct "
            f'"data" in {run.folder / "run.json"}.'
        )
    recipe = run.recipe(AnticipationRecipe)
    labels = run.labels if run.record.labels else None
    benchmark = open_dataset(run.data, labels, recipe.data, run.record.seed)
    classes = benchmark.classes
    if (classes.with_finished() if recipe.in_seconds else classes) != run.record.classes:
        raise AntcliError(
            f"The classes of {run.data} have changed since run {run.name} was trained; "
            "restore them, or train again."
        )
    return benchmark


def held_out_wanted(run: Run, benchmark: Benchmark, alphas: Sequence[float]) -> list[Wanted]:
    data = run.recipe(AnticipationRecipe).data
    wanted = []
    for fold in run.record.folds:
        require_held_out(run, fold, benchmark.videos)
        if data.observe == "features":
            opened, _ = benchmark.feature_videos(
                data.features, fold.split, fold.held_out, fold.features
            )
            videos = list(opened.values())
        else:
            videos = [benchmark.labelled_video(name) for name in fold.held_out]
        videos = [_timed(run, video) for video in videos]
        for alpha in alphas:
            if data.observe == "recognised":
                videos = [benchmark.recognised_video(name, alpha) for name in fold.held_out]
            wanted.append(Wanted(fold.split, alpha, videos))
    return wanted


def _timed(run: Run, video: Video) -> Video:
    recipe = run.recipe(AnticipationRecipe)
    return video.timed(recipe.data.seconds_per_row) if recipe.in_seconds else video


def given_labels(run: Run, paths: Sequence[Path]) -> dict[int, list[Video]]:
    """By fold, like `given_features`."""
    if run.recipe(AnticipationRecipe).data.observe == "recognised":
        raise AntcliError(
            f"Run {run.name} observes the recognised labels of its held-out videos; name no files."
        )
    classes, by_fold = run.record.classes, defaultdict(list)
    channels = run.record.folds[0].features.channels
    for name, path in label_files(paths).items():
        rows = LabelRows(path, read_labels(path, classes), channels)
        fold = run.fold_for(name)
        if name in fold.seen:
            log.warning("The model was trained on %s.", name)
        by_fold[fold.split].append(_timed(run, Video(name, rows.rows, rows, TimeBase())))
    return by_fold


def given_features(run: Run, files: Mapping[str, Path]) -> dict[int, list[Video]]:
    """By fold: each video goes to a model that was not trained on it, if the run has one."""
    by_fold: dict[int, list[Video]] = {}
    seen = []
    setting, folds = run.recipe(AnticipationRecipe).data.features, run.record.folds
    folders = {fold.split: features_folder(run.data, setting, fold.split) for fold in folds}
    # Features that were fitted per fold suit that fold's model alone.
    per_fold = len(set(folders.values())) > 1 and not folds[0].features.recipe
    benchmark = (
        Benchmark(run.data)
        if not run.record.labels and (run.data / "groundTruth").is_dir()
        else None
    )
    for name, file in files.items():
        homes = [f for f in folds if folders[f.split].resolve() == file.parent.resolve()]
        if per_fold and not homes:
            raise AntcliError(
                f"Each fold of run {run.name} has features of its own, and {file} is in none of "
                f"their folders; put it with its kind, such as {folders[folds[0].split]}."
            )
        fold = run.fold_for(name, homes if per_fold else None)
        if name in fold.seen:
            seen.append(name)
        # The data's own videos take their labels' length, so that their futures can be scored.
        labelled = homes and name in (*fold.train, *fold.held_out)
        frames = len(benchmark.labels(name)) if benchmark and labelled else None
        video = fold.features.video(name, FeatureFile.open(file), frames)
        by_fold.setdefault(fold.split, []).append(_timed(run, video))
    if seen:
        log.warning("The model was trained on %d of these videos, such as %s.", len(seen), seen[0])
    return by_fold
