"""When each frame is shown, and which frames a constant rate takes."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from math import inf
from typing import NamedTuple

_HALF = Fraction(1, 2)
_JUMP_SECONDS = 10  # as in ffmpeg
_TOLERANCE = 0.45  # frames; under a half, so that no dropped frame is smoothed over
_LOOK_AHEAD = 64  # frames


class Timed[Frame](NamedTuple):
    """A frame, shown from `start` until the next frame's start, or until `end` if it is last."""

    frame: Frame
    start: Fraction
    end: Fraction


class Clock:
    """Turns a file's timestamps into seconds from the first frame, which never run backwards."""

    def __init__(self, may_jump: bool) -> None:
        """Set `may_jump` if the format's clock can leap ahead, as in joined transport streams."""
        self._may_jump = may_jump
        self._origin: Fraction | None = None
        self._start = self.end = Fraction(0)
        self.jumps = 0

    def place[T](self, frame: T, stamp: Fraction | None, duration: Fraction) -> Timed[T]:
        start = self.end
        if stamp is not None:
            if self._origin is None or self._is_jump(stamp - self._origin):
                self.jumps += self._origin is not None
                self._origin = stamp - self.end
            start = max(self._start, stamp - self._origin)
        self._start, self.end = start, start + duration
        return Timed(frame, start, self.end)

    def _is_jump(self, start: Fraction) -> bool:
        # A smaller step back is one stray timestamp, not a new clock.
        return start < self._start - _HALF or (self._may_jump and start > self.end + _JUMP_SECONDS)


def uneven_times(
    starts: Sequence[float], end: float, fps: float, rounding: float = 0
) -> tuple[tuple[int, float], ...]:
    """Choose a few (frame, seconds) between which straight lines pass near all of `starts`.

    Near is within half a frame, or `rounding` seconds. Frames that keep to `fps` need no pairs.
    """
    tolerance = max(_TOLERANCE / fps, rounding)
    if all(abs(start - frame / fps) <= tolerance for frame, start in enumerate(starts)):
        return ()
    times, frames = [*starts, end], [0]
    while frames[-1] < len(starts):
        frames.append(_furthest_in_line(times, frames[-1], tolerance))
    return tuple((frame, round(times[frame], 6)) for frame in frames)


def _furthest_in_line(times: Sequence[float], first: int, tolerance: float) -> int:
    """Find a late frame whose line from `first` passes within `tolerance` of all between."""
    lowest, highest, furthest = -inf, inf, first + 1  # The bounds are on the line's slope.
    for frame in range(first + 1, len(times)):
        rise, run = times[frame] - times[first], frame - first
        if lowest <= rise / run <= highest:
            furthest = frame
        lowest = max(lowest, (rise - tolerance) / run)
        highest = min(highest, (rise + tolerance) / run)
        if lowest > highest or frame > furthest + _LOOK_AHEAD:
            break
    return furthest


def frames_until[T](frames: Iterable[Timed[T]], seconds: float | None) -> Iterator[Timed[T]]:
    """Yield `frames` through the first at or after `seconds`, which ends the one before it."""
    for timed in frames:
        yield timed
        if seconds is not None and timed.start >= seconds:
            return


def rate_of(fps: float | None, native: Fraction) -> Fraction:
    """Return a recipe's `fps` as an exact ratio, or the video's own rate if it is None."""
    return Fraction(fps).limit_denominator(10**6) if fps else native


def resample[Frame](frames: Iterable[Timed[Frame]], fps: Fraction) -> Iterator[Frame]:
    """Resample `frames` to the constant rate `fps`, by the rule of ffmpeg's `fps` filter.

    Output k is the last frame that starts before (k + 1/2) / fps. There is always one output.
    """
    shown = None
    emitted = 0
    for timed in frames:
        due = _outputs_before(timed.start, fps)
        while shown and emitted < due:
            yield shown.frame
            emitted += 1
        shown = timed
    while shown and emitted < max(1, _outputs_before(shown.end, fps)):
        yield shown.frame
        emitted += 1


def _outputs_before(seconds: Fraction, fps: Fraction) -> int:
    """Round `seconds` × `fps` half up, in integers, which are far quicker than fractions."""
    denominator = seconds.denominator * fps.denominator
    return (2 * seconds.numerator * fps.numerator + denominator) // (2 * denominator)
