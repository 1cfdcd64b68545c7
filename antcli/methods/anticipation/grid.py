"""The rows on which the model sees a video that is cut at α."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from antcli.core.array_types import Floats, Floats32, Integers, LabelArray
from antcli.data.video import Video
from antcli.methods.anticipation.config import AnticipationDataSettings
from antcli.metrics.anticipation import REACH, frame_at

# With `data.rows`, each row reads at least this many frames, and fewer than twice as many.
_FRAMES_PER_ROW = 3


@dataclass(frozen=True)
class TimeGrid:
    edges: Integers  # (rows + 1,): row i stands for the frames edges[i] to edges[i + 1]
    label_frames: Integers  # (rows,): the frame whose label each row is trained on
    cut: int  # the first frame that is not observed
    observed: int  # the number of rows that start before the cut

    @classmethod
    def at(cls, alpha: float, frames: int, data: AnticipationDataSettings) -> TimeGrid:
        cut, end = frame_at(alpha, frames), max(1, frame_at(alpha + REACH, frames))
        if not data.rows:
            starts = np.arange(0, end, data.stride)
            return cls(np.append(starts, end), starts, cut, -(-cut // data.stride))
        # The cut falls on an edge, so no row mixes past and future.
        rows = min(data.rows, end)
        observed = min(cut, max(1, round(rows * cut / end)))
        future = min(end - cut, max(1, rows - observed))
        before = np.arange(observed) * cut // max(observed, 1)
        after = cut + np.arange(future + 1) * (end - cut) // max(future, 1)
        edges = np.concatenate([before, after])
        return cls(edges, (edges[:-1] + edges[1:]) // 2, cut, observed)

    @property
    def rows(self) -> int:
        return len(self.label_frames)

    def warped(self, segments: Integers, factors: Floats) -> TimeGrid:
        """Return the grid as if the `segments` (given as edges) lasted `factors` times as long."""
        stretched = np.concatenate([[0], np.cumsum(np.diff(segments) * factors)])
        stretched *= segments[-1] / stretched[-1]

        def source(frames: Integers | float) -> Integers:
            found = np.interp(frames + 0.5, stretched, segments)
            return np.asarray(np.minimum(found, segments[-1] - 1), np.int64)

        cut = max(int(source(self.cut)), min(self.cut, 1))
        return TimeGrid(source(self.edges), source(self.label_frames), cut, self.observed)

    def scaled(self, ratio: float) -> TimeGrid:
        """Return the same rows in a video that is `ratio` times as long."""
        edges = (self.edges * ratio).astype(np.int64)
        frames = (self.label_frames * ratio).astype(np.int64)
        return TimeGrid(edges, frames, max(int(self.cut * ratio), min(self.cut, 1)), self.observed)

    def to_frames(self, labels: LabelArray) -> LabelArray:
        """Expand `labels` from (samples, rows) to (samples, frames)."""
        return np.repeat(labels, np.diff(self.edges), axis=1)


class ObservedFeatures:
    """The features of a video up to the latest cut that it will be asked for."""

    @classmethod
    def at(cls, latest_alpha: float, video: Video, data: AnticipationDataSettings) -> Self:
        stride = max(1, video.frames // (data.rows * _FRAMES_PER_ROW)) if data.rows else data.stride
        return cls(video, frame_at(latest_alpha, video.frames), stride)

    def __init__(self, video: Video, cut: int, stride: int) -> None:
        """Select every `stride`th frame of `video` before the frame `cut`."""
        self.video, self._stride = video, stride
        centres = np.arange(0, cut, self._stride) + 0.5
        rows = video.frame_time_base.rows_at(centres).clip(0, video.rows - 1)
        rows = rows[rows < video.frame_time_base.rows_before(cut)]
        self._rows, self._slots = np.unique(rows, return_inverse=True)

    def read(self) -> Floats32:
        """Read the features (rows, channels) of the selected frames."""
        return np.ascontiguousarray(self.video.read(self._rows))

    def observe(self, grid: TimeGrid, rows: Floats32 | Tensor) -> Tensor:
        """Average `rows`, the array that `read()` returned, within each observed row of `grid`.

        The result is (observed rows, channels). It uses no feature that saw the cut or beyond.
        """
        values = torch.as_tensor(rows)
        usable = np.searchsorted(self._rows, self.video.frame_time_base.rows_before(grid.cut))
        if not (usable and grid.cut):
            return values[:0]
        # Frames whose features reach past the cut take the latest features that do not.
        frames = np.arange(0, grid.cut, self._stride)
        slots = np.full(len(frames), usable - 1)
        known = self._slots[: len(frames)]
        slots[: len(known)] = np.minimum(known, usable - 1)
        # A row is the mean of the frames that were read within it, or else the next such frame.
        bounds = np.searchsorted(frames, grid.edges[: grid.observed + 1])
        firsts, counts = bounds[:-1].clip(max=len(frames) - 1), np.diff(bounds).clip(min=1)
        offsets = np.cumsum(counts) - counts
        members = np.arange(counts.sum()) + np.repeat(firsts - offsets, counts)
        both = torch.from_numpy(np.concatenate([slots[members], offsets])).to(values.device)
        return embedding_bag(both[: len(members)], values, both[len(members) :], mode="mean")
