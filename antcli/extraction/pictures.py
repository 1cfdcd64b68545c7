"""From a decoded frame to the upright RGB square that a network sees."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import av
import numpy as np
import torch
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from torch.nn import functional as F

Picture = NDArray[np.uint8]


@dataclass(frozen=True)
class Framing:
    """Scale the short side to `short_side`, then keep the central `size` × `size` pixels."""

    short_side: int
    size: int
    interpolation: Literal["BILINEAR", "BICUBIC"] = "BILINEAR"


class Framer:
    """Frames one video. The scaling is Pillow's, computed by torch."""

    def __init__(self, framing: Framing, pixel_aspect: Fraction) -> None:
        self._framing, self._pixel_aspect = framing, pixel_aspect
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Picture:
        """(size, size, 3)."""
        framing = self._framing
        shown_width = frame.width * self._pixel_aspect
        scale = framing.short_side / min(shown_width, Fraction(frame.height))
        rgb = torch.from_numpy(self._reformatter.reformat(frame, format="rgb24").to_ndarray())
        scaled = F.interpolate(
            rgb[None].permute(0, 3, 1, 2),
            (round(frame.height * scale), round(shown_width * scale)),
            mode=framing.interpolation.lower(),
            antialias=True,
        )
        upright = np.rot90(scaled[0].permute(1, 2, 0).numpy(), round(frame.rotation / 90))
        top, left = (side // 2 - framing.size // 2 for side in upright.shape[:2])
        return np.array(upright[top : top + framing.size, left : left + framing.size], np.uint8)
