"""`antcli demo`: a generated project, in which someone makes a hot drink."""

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
    """Fill a new folder with videos and their labels, as a project in the benchmarks' layout.

    Returns the commands that take it from there to scores, to be run inside the folder.
    """
    folder = Path(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise AntcliError(f"{folder} exists and is not empty; give the demo another folder.")
    (folder / "videos").mkdir(parents=True)
    random = np.random.default_rng(0)
    names = [f"drink{number:02}" for number in range(_VIDEOS)]
    for name in track(names, "Generating videos"):
        labels = _procedure(random)
        _film(folder / "videos" / f"{name}.mp4", labels, random)
        write_text(folder / "groundTruth" / f"{name}.txt", "".join(f"{x}\n" for x in labels))
    write_text(folder / "mapping.txt", "".join(f"{i} {step}\n" for i, step in enumerate(_STEPS)))
    for side, videos in (("test", names[:_HELD_OUT]), ("train", names[_HELD_OUT:])):
        listing = "".join(f"{name}.txt\n" for name in videos)
        write_text(folder / "splits" / f"{side}.split1.bundle", listing)
    commands = (
        "extract videos/ --preset timm:resnet18.a1_in1k --fps 3 --size 96",
        "train manta-fast",
        "sample --n 25",
        "evaluate",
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
