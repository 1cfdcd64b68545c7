"""A sentence about a video, and the windows that it describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from antcli.core.errors import AntcliError
from antcli.core.progress import log
from antcli.core.segments import intersections
from antcli.metrics.grounding import CLIP_SECONDS


@dataclass(frozen=True, eq=False)
class Query:
    id: int | str
    video: str
    text: str
    windows: NDArray[np.float64]  # (M, 2): starts and ends in seconds
    place: str  # the file and line, for messages
    duration: float | None = None
    saliency: NDArray[np.float64] | None = None  # (clips of 2 s, annotators), from 0 to 4
    group: str = ""
    split: str = ""  # "train", "test", or "" where the labels do not say
    has_own_id: bool = False  # or else it is only the query's place in its file

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise AntcliError(f"{self.place} has an empty query; write a sentence.")

    def grades(self, edges: NDArray[np.float64]) -> NDArray[np.float32]:
        """For the clips between `edges`: the annotators' sum, or without any, 1 in a window."""
        if self.saliency is not None:
            clips = ((edges[:-1] + edges[1:]) / (2 * CLIP_SECONDS)).astype(np.int64)
            sums = np.append(self.saliency.sum(1), 0).astype(np.float32)
            return np.asarray(sums.take(clips, mode="clip"))
        covered = intersections(np.column_stack([edges[:-1], edges[1:]]), self.windows).max(1)
        # A window shorter than half a clip still marks the one that it covers most.
        is_inside = (covered > 0) & (covered >= np.minimum(np.diff(edges) / 2, covered.max()))
        return np.asarray(is_inside, np.float32)


def within_videos(queries: Sequence[Query], durations: Mapping[str, float]) -> list[Query]:
    """With late ends clamped. `durations` serve the queries that state none."""
    fitted, late = [], []
    for query in queries:
        duration = query.duration or durations.get(query.video)
        for start, end in query.windows.tolist():
            if not 0 <= start < end:
                raise AntcliError(
                    f"{query.place} has a window from {start:g} to {end:g} s; make it start at 0 "
                    "or later, and end after that."
                )
            if duration and start >= duration:
                raise AntcliError(
                    f"{query.place} has a window from {start:g} s, outside {query.video}, which "
                    f"lasts {duration:g} s; correct the time."
                )
            if duration and end > duration + 1e-6:
                late.append(query.place)
        fitted.append(
            replace(query, windows=query.windows.clip(max=duration or np.inf), duration=duration)
        )
    if late:
        log.info("%d windows end after their video, and are clamped; see %s.", len(late), late[0])
    return fitted
