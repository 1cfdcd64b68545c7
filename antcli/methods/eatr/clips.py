"""A video as EaTR sees it: pooled rows of unit length, in windows that the model can take."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from antcli.data.features import BLOCK_ROWS
from antcli.data.grounding.sentences import CLIP_CHANNELS, unit_rows
from antcli.data.snippets import Snippets

_STRETCH = 1.5  # a video of up to this many windows is taken whole


@dataclass(frozen=True)
class Clips:
    video: Snippets
    pool: int  # feature rows in a clip

    def __len__(self) -> int:
        return -(-self.video.rows // self.pool)

    @property
    def edges(self) -> NDArray[np.float64]:
        """In seconds (clips + 1,), from 0 to the video's end."""
        inner = self.video.time_base.edges(self.pool * np.arange(1.0, len(self)))
        return np.concatenate([[0], inner.clip(0, self.video.duration), [self.video.duration]])

    def read(self, first: int = 0, count: int | None = None) -> NDArray[np.float32]:
        """(clips, channels)."""
        end = min(self.video.rows, (first + (count or len(self))) * self.pool)
        step = self.pool * max(1, BLOCK_ROWS // self.pool)
        blocks = (slice(at, min(end, at + step)) for at in range(first * self.pool, end, step))
        return np.vstack(
            [np.hstack([self._pooled(p.read(rows)) for p in self.video.parts]) for rows in blocks]
        )

    def _pooled(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.pool > 1:
            rows = np.add.reduceat(rows, np.arange(0, len(rows), self.pool))
        return unit_rows(rows)


def holds_clip_images(video: Snippets) -> bool:
    """In its last channels. Downloaded features of CLIP's width are taken for CLIP's."""
    last = video.parts[-1]
    return last.record.backbone == "clip" if last.record else last.channels == CLIP_CHANNELS


def window_length(clips: int, window: int) -> int:
    return clips if clips <= _STRETCH * window else window


def window_starts(clips: int, length: int) -> NDArray[np.int64]:
    """Windows overlap by half or more, so a moment of half their length lies whole in one."""
    count = 1 + -(-(clips - length) // max(1, length // 2))
    return np.linspace(0, clips - length, count).round().astype(np.int64)
