"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    LATEX = "latex"


FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")
]
VideosArgument = Annotated[
    list[Path] | None,
    typer.Argument(help="Videos, feature files or folders. By default the held-out videos."),
]
RunOption = Annotated[str | None, typer.Option(help="A run's name. By default the newest.")]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
AlphaOption = Annotated[
    list[float] | None,
    typer.Option(help="Observed share of each video; repeatable. By default 0.2 and 0.3."),
]
