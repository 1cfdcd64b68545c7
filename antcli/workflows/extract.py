"""`antcli extract`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.core.progress import log, progress
from antcli.extraction import presets
from antcli.extraction.folder import FeatureFolder, Job, find_videos
from antcli.extraction.presets import Request
from antcli.workflows.arguments import Paths, as_paths


@dataclass
class Extraction:
    """What became of each video."""

    written: dict[Path, Path] = field(default_factory=dict)  # video -> feature file
    skipped: dict[Path, Path] = field(default_factory=dict)  # the same, for those already done
    failed: dict[Path, str] = field(default_factory=dict)  # video -> reason


def extract(
    videos: Paths,
    *,
    out: str | Path = "features",
    preset: str | None = None,
    weights: str | Path | None = None,
    fps: float | None = None,
    window: int | None = None,
    stride: int | None = None,
    size: int | None = None,
    force: bool = False,
    device: str = "auto",
) -> Extraction:
    """Write `<video>.npy` and `<video>.json` into `out` for each video, or each under a folder.

    Without `preset`, a folder that holds features gets more of the same kind, and an empty one
    gets I3D's. A video that cannot be read is reported in the result; the others carry on.
    """
    found = find_videos(as_paths(videos))
    folder = FeatureFolder(Path(out))
    kept = folder.recipes[0] if folder.recipes else None
    request = Request.of(kept) if kept and not preset else presets.preset(preset or "i3d")
    request = request.varied(fps=fps, window=window, stride=stride, size=size)
    if weights and request.backbone != "i3d":
        raise AntcliError(f"--weights is for I3D, not {request.backbone}; leave it out.")
    if kept and not force and request.backbone == kept.backbone:
        request = replace(request, weights=kept.weights)
    if not force:
        _require_folder_recipe(folder, request)

    result, jobs = Extraction(), []
    for job in folder.jobs(found):
        if not force and folder.is_done(job):
            result.skipped[job.video] = job.target
        else:
            jobs.append(job)
    if jobs or weights:
        _extract(jobs, folder, request, Path(weights) if weights else None, force, device, result)
    return result


def _require_folder_recipe(folder: FeatureFolder, request: Request) -> None:
    if folder.foreign:
        raise AntcliError(
            f"{folder.foreign[0]} has no valid record, so new features may not match it; "
            "use another --out, or --force."
        )
    for recipe in folder.recipes:
        wanted = request.completed(request.size or recipe.size, request.weights or recipe.weights)
        if differences := recipe.differences(wanted):
            raise AntcliError(
                f"{folder.path} holds features that were made differently ({differences}); "
                "use another --out, or --force to replace them."
            )


def _extract(
    jobs: Sequence[Job],
    folder: FeatureFolder,
    request: Request,
    weights: Path | None,
    force: bool,
    device_name: str,
    result: Extraction,
) -> None:
    # Imported late, so that a mistake, or nothing to do, costs no start-up.
    from antcli.extraction.backbones import load_backbone
    from antcli.extraction.decoding import UnreadableVideoError, VideoReader
    from antcli.extraction.extractor import extract_video
    from antcli.nn.workers import choose_device, workers

    def fail(job: Job, error: UnreadableVideoError) -> None:
        log.warning("%s", error)
        result.failed[job.video] = str(error)

    device = choose_device(device_name)
    backbone = load_backbone(request, weights, device)
    if request.weights not in (None, backbone.weights) and not weights and not force:
        raise AntcliError(
            f"{folder.path} was made with weights that are not on this machine; "
            "pass that file as --weights, or use another --out."
        )
    recipe = request.completed(backbone.framing.size, backbone.weights)
    if not force:
        _require_folder_recipe(folder, Request.of(recipe))

    seconds = {}
    for job in jobs:
        try:
            with VideoReader(job.video) as reader:
                seconds[job] = reader.stated_seconds
        except UnreadableVideoError as error:
            fail(job, error)
    with workers(device) as pool, progress("Extracting", sum(seconds.values())) as advance:
        for job in seconds:
            if job.target.stem != job.video.stem:
                log.info("%s shares its name, so it becomes %s.", job.video, job.target)
            try:
                extract_video(job, folder, recipe, backbone, pool, advance)
            except UnreadableVideoError as error:
                fail(job, error)
            else:
                result.written[job.video] = job.target
