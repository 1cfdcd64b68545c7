"""Stretches of time: in seconds, or as runs of frame labels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Segment(NamedTuple):
    label: str
    start: float  # seconds
    end: float


class Detection(NamedTuple):
    label: str
    start: float  # seconds
    end: float
    score: float


def segment_edges(labels: NDArray[np.int16]) -> NDArray[np.int64]:
    """labels (frames,) -> (segments + 1,): segment i is the frames edges[i] to edges[i + 1]."""
    return np.flatnonzero(np.diff(labels, prepend=-1, append=-1))


def segments_of(
    labels: NDArray[np.int16], times: NDArray[np.float64], names: Sequence[str]
) -> list[Segment]:
    """Labels (rows,) between times (rows + 1,) -> their runs, but for those of no length."""
    edges = segment_edges(labels)
    runs = zip(labels[edges[:-1]], pairwise(times[edges].tolist()), strict=True)
    return [Segment(names[label], start, end) for label, (start, end) in runs if start < end]


def intersections(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Starts and ends (..., M, 2) and (..., N, 2) -> the time that each pair shares (..., M, N)."""
    starts = np.maximum(first[..., :1], second[..., None, :, 0])
    return np.asarray(np.maximum(np.minimum(first[..., 1:2], second[..., None, :, 1]) - starts, 0))


def overlaps(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Starts and ends (..., M, 2) and (..., N, 2) -> intersection over union (..., M, N)."""
    shared, others = intersections(first, second), second[..., None, :, 1] - second[..., None, :, 0]
    union = others + (first[..., 1:2] - first[..., :1]) - shared
    return np.divide(shared, union, out=np.zeros(shared.shape), where=shared > 0)


def best_apart(found: NDArray[np.float64], limit: float, count: int) -> NDArray[np.float64]:
    """Starts, ends and scores (N, 3) -> the `count` best, of which no two have IoU over `limit`."""
    rest = found[np.argsort(-found[:, 2], kind="stable")]
    rest = rest[rest[:, 1] > rest[:, 0]]
    kept: list[NDArray[np.float64]] = []
    while len(rest) and len(kept) < count:
        kept.append(rest[0])
        rest = rest[1:][overlaps(rest[:1], rest[1:])[0] <= limit]
    return np.array(kept).reshape(-1, 3)
