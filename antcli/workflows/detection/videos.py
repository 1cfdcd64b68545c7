"""Running a FAC-Net run on its held-out videos, or on others."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.core.progress import counted, progress
from antcli.core.segments import Detection
from antcli.data.benchmark import features_folder
from antcli.data.detection.annotations import Annotations
from antcli.data.detection.snippets import Snippets, find_parts, group_streams, open_snippets
from antcli.data.features import FeatureFile
from antcli.engine.runs import Run
from antcli.methods.facnet.config import FacnetRecipe
from antcli.workflows.inputs import extracted, listed_files


def held_out_videos(run: Run, annotations: Annotations) -> dict[str, Snippets]:
    data, fold = run.recipe(FacnetRecipe).data, run.record.folds[0]
    if not fold.held_out:
        raise AntcliError(
            f"Run {run.name} held no videos out; name some, as in `antcli localize videos/`."
        )
    if gone := [name for name in fold.held_out if name not in annotations.videos]:
        raise AntcliError(
            f"{annotations.source} has lost {gone[0]} since run {run.name} was trained; "
            "restore it, or train again."
        )
    folder = features_folder(run.data, data.features, 1)
    return {
        name: open_snippets(
            name, parts, fold.features, data.seconds_per_row, annotations.videos[name].duration
        )
        for name, parts in find_parts(folder, fold.held_out, annotations.source).items()
    }


def given_videos(
    run: Run, paths: Sequence[Path], project: Path, device: str
) -> dict[str, Snippets]:
    step, spec = run.recipe(FacnetRecipe).data.seconds_per_row, run.record.folds[0].features
    pairs = {path: [path / "rgb", path / "flow"] for path in paths if (path / "flow").is_dir()}
    files = group_streams(
        listed_files([part for path in paths for part in pairs.get(path, [path])])
    )
    ready = extracted([file for parts in files.values() for file in parts], run, project, device)
    return {
        name: open_snippets(name, [FeatureFile.open(ready[file]) for file in parts], spec, step)
        for name, parts in files.items()
    }


def detect_all(run: Run, videos: Mapping[str, Snippets], device: str) -> dict[str, list[Detection]]:
    # Imported late, so that a mistake is reported at once.
    from antcli.engine.models import load_model
    from antcli.methods.facnet.detector import detect
    from antcli.methods.facnet.network import Facnet
    from antcli.nn.workers import choose_device, workers

    model = load_model(run.model_path(1), choose_device(device), Facnet)
    with workers(model.device) as pool, progress("Localizing", len(videos)) as advance:
        found = pool.map(partial(detect, model, run.record.classes.names), videos.values())
        return dict(zip(videos, counted(found, advance), strict=True))
