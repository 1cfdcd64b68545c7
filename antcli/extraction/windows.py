"""Cutting a stream of frames into the windows that become rows."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def windows(frames: Iterable[Item], size: int, stride: int) -> Iterator[list[Item]]:
    """Window i holds frames i * stride onwards. A partial tail is dropped, unless it is all."""
    recent: deque[Item] = deque(maxlen=size)
    for count, frame in enumerate(frames, 1):
        recent.append(frame)
        if count >= size and (count - size) % stride == 0:
            yield list(recent)
    if 0 < len(recent) < size:
        yield [*recent, *[recent[-1]] * (size - len(recent))]


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch
