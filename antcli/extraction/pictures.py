"""From a decoded frame to the upright RGB square that a network sees."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

Picture = NDArray[np.uint8]


@dataclass(frozen=True)
class Framing:
    """Scale the short side to `short_side`, then keep the central `size` × `size` pixels."""

    short_side: int
    size: int
    interpolation: Literal["BILINEAR", "BICUBIC"] = "BILINEAR"


class Framer:
    """Frames one video. Scaling and conversion to RGB are one pass over the pixels."""

    def __init__(self, framing: Framing, pixel_aspect: Fraction) -> None:
        self._framing, self._pixel_aspect = framing, pixel_aspect
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Picture:
        """(size, size, 3)."""
        framing = self._framing
        shown_width = frame.width * self._pixel_aspect
        scale = framing.short_side / min(shown_width, Fraction(frame.height))
        scaled = self._reformatter.reformat(
            frame,
            round(shown_width * scale),
            round(frame.height * scale),
            "rgb24",
            interpolation=framing.interpolation,
        )
        upright = np.rot90(scaled.to_ndarray(), round(frame.rotation / 90))
        top, left = (side // 2 - framing.size // 2 for side in upright.shape[:2])
        return np.array(upright[top : top + framing.size, left : left + framing.size], np.uint8)
