"""`antcli train`."""

import os
import platform
import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import numpy as np

from antcli.core.errors import AntcliError
from antcli.core.progress import log, track
from antcli.core.version import __version__
from antcli.data.benchmark import Benchmark
from antcli.data.layouts import open_benchmark
from antcli.data.videos import FeatureSpec, Video
from antcli.engine.recipes import DEFAULT_RECIPE, Recipe, load_recipe
from antcli.engine.runs import FoldRecord, Run, RunRecord, check_name, claim_folder
from antcli.workflows.arguments import MAX_SEED, choose_splits, require_range


def train(
    recipe: str | Path | None = None,
    *,
    data: str | Path | None = None,
    split: int | str | None = None,
    name: str | None = None,
    seed: int = 0,
    overrides: Mapping[str, object] | None = None,
    device: str = "auto",
    project: str | Path = ".",
) -> Run:
    """Train a model for each chosen fold of `data` (by default the project), into a new run.

    `split` is a fold, "all", or None for the first. `overrides` maps recipe keys, such as
    "train.epochs", to values. All folds' files are checked before any training starts.
    """
    project, recipe = Path(project), recipe or DEFAULT_RECIPE
    settings = load_recipe(recipe, overrides)
    require_range("--seed", seed, 0, MAX_SEED)
    if name is not None:
        check_name(project, name)
    benchmark = open_benchmark(project if data is None else Path(data))
    splits = choose_splits(split, benchmark.splits, benchmark.root / "splits")
    folds = [_prepare_fold(benchmark, number, settings) for number in splits]
    files = {
        video.features.path: video.features for _, videos in folds for video in videos.values()
    }
    for file in track(list(files.values()), "Checking features"):
        file.read()

    # Imported late, so that a mistake in the data is reported at once.
    import torch

    from antcli.engine.models import save_model
    from antcli.engine.trainer import Trainer
    from antcli.methods.anticipation.model import AnticipationModel
    from antcli.methods.anticipation.task import AnticipationTask
    from antcli.nn.workers import choose_device

    target = choose_device(device)
    folder = claim_folder(project, name or re.sub(r"^\W+", "", Path(recipe).stem) or "run")
    versions = {package: version(package) for package in ("torch", "numpy", "numba")}
    record = RunRecord(
        recipe=settings,
        data=_portable_path(benchmark.root, folder, project),
        seed=seed,
        classes=benchmark.classes,
        folds=tuple(fold for fold, _ in folds),
        versions={"antcli": __version__, "python": platform.python_version(), **versions},
    )
    run = Run(folder, record)
    run.save()
    for fold, videos in folds:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = AnticipationModel(settings, fold.features.channels, len(benchmark.classes))
        log.info(
            "Split %d: training %s parameters on %d videos, with %d held out, on %s.",
            fold.split,
            f"{sum(parameter.numel() for parameter in model.parameters()):,}",
            *(len(fold.train), len(fold.held_out), target),
        )
        labelled = [(videos[video], benchmark.labels(video)) for video in fold.train]
        # No name holds the task, so one fold's features are freed before the next are read.
        Trainer(AnticipationTask(model.to(target), labelled), settings.train, seed).fit(
            run.log_path(fold.split), f"Training split {fold.split}"
        )
        save_model(run.model_path(fold.split), model, benchmark.classes, fold.features)
    return run.finish()


def _prepare_fold(
    benchmark: Benchmark, split: int, recipe: Recipe
) -> tuple[FoldRecord, dict[str, Video]]:
    fold, data = benchmark.fold(split), recipe.data
    training, held_out = fold.train, fold.test
    if data.observe == "features":
        training, held_out = (
            benchmark.with_features(data.features, split, side) for side in (training, held_out)
        )
    if data.validation:
        training, held_out = _set_aside(training, data.validation, split)
    names = [*training, *held_out]
    if data.observe == "features":
        videos, spec = benchmark.feature_videos(data.features, split, names)
    else:
        videos = {name: benchmark.labelled_video(name) for name in names}
        spec = FeatureSpec.plain(len(benchmark.classes))
    if data.observe == "recognised" and not (benchmark.root / "recognised").is_dir():
        raise AntcliError(
            f"data.observe=recognised needs {benchmark.root / 'recognised'}, with a folder of "
            "labels for each α, such as obs0.2."
        )
    record = FoldRecord(split=split, train=tuple(training), held_out=tuple(held_out), features=spec)
    return record, videos


def _set_aside(videos: list[str], share: float, split: int) -> tuple[list[str], list[str]]:
    """(training, validation), the same for every seed and setting, so that scores compare.

    The validation videos are neighbours by name, which keeps a person's recordings, and the views
    of one recording, on one side.
    """
    count = max(1, round(share * len(videos)))
    if count >= len(videos):
        raise AntcliError(f"data.validation={share:g} leaves no video to train on; lower it.")
    rotated = np.roll(sorted(videos), np.random.default_rng(split).integers(len(videos))).tolist()
    return sorted(rotated[count:]), sorted(rotated[:count])


def _portable_path(data: Path, run_folder: Path, project: Path) -> str:
    data = data.resolve()
    if data.is_relative_to(project.resolve()):
        return Path(os.path.relpath(data, run_folder.resolve())).as_posix()
    return str(data)
