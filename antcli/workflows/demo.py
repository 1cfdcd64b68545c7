"""`antcli demo`: a generated project, in which someone makes a hot drink."""

from itertools import groupby
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from antcli.core.errors import AntcliError
from antcli.core.files import write_text
from antcli.core.progress import track

_FPS, _SIDE = 6, 96
_VIDEOS, _HELD_OUT = 80, 20

# Each step's typical seconds.
_STEPS = {
    "take_cup": 1.5,
    "add_tea_bag": 3.0,
    "grind_coffee": 3.0,
    "heat_milk": 3.0,
    "pour_water": 2.5,
    "steep": 4.0,
    "press_coffee": 3.0,
    "add_cocoa": 2.5,
    "add_milk": 2.0,
    "add_sugar": 2.0,
    "stir": 2.5,
    "serve": 2.0,
}
# The drink is visible early and decides what follows; milk or sugar is a matter of chance.
_DRINKS = (
    ("add_tea_bag", "pour_water", "steep"),
    ("grind_coffee", "pour_water", "press_coffee"),
    ("heat_milk", "add_cocoa", "stir"),
)
_EXTRAS = ("add_milk", "add_sugar")


def demo(folder: str | Path = "antcli-demo") -> list[list[str]]:
    """Fill a new folder with videos and their `labels.csv`.

    Returns the commands that take it from there to a forecast, to be run inside the folder.
    """
    folder = Path(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise AntcliError(f"{folder} exists and is not empty; give the demo another folder.")
    (folder / "videos").mkdir(parents=True)
    random = np.random.default_rng(0)
    lines = ["video,start,end,label,split"]
    for number in track(range(_VIDEOS), "Generating videos"):
        name, labels, end = f"drink{number:02}.mp4", _procedure(random), 0.0
        _film(folder / "videos" / name, labels, random)
        for label, frames in groupby(labels):
            start, end = end, end + len(list(frames)) / _FPS
            split = "test" if number < _HELD_OUT else "train"
            lines.append(f"{name},{start:.2f},{end:.2f},{label},{split}")
    write_text(folder / "labels.csv", "\n".join(lines) + "\n")
    commands = (
        "extract videos/ --preset timm:resnet18.a1_in1k --fps 3 --size 96",
        "train --set train.updates=1000",
        "sample --n 25",
        "evaluate",
        "sample videos/drink00.mp4 --at 3s",
    )
    return [command.split() for command in commands]


def _procedure(random: np.random.Generator) -> list[str]:
    """The step in each frame."""
    drink = _DRINKS[random.integers(len(_DRINKS))]
    steps = ["take_cup", *drink, _EXTRAS[random.integers(len(_EXTRAS))], "serve"]
    pace = random.uniform(0.8, 1.25)
    frames = [round(_STEPS[step] * _FPS * pace * random.uniform(0.75, 1.3)) for step in steps]
    return [step for step, count in zip(steps, frames, strict=True) for _ in range(count)]


def _film(path: Path, labels: list[str], random: np.random.Generator) -> None:
    table, phase = random.uniform(40, 110, 3), random.uniform(0, 2 * np.pi)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", _FPS, options={"preset": "ultrafast"})
        stream.cctx.width = stream.cctx.height = _SIDE
        for index, label in enumerate(labels):
            picture = _draw(list(_STEPS).index(label), phase + index / 2, table)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())


def _draw(step: int, angle: float, table: NDArray[np.float64]) -> NDArray[np.uint8]:
    """An object that circles over a table; its shape and colour tell the step. (side, side, 3)."""
    axis = np.linspace(-1, 1, _SIDE)
    x, y = np.abs(axis - 0.2 * np.cos(angle)), np.abs(axis - 0.2 * np.sin(angle))[:, None]
    distance = (np.hypot(x, y), np.maximum(x, y), 0.7 * (x + y))[step % 3]
    hue = 2 * np.pi * (step * 5 % len(_STEPS)) / len(_STEPS)
    colour = 150 + 105 * np.cos(hue + np.array([0, 2.1, 4.2]))
    inside = (distance < 0.5) & (distance > 0.25 * (step % 2))
    return np.where(inside[..., None], colour, table).astype(np.uint8)
