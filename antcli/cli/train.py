"""`antcli train`."""

from pathlib import Path
from typing import Annotated

import typer

import antcli
from antcli.cli.options import DataOption, DeviceOption, LabelsOption, SetOption, overrides_from


def train(
    recipe: Annotated[
        str | None,
        typer.Argument(help="A name from `antcli recipes`, or a TOML file. By default manta."),
    ] = None,
    data: DataOption = Path(),
    labels: LabelsOption = None,
    split: Annotated[
        str | None, typer.Option(metavar="K|all", help="The fold. By default the first.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The run's name. By default the recipe's.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the folds, weights, batches and noise.")] = 0,
    assignments: SetOption = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on with this command's run, if there is one.")
    ] = False,
    init: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="Start from this run's weights, and by default its recipe."
        ),
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Train a model, into a new folder under runs/."""
    run = antcli.train(
        recipe,
        data=data,
        labels=labels,
        split=split,
        name=name,
        seed=seed,
        overrides=overrides_from(assignments),
        resume=resume,
        init=init,
        device=device,
    )
    print(run.folder)
