"""Stretches of time: in seconds, or as runs of frame labels."""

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


def intersections(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Starts and ends (M, 2) and (N, 2) -> the time that each pair shares (M, N)."""
    starts, ends = np.maximum(first[:, :1], second[:, 0]), np.minimum(first[:, 1:2], second[:, 1])
    return np.asarray(np.maximum(ends - starts, 0))


def overlaps(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Starts and ends (M, 2) and (N, 2) -> intersection over union (M, N)."""
    shared = intersections(first, second)
    union = (second[:, 1] - second[:, 0]) + (first[:, 1:2] - first[:, :1]) - shared
    return np.divide(shared, union, out=np.zeros(shared.shape), where=shared > 0)
