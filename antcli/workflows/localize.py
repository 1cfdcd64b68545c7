"""`antcli localize`."""

from dataclasses import dataclass
from pathlib import Path

from antcli.core.errors import first_and_more
from antcli.core.progress import log
from antcli.core.segments import Detection
from antcli.data.detection.formats import read_annotations
from antcli.data.detection.results import flat_rows, require_writable, write_detections
from antcli.engine.runs import Run, open_run
from antcli.methods.facnet.config import FacnetRecipe
from antcli.workflows.arguments import Paths, as_paths, require_range
from antcli.workflows.detection.videos import detect_all, given_videos, held_out_videos


@dataclass(frozen=True)
class Localization:
    detections: dict[str, list[Detection]]  # by video, best first

    @property
    def rows(self) -> list[dict[str, object]]:
        """Flat: video, label, start, end and score."""
        return flat_rows(self.detections)

    def save(self, out: str | Path) -> list[Path]:
        """As ActivityNet JSON, CSV or WebVTT, by the suffix."""
        paths = write_detections(Path(out), self.detections)
        log.info("Wrote %s.", first_and_more(paths))
        return paths


def localize(
    videos: Paths = (),
    *,
    run: str | Path | Run | None = None,
    top: int | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    project: str | Path = ".",
) -> Localization:
    """Find where each action happens, and keep each video's `top` detections, or all.

    `videos` are videos, feature files or folders of either; without any, the run's held-out videos.
    """
    if top is not None:
        require_range("--top", top, 1, 1_000_000)
    if out is not None:
        require_writable(Path(out))
    run = open_run(Path(project), run, FacnetRecipe)
    if paths := as_paths(videos):
        opened = given_videos(run, paths, Path(project), device)
    else:
        opened = held_out_videos(run, read_annotations(run.labels))
    found = detect_all(run, opened, device)
    result = Localization({video: detections[:top] for video, detections in found.items()})
    if out is not None:
        result.save(out)
    return result
