"""Videos as feature rows with times in seconds: a dataset's, or those that a user names."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from antcli.core.errors import AntcliError
from antcli.core.progress import log
from antcli.data.benchmark import features_folder
from antcli.data.features import FeatureFile, check_all
from antcli.data.snippets import (
    Parts,
    Snippets,
    common_spec,
    find_parts,
    group_streams,
    open_snippets,
    row_seconds,
)
from antcli.data.videos import FeatureSpec
from antcli.engine.runs import FoldRecord, Run
from antcli.methods.training import DataSettings
from antcli.workflows.inputs import extracted, listed_files

Durations = Mapping[str, float | None]  # as the labels state them, by video


class Opened(NamedTuple):
    videos: dict[str, Snippets]
    spec: FeatureSpec
    seconds_per_row: float  # for features without a record


def feature_folders(root: Path, data: DataSettings, split: int) -> list[Path]:
    """Several are parted by commas, and their channels are joined."""
    whole = features_folder(root, data.features, split)
    if whole.exists():
        return [whole]
    return [features_folder(root, part.strip(), split) for part in data.features.split(",")]


def _parts(folders: Sequence[Path], names: Sequence[str], labels: Path) -> dict[str, Parts]:
    found = [find_parts(folder, names, labels) for folder in folders]
    return {name: [part for each in found for part in each[name]] for name in names}


def training_videos(
    root: Path, data: DataSettings, split: int, durations: Durations, labels: Path
) -> Opened:
    """Each is read once, so that a bad file is reported before any training starts."""
    parts = _parts(feature_folders(root, data, split), list(durations), labels)
    spec, step = common_spec(parts.values()), data.seconds_per_row
    if not (spec.recipe or step):
        step = row_seconds(parts, durations, spec)
        log.info("By the stated durations, a row lasts %g s.", step)
    videos = {name: open_snippets(name, parts[name], spec, step, durations[name]) for name in parts}
    check_all(part for video in videos.values() for part in video.parts)
    return Opened(videos, spec, step)


def require_held_out(run: Run, fold: FoldRecord, labelled: Iterable[str]) -> None:
    if not fold.held_out:
        raise AntcliError(f"Run {run.name} held no videos out, so it can only be given others.")
    if gone := sorted(set(fold.held_out).difference(labelled)):
        raise AntcliError(
            f"{run.labels} has lost {gone[0]} since run {run.name} was trained; "
            "restore it, or train again."
        )


def held_out_videos(run: Run, fold: FoldRecord, durations: Durations) -> dict[str, Snippets]:
    require_held_out(run, fold, durations)
    return dataset_videos(run, fold, {name: durations[name] for name in fold.held_out})


def dataset_videos(run: Run, fold: FoldRecord, durations: Durations) -> dict[str, Snippets]:
    data = run.record.recipe.data
    parts = _parts(feature_folders(run.data, data, fold.split), list(durations), run.labels)
    return {
        name: open_snippets(name, parts[name], fold.features, data.seconds_per_row, stated)
        for name, stated in durations.items()
    }


def given_videos(
    run: Run, paths: Sequence[Path], project: Path, device: str
) -> dict[str, Snippets]:
    """A video's streams are paired by name, and go in the order of the run's feature folders."""
    data, fold = run.record.recipe.data, run.record.folds[0]
    folders = feature_folders(run.data, data, fold.split)
    pairs = {path: [path / "rgb", path / "flow"] for path in paths if (path / "flow").is_dir()}
    files = listed_files([part for path in paths for part in pairs.get(path, [path])])
    if folders[1:]:
        parts = _parts(folders, list(dict.fromkeys(file.stem for file in files)), run.labels)
        known = {part.path.resolve() for own in parts.values() for part in own}
        if foreign := [file for file in files if file.resolve() not in known]:
            raise AntcliError(
                f"Run {run.name} joins the features of several folders, and {foreign[0]} is in "
                f"none; put its features into each, such as {folders[0]}, and name one of those."
            )
    else:
        ready = extracted(files, run, project, device)
        parts = {
            name: [FeatureFile.open(ready[file]) for file in own]
            for name, own in group_streams(files).items()
        }
    return {
        n: open_snippets(n, own, fold.features, data.seconds_per_row) for n, own in parts.items()
    }


def by_fold(run: Run, videos: Mapping[str, Snippets]) -> dict[int, dict[str, Snippets]]:
    """Each video goes to a model that was not trained on it, if the run has one."""
    folds: dict[int, dict[str, Snippets]] = {}
    for name, video in videos.items():
        folds.setdefault(run.fold_for(name).split, {})[name] = video
    return folds
