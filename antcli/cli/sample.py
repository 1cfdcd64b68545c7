"""`antcli sample`."""

from pathlib import Path
from typing import Annotated

import typer

import antcli
from antcli.cli.options import (
    AlphaOption,
    DeviceOption,
    Format,
    FormatOption,
    RunOption,
    VideosArgument,
)

_TERMINAL_ROWS = 12


def sample(
    videos: VideosArgument = None,
    run: RunOption = None,
    n: Annotated[int, typer.Option("--n", help="Futures for each video.")] = 25,
    alpha: AlphaOption = None,
    steps: Annotated[int | None, typer.Option(help="DDIM steps. By default the recipe's.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds the noise.")] = 0,
    out: Annotated[Path | None, typer.Option(help="Also write the futures to this .npz.")] = None,
    form: FormatOption = Format.TABLE,
    device: DeviceOption = "auto",
) -> None:
    """Draw possible futures of videos."""
    from antcli.cli.output import Table, shortened, show

    samples = antcli.sample(
        videos or (),
        run=run,
        n=n,
        alpha=alpha or (),
        steps=steps,
        seed=seed,
        out=out,
        device=device,
    )
    rows = samples.summary()
    cells = [
        [
            str(row["video"]),
            str(row["alpha"]),
            str(row["action_at_cut"]),
            str(row["next_action"] or "(no change)"),
            f"{row['probability']:.2f}" if row["next_action"] else "",
        ]
        for row in rows
    ]
    cells, notes = shortened(form, cells, _TERMINAL_ROWS)
    notes.append(f"{n} futures for each video and α are in {samples.run.folder / 'futures'}.")
    header = ["Video", "α", "Action at the cut", "Likeliest next", "Probability"]
    show(form, rows, [Table(header, [cells], text_columns=4)], notes)
