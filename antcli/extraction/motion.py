"""The preset `motion`: coarse optical flow over the whole picture, for a fixed camera."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from antcli.core.array_types import Floats32
from antcli.data.records import FeatureRecipe
from antcli.extraction.flow import opencv
from antcli.extraction.pictures import Footage, Picture
from antcli.extraction.timing import Timed, rate_of, resample
from antcli.extraction.windows import padded, windows
from antcli.extraction.workers import Workers

_GAIN = 4  # arcsinh is linear up to about a quarter of a pixel, and logarithmic beyond
_CODING_NOISE = 3  # grey levels by which a compressed copy of a picture may differ from it
_LONGEST_REPEAT = 1.25  # seconds; a picture that is repeated for longer is of a still scene
_RECENT_CHANGES = 8


class _Sample(NamedTuple):
    picture: Picture
    start: Fraction  # of the frame that it comes from


class _Change(NamedTuple):
    """Two pictures, and the number of sampling intervals between them."""

    earlier: Picture
    later: Picture
    intervals: float


@dataclass(frozen=True)
class MotionRows:
    """A row has x motion, y motion and speed for each cell, with the cells in reading order."""

    recipe: FeatureRecipe
    precision = "float32"

    @property
    def channels(self) -> int:
        return self._cells(None).size

    def taken[T](self, frames: Iterable[Timed[T]], video: Footage) -> Iterator[T]:
        ticks = resample(frames, rate_of(self.recipe.fps, video.fps))
        return padded(ticks, self.recipe.window, centred=False)

    def rows(
        self, frames: Iterable[Timed[Any]], video: Footage, workers: Workers
    ) -> Iterator[Floats32]:
        recipe, fps = self.recipe, rate_of(self.recipe.fps, video.fps)

        def scale(timed: Timed[Any]) -> _Sample:
            return _Sample(video.grey(timed.frame, recipe.size, recipe.size * 3 // 4), timed.start)

        taken = self.taken((Timed(timed, timed.start, timed.end) for timed in frames), video)
        samples = workers.frames.map(scale, taken)
        flows = workers.frames.map(self._cells, _changes(samples, fps))
        for window in windows(flows, recipe.window - 1, recipe.stride):
            yield np.arcsinh(_GAIN * np.mean(window, axis=0)).ravel()

    def _cells(self, change: _Change | None) -> Floats32:
        """Return the motion in pixels for each sampling interval (down, across, 3)."""
        assert self.recipe.grid
        if change is None:
            return np.zeros((*self.recipe.grid[::-1], 3), np.float32)
        cv2 = opencv()
        # An estimator holds buffers, so threads cannot share one.
        estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        estimator.setFinestScale(1)
        flow = estimator.calc(change.earlier, change.later, None)
        flow = np.dstack([flow, np.hypot(flow[..., 0], flow[..., 1])])
        cells = cv2.resize(flow, self.recipe.grid, interpolation=cv2.INTER_AREA)
        return np.asarray(cells / change.intervals, np.float32)


def _changes(samples: Iterable[_Sample], fps: Fraction) -> Iterator[_Change | None]:
    """Yield the motion that leads to each sample after the first, or None for a still scene.

    A slow source repeats its pictures. The last change then stands until the next one is due, so
    that steady motion gives steady rows.
    """
    samples = iter(samples)
    if (shown := next(samples, None)) is None:
        return
    change, previous, due = None, shown.start, Fraction(0)
    gaps: deque[Fraction] = deque(maxlen=_RECENT_CHANGES)
    for number, sample in enumerate(samples, 1):
        if opencv().absdiff(sample.picture, shown.picture).max() > _CODING_NOISE:
            was_still = previous - shown.start > _LONGEST_REPEAT
            gaps.append(gap := sample.start - (previous if was_still else shown.start) or 1 / fps)
            change = _Change(shown.picture, sample.picture, float(gap * fps))
            shown, due = sample, sample.start + min(max(gaps), gap + 1 / fps)
        elif (number + Fraction(1, 2)) / fps > due:
            change = None
        previous = sample.start
        yield change


@contextmanager
def opencv_on_one_thread() -> Iterator[None]:
    """Keep OpenCV from dividing small pictures among threads, while each core has its own."""
    cv2 = opencv()
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
