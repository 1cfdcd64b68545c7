"""Detections as files: ActivityNet JSON, CSV, or WebVTT to watch over the video."""

import html
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.core.files import write_text
from antcli.core.flat_rows import write_csv
from antcli.core.segments import Detection
from antcli.data.detection.activitynet import results_json

COLUMNS = ("video", *Detection._fields)
_OPENINGS = {".json": '{"version": "antcli', ".csv": ",".join(COLUMNS), ".vtt": "WEBVTT antcli"}


def flat_rows(detections: Mapping[str, Sequence[Detection]]) -> list[dict[str, object]]:
    return [{"video": v} | found._asdict() for v in detections for found in detections[v]]


def require_writable(path: Path) -> None:
    """Labels, feature records and subtitles have the same suffixes, and must not be replaced."""
    opening = _OPENINGS.get(path.suffix.lower())
    if not opening or path.is_dir():
        raise AntcliError(f"--out {path} must name a .json, .csv or .vtt file.")
    if path.exists() and not path.read_bytes().startswith(opening.encode()):
        raise AntcliError(
            f"{path} exists, and holds no detections of antcli's; name another --out."
        )


def write_detections(path: Path, detections: Mapping[str, Sequence[Detection]]) -> list[Path]:
    """WebVTT takes a file for each video; with several, the video's name joins the file's."""
    require_writable(path)
    if path.suffix.lower() == ".json":
        texts = {path: results_json(detections) + "\n"}
    elif path.suffix.lower() == ".csv":
        write_csv(stream := io.StringIO(), flat_rows(detections), COLUMNS)
        texts = {path: stream.getvalue()}
    else:
        texts = {
            _named_after(path, video) if len(detections) > 1 else path: _webvtt(found)
            for video, found in detections.items()
        }
    for target in texts:
        require_writable(target)
    for target, text in texts.items():
        write_text(target, text)
    return list(texts)


def _named_after(path: Path, video: str) -> Path:
    return path.with_stem(f"{path.stem}-{video}".replace("/", "_").replace("\\", "_"))


def _webvtt(detections: Sequence[Detection]) -> str:
    cues = (
        f"{_clock(found.start)} --> {_clock(found.end)}\n"
        f"{html.escape(' '.join(found.label.split()), quote=False)} ({found.score:.2f})"
        for found in sorted(detections, key=lambda found: found.start)
    )
    return "\n\n".join([_OPENINGS[".vtt"], *cues]) + "\n"


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
