"""`antcli sample`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from antcli.core.colours import class_colours
from antcli.core.errors import AntcliError
from antcli.core.progress import log
from antcli.core.ranks import is_first_process
from antcli.core.timebase import TimeBase
from antcli.data.benchmark import Benchmark, features_folder, read_labels
from antcli.data.exports import require_writable
from antcli.data.features import FeatureFile
from antcli.data.label_rows import LabelRows
from antcli.data.videos import Video
from antcli.drawing.timelines import require_picture, save_timelines
from antcli.engine.runs import Run, open_run
from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.workflows.anticipation.forecasts import FORECAST_FILES, Forecasts, Timing, forecast_all
from antcli.workflows.anticipation.samples import Samples, futures_path
from antcli.workflows.anticipation.stored_futures import (
    Draw,
    Wanted,
    held_out_videos,
    run_benchmark,
    stored_futures,
)
from antcli.workflows.arguments import Paths, Shares, as_paths, as_shares
from antcli.workflows.inputs import features_until, label_files, named_files


def sample(
    videos: Paths = (),
    *,
    run: str | Path | Run | None = None,
    n: int = 25,
    alpha: Shares = (),
    at: float | str | None = None,
    horizon: float | str | None = None,
    every: float | str | None = None,
    steps: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    plot: str | Path | None = None,
    device: str = "auto",
    project: str | Path = ".",
) -> Samples | Forecasts:
    """Draw `n` futures of each video: `Forecasts` from a time, or `Samples` from a share α.

    `videos` are videos, feature files or folders of either, or for a run that observes labels,
    files of labels. A run in seconds cuts them `at` a time (by default their end), or `every` so
    often until then, and looks a `horizon` ahead; each is seconds, or text such as "3:00".
    With `alpha`, without videos, or for another run, futures go from α (by default 0.2 and 0.3)
    to α + 0.5, by default of the run's held-out videos.
    """
    alphas, paths, project = as_shares("--alpha", alpha), as_paths(videos), Path(project)
    run = open_run(project, run, AnticipationRecipe)
    recipe, draw = run.recipe(AnticipationRecipe), Draw.default(run).varied(n, steps, seed, alphas)
    times = {"at": at, "horizon": horizon, "every": every}
    given = [option for option, value in times.items() if value is not None]
    if given and (alphas or not paths):
        raise AntcliError(
            f"--{given[0]} needs a video and no --alpha, as in `antcli sample a.mp4 --at 3:00`."
        )
    if plot is not None:
        require_picture(Path(plot))
    result: Samples | Forecasts
    if given or (recipe.in_seconds and recipe.data.observe == "features" and paths and not alphas):
        timing = Timing.of(run, **times)
        if out is not None:
            require_writable(Path(out), FORECAST_FILES)
        files = named_files(paths)
        with features_until(files, timing.at, run, project, device) as features:
            forecasts = forecast_all(run, _given_videos(run, features), timing, draw, device)
        result = Forecasts(run, forecasts, files)
    else:
        if out is not None:
            futures_path(out)
        result = Samples(
            run, stored_futures(run, _wanted(run, paths, draw, project, device), draw, device)
        )
        if not paths:
            draw.remember(run)
    if out is not None and is_first_process():
        result.save(out)
    if plot is not None and is_first_process():
        save_timelines(Path(plot), result.timelines(), class_colours(run.record.classes.names))
    return result


def _wanted(
    run: Run, paths: Sequence[Path], draw: Draw, project: Path, device: str
) -> list[Wanted]:
    if not paths:
        return held_out_videos(run, run_benchmark(run), draw.alphas)
    if run.recipe(AnticipationRecipe).data.observe == "features":
        with features_until(named_files(paths), None, run, project, device) as features:
            by_fold = _given_videos(run, features)
    else:
        by_fold = _given_labels(run, paths)
    return [Wanted(split, alpha, by_fold[split]) for split in by_fold for alpha in draw.alphas]


def _timed(run: Run, video: Video) -> Video:
    recipe = run.recipe(AnticipationRecipe)
    return video.timed(recipe.data.seconds_per_row) if recipe.in_seconds else video


def _given_labels(run: Run, paths: Sequence[Path]) -> dict[int, list[Video]]:
    """By fold, like `_given_videos`."""
    if run.recipe(AnticipationRecipe).data.observe == "recognised":
        raise AntcliError(
            f"Run {run.name} observes the recognised labels of its held-out videos; name no files."
        )
    classes, by_fold = run.record.classes, defaultdict(list)
    channels = run.record.folds[0].features.channels
    for name, path in label_files(paths).items():
        rows = LabelRows(path, read_labels(path, classes), channels)
        fold = min(run.record.folds, key=lambda fold: name in fold.train)
        if name in fold.train:
            log.warning("The model was trained on %s.", name)
        by_fold[fold.split].append(_timed(run, Video(name, rows.rows, rows, TimeBase())))
    return by_fold


def _given_videos(run: Run, files: Mapping[str, Path]) -> dict[int, list[Video]]:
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
        fold = min(homes if per_fold else folds, key=lambda fold: name in fold.train)
        if name in fold.train:
            seen.append(name)
        # The data's own videos take their labels' length, so that their futures can be scored.
        labelled = homes and name in (*fold.train, *fold.held_out)
        frames = len(benchmark.labels(name)) if benchmark and labelled else None
        video = fold.features.video(name, FeatureFile.open(file), frames)
        by_fold.setdefault(fold.split, []).append(_timed(run, video))
    if seen:
        log.warning("The model was trained on %d of these videos, such as %s.", len(seen), seen[0])
    return by_fold
