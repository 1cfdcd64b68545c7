"""Turn a frame's stored pixels into the upright square that a network sees."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
lazy import torch
lazy from torch.nn import functional as F

from antcli.data.records import CropMode, Resize

type Picture = NDArray[np.uint8]


class Orientation(NamedTuple):
    """The steps that a player applies to the stored pixels, in this order."""

    transpose: bool
    flip_rows: bool
    flip_columns: bool

    def upright(self, picture: Picture) -> Picture:
        turned = picture.swapaxes(0, 1) if self.transpose else picture
        flipped = turned[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]
        return np.ascontiguousarray(flipped)


UPRIGHT = Orientation(False, False, False)


class Stored(NamedTuple):
    rgb: Picture  # (height, width, 3)
    pixel_aspect: Fraction
    orientation: Orientation


class Footage(Protocol):
    """A source of frames, such as a `VideoReader`, which can turn them into pixels."""

    path: Path
    fps: Fraction

    def pixels(self, frame: Any) -> Stored: ...
    def grey(self, frame: Any, width: int, height: int) -> Picture: ...


@dataclass(frozen=True)
class Framing:
    """Scale the short side to `short_side`, then keep the central `size` × `size` pixels.

    The crop mode "squash" scales both sides to that length. "border" scales the long side to it,
    and pads the other with the colour `border`.
    """

    short_side: int
    size: int
    resize: Resize
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    crop_mode: CropMode = "center"
    border: tuple[int, ...] = (0, 0, 0)

    def scale(self, stored: Stored) -> Picture:
        """Scale `stored` to an upright (height, width, 3). With antialiasing, it matches Pillow."""
        transpose = stored.orientation.transpose
        sides = (Fraction(stored.rgb.shape[0]), stored.rgb.shape[1] * stored.pixel_aspect)
        if self.resize == "whole":
            shape = [self.size, self.size]
        elif self.crop_mode == "squash":
            shape = [self.short_side, self.short_side]
        elif self.crop_mode == "border":
            shape = [max(1, round(side * self.short_side / max(sides))) for side in sides]
        elif self.resize == "340x256":
            shape = [self.short_side, round(self.short_side * 340 / 256)][:: -1 if transpose else 1]
        else:
            whole = int if self.resize == "torchvision" else round
            shape = [whole(side * self.short_side / min(sides)) for side in sides]
        # NumPy makes the views, as torch would let go of the GIL for each and have to wait for it.
        image = torch.from_numpy(stored.rgb.reshape(1, *stored.rgb.shape).transpose(0, 3, 1, 2))
        smooth = self.resize != "opencv"
        scaled = F.interpolate(image, shape, mode=self.interpolation, antialias=smooth)
        return stored.orientation.upright(scaled.numpy()[0].transpose(1, 2, 0))

    def crop[Value: np.generic](self, scaled: NDArray[Value]) -> NDArray[Value]:
        """Crop `scaled` (height, width, channels) to its centre (size, size, channels)."""
        if self.crop_mode == "border":
            height, width = scaled.shape[:2]
            shape = max(height, self.size), max(width, self.size), len(self.border)
            padded = np.full(shape, self.border, scaled.dtype)
            top, left = (shape[0] - height) // 2, (shape[1] - width) // 2
            padded[top : top + height, left : left + width] = scaled
            scaled = padded
        if self.resize == "torchvision":
            top, left = (round((side - self.size) / 2) for side in scaled.shape[:2])
        else:
            top, left = (side // 2 - self.size // 2 for side in scaled.shape[:2])
        return scaled[top : top + self.size, left : left + self.size]
