"""The plan for training FAC-Net."""

from pathlib import Path
from typing import TYPE_CHECKING

from antcli.core.errors import AntcliError
from antcli.core.progress import log, track
from antcli.data.benchmark import features_folder
from antcli.data.classes import Classes
from antcli.data.detection.annotations import Annotations, subset_name
from antcli.data.detection.formats import read_annotations
from antcli.data.detection.snippets import common_spec, find_parts, open_snippets, row_seconds
from antcli.engine.runs import FoldRecord
from antcli.methods.facnet.config import DataSettings, FacnetRecipe
from antcli.methods.training import Task
from antcli.workflows.arguments import choose_splits
from antcli.workflows.plan import Plan, set_aside

if TYPE_CHECKING:
    import torch

_TWO_STREAM_I3D = 2048  # channels


def plan(recipe: FacnetRecipe, root: Path, labels: Path | None, split: int | str | None) -> Plan:
    annotations = read_annotations(labels or root)
    choose_splits(split, [1], annotations.source)
    training, held_out = _sides(annotations, recipe.data)
    known = annotations.videos
    folder = features_folder(root, recipe.data.features, 1)
    parts = find_parts(folder, [*training, *held_out], annotations.source)
    spec, step = common_spec(parts.values()), recipe.data.seconds_per_row
    if not (spec.recipe or step):
        step = row_seconds(parts, {name: known[name].duration for name in parts}, spec)
        log.info("By the stated durations, a row lasts %g s.", step)
        recipe = recipe.model_copy(
            update={"data": recipe.data.model_copy(update={"seconds_per_row": step})}
        )
    is_paired = spec.channels == _TWO_STREAM_I3D or all(files[1:] for files in parts.values())
    has_two_streams = len(spec.recipe.streams) == 2 if spec.recipe else is_paired
    if recipe.model.streams == 2 and not has_two_streams:
        raise AntcliError(
            f"The features in {folder} are not RGB and flow; give `--set model.streams=1`."
        )
    videos = {n: open_snippets(n, parts[n], spec, step, known[n].duration) for n in parts}
    for video in track(list(videos.values()), "Checking features"):
        video.read()
    names = sorted({tag for name in training for tag in known[name].tags})
    if not names:
        raise AntcliError(f"No training video of {annotations.source} has a tag; label some.")
    if everywhere := [n for n in names if all(n in known[video].tags for video in training)]:
        log.warning(
            "Every video is tagged '%s', so it cannot be told from background.", everywhere[0]
        )
    positions = {name: position for position, name in enumerate(names)}

    def task(fold: FoldRecord, device: "torch.device") -> Task:
        from antcli.methods.facnet.network import Facnet
        from antcli.methods.facnet.task import FacnetTask

        tagged = [(videos[n], [positions[tag] for tag in known[n].tags]) for n in fold.train]
        return FacnetTask(Facnet(recipe, spec.channels, len(names)).to(device), tagged)

    fold = FoldRecord(split=1, train=tuple(training), held_out=tuple(held_out), features=spec)
    classes = Classes(ids=tuple(range(len(names))), names=tuple(names))
    return Plan(recipe, root, classes, [fold], task, annotations.source)


def _sides(annotations: Annotations, data: DataSettings) -> tuple[list[str], list[str]]:
    """(training, held out). Labels with one subset hold nothing out."""
    trained = subset_name(data.train_subset or annotations.default_training())
    training = annotations.subset(trained, "data.train_subset")
    if data.validation:
        return set_aside(training, data.validation, split=1)
    if subset_name(data.test_subset) == trained != "":
        raise AntcliError(f"data.test_subset '{trained}' is trained on; choose another.")
    tested = data.test_subset or annotations.first_of(
        s for s in ("test", "validation") if s != trained
    )
    return training, annotations.subset(tested, "data.test_subset") if tested else []
