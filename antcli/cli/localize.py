"""`antcli localize`."""

from pathlib import Path
from typing import Annotated

import typer

import antcli
from antcli.cli.options import DeviceOption, Format, FormatOption, RunOption, VideosArgument
from antcli.core.errors import first_and_more

_TERMINAL_ROWS = 40


def localize(
    videos: VideosArgument = None,
    run: RunOption = None,
    top: Annotated[int | None, typer.Option(help="Keep each video's K best.", metavar="K")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Also write ActivityNet .json, .csv or .vtt subtitles.")
    ] = None,
    form: FormatOption = Format.TABLE,
    device: DeviceOption = "auto",
) -> None:
    """Find where each action happens in videos."""
    from antcli.cli.output import Table, shortened, show
    from antcli.data.detection.results import COLUMNS

    result = antcli.localize(videos or (), run=run, top=top, out=out, device=device)
    cells = [
        [video, found.label, f"{found.start:.1f}", f"{found.end:.1f}", f"{found.score:.3f}"]
        for video, detections in result.detections.items()
        for found in sorted(detections, key=lambda found: found.start)
    ]
    cells, notes = shortened(form, cells, _TERMINAL_ROWS)
    if empty := [video for video, detections in result.detections.items() if not detections]:
        notes.insert(0, f"No action was found in {first_and_more(empty)}.")
    table = Table(["Video", "Label", "Start (s)", "End (s)", "Score"], [cells], text_columns=2)
    show(form, result.rows, [table], notes, COLUMNS)
