"""`antcli localize`."""

from pathlib import Path
from typing import Annotated

import typer

import antcli
from antcli.cli.options import DeviceOption, Format, FormatOption, RunOption, VideosArgument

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
    from antcli.cli.output import Table, show
    from antcli.data.detection.results import COLUMNS

    result = antcli.localize(videos or (), run=run, top=top, out=out, device=device)
    cells = [
        [video, found.label, f"{found.start:.1f}", f"{found.end:.1f}", f"{found.score:.3f}"]
        for video, detections in result.detections.items()
        for found in sorted(detections, key=lambda found: found.start)
    ]
    notes = []
    if empty := [video for video, detections in result.detections.items() if not detections]:
        more = f" and {len(empty) - 1} more" if empty[1:] else ""
        notes.append(f"No action was found in {empty[0]}{more}.")
    if form is Format.TABLE and len(cells) > 2 * _TERMINAL_ROWS:
        notes.append(f"The first {_TERMINAL_ROWS} of {len(cells)} rows; --format csv has all.")
        cells = cells[:_TERMINAL_ROWS]
    table = Table(["Video", "Label", "Start (s)", "End (s)", "Score"], [cells], text_columns=2)
    show(form, result.rows, [table], notes, COLUMNS)
