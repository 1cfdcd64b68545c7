"""THUMOS14's annotations: a file `<Class>_<val or test>.txt` of video, start and end."""

import math
import re
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.core.files import is_hidden, read_text
from antcli.core.segments import Segment
from antcli.data.detection.annotations import AnnotatedVideo
from antcli.data.folds import subset_name

_FILE = re.compile(r"(?!split_)(.+)_(val|test)\.txt", re.IGNORECASE)


def annotation_files(folder: Path) -> list[Path]:
    """In `folder`, or else in the nearest folders below it that have any."""
    for pattern in ("*", "*/*", "*/*/*"):
        files = sorted(
            p for p in folder.glob(pattern) if _FILE.fullmatch(p.name) and not is_hidden(p)
        )
        if files:
            return files
    return []


def read_thumos(files: list[Path]) -> dict[str, AnnotatedVideo]:
    """A video with only Ambiguous spans is left out, as in the papers."""
    videos: dict[str, AnnotatedVideo] = {}
    for path in files:
        label, _, subset = path.stem.rpartition("_")
        if label != "Ambiguous":
            for name, segment in _rows(path, label):
                videos.setdefault(name, AnnotatedVideo(subset_name(subset))).add(segment)
    add_ambiguous(videos, files)
    return videos


def add_ambiguous(videos: dict[str, AnnotatedVideo], files: list[Path]) -> None:
    for path in (path for path in files if path.stem.rpartition("_")[0] == "Ambiguous"):
        for name, segment in _rows(path, "Ambiguous"):
            if name in videos:
                videos[name].ambiguous.append(segment)


def _rows(path: Path, label: str) -> list[tuple[str, Segment]]:
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            name, start, end = line.strip().rsplit(None, 2)
            segment = Segment(label, float(start), float(end))
        except ValueError:
            segment = Segment(label, math.nan, math.nan)
        if not math.isfinite(segment.start + segment.end):
            raise AntcliError(
                f"{path} line {number} reads '{line[:60]}'; write a video, then its start and end "
                "in seconds, parted by spaces."
            )
        rows.append((name, segment))
    return rows
