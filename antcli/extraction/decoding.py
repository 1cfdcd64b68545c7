"""Decoding with PyAV: every frame in order, with its time, or an error that says why not."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Generic, TypeVar

import av

from antcli.core.errors import AntcliError

Frame = TypeVar("Frame")
_HALF = Fraction(1, 2)


class UnreadableVideoError(AntcliError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path} {reason}; replace or remove it.")


class Timed(Generic[Frame]):
    """A frame, shown from `start` until the next frame's start, or until `end` if it is last."""

    __slots__ = ("end", "frame", "start")

    def __init__(self, frame: Frame, start: Fraction, end: Fraction) -> None:
        self.frame, self.start, self.end = frame, start, end


class VideoReader:
    """One pass over a video. Use it in a `with` block."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            # The whitelist keeps a playlist in disguise from reaching the network.
            self._container = av.open(
                f"file:{path.absolute()}",
                container_options={"protocol_whitelist": "file"},
            )
        except av.FFmpegError as error:
            raise UnreadableVideoError(
                path, f"is not a readable video ({error.strerror})"
            ) from None
        cover_art = av.stream.Disposition.attached_pic
        streams = [s for s in self._container.streams.video if not s.disposition & cover_art]
        if not streams:
            self._container.close()
            raise UnreadableVideoError(path, "has no video stream")
        self._stream = streams[0]
        self._stream.cctx.thread_type = "AUTO"
        self.fps = Fraction(1) * (self._stream.guessed_rate or 25)
        self.pixel_aspect = Fraction(1) * (self._stream.sample_aspect_ratio or 1)
        self.stated_seconds = (self._container.duration or 0) / av.time_base
        self.seconds = 0.0  # decoded so far

    def __enter__(self) -> "VideoReader":
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    def frames(self) -> Iterator[Timed[av.VideoFrame]]:
        """Times count from the first frame."""
        origin = None
        end = Fraction(0)
        try:
            for frame in self._container.decode(self._stream):
                unit = frame.time_base or Fraction(0)
                stamp = None if frame.pts is None else frame.pts * unit
                if origin is None:
                    origin = stamp
                start = end if stamp is None or origin is None else stamp - origin
                end = start + (frame.duration * unit or 1 / self.fps)
                self.seconds = float(end)
                yield Timed(frame, start, end)
        except av.FFmpegError:
            raise UnreadableVideoError(
                self.path, f"is damaged after {self.seconds:.1f} s"
            ) from None
        if not end:
            raise UnreadableVideoError(self.path, "has no frames")


def resample(frames: Iterable[Timed[Frame]], fps: Fraction) -> Iterator[tuple[Frame, int]]:
    """(frame, repeats) at a constant rate, by the rule of ffmpeg's `fps` filter.

    Output k is the last frame that starts before (k + 1/2) / fps. There is always one output.
    """
    shown = None
    emitted = 0
    for timed in frames:
        if shown and (repeats := int(timed.start * fps + _HALF) - emitted) > 0:
            yield shown.frame, repeats
            emitted += repeats
        shown = timed
    if shown and (repeats := max(1, int(shown.end * fps + _HALF)) - emitted) > 0:
        yield shown.frame, repeats
