"""`antcli train`."""

from pathlib import Path
from typing import Annotated

import typer

import antcli
from antcli.cli.options import DeviceOption


def train(
    recipe: Annotated[
        str | None,
        typer.Argument(help="A name from `antcli recipes`, or a TOML file. By default manta-fast."),
    ] = None,
    data: Annotated[
        Path, typer.Option(help="Holds features/, groundTruth/, splits/ and mapping.txt.")
    ] = Path(),
    labels: Annotated[
        Path | None, typer.Option(help="For FAC-Net: the labels, if not in --data.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="K|all", help="The fold. By default the first.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The run's name. By default the recipe's.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the weights, batches and noise.")] = 0,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a recipe key; repeatable."),
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Train a model, into a new folder under runs/."""
    overrides = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise antcli.AntcliError(f"--set {assignment} has no value; write KEY=VALUE.")
        overrides[key.strip()] = value.strip().strip("\"'")
    run = antcli.train(
        recipe,
        data=data,
        labels=labels,
        split=split,
        name=name,
        seed=seed,
        overrides=overrides,
        device=device,
    )
    print(run.folder)
