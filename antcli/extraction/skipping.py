"""Decode only the frames that rows need, and those that they are predicted from.

The packets' headers and timestamps are read first, and decide which packets the decoder gets.
If it then gives anything but the expected frames, undamaged, the caller must start again with a
plain `VideoReader`. That one alone makes up for damage and reports it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from antcli.extraction.containers import UnreadableVideoError
from antcli.extraction.decoding import VideoReader
from antcli.extraction.nal_units import IrregularStreamError, Role, role_reader
from antcli.extraction.pictures import Footage
from antcli.extraction.timing import Clock, Timed, frames_until

# Gives those of a video's frames that one preset needs. It gets numbers in place of the frames.
type Needs = Callable[[Iterable[Timed[int]], Footage], Iterable[int | None]]

_FORMATS = ("mov", "matroska")  # which store when each frame is shown
_TRIAL_FRAMES = 1000
_LEAST_SHARE = 0.05  # of a video; less is decoded sooner than all of its packets are read
_LEAST_LOSS = 1.5  # times the usual gap between frames
_OPENING = 4  # packets that are always decoded, which shows that each is a frame and not a field
_PACKET = np.dtype(
    {"names": ["stamp", "duration", "is_shown", *Role._fields], "formats": [*"qq???B?"]}
)


class SkippingReader(VideoReader):
    def __init__(self, path: Path, needs: Sequence[Needs], until: float | None = None) -> None:
        """With `until`, the frames must be taken through `frames_until`."""
        super().__init__(path)
        self._needs, self._until = needs, until

    def frames(self) -> Iterator[Timed[Any]]:
        """Yield every frame's time. A frame that was skipped is `...`."""
        try:
            packets, order, is_sent = self._plan()
        except IrregularStreamError, UnreadableVideoError, av.FFmpegError:
            yield from super().frames()
            return
        decoded = self._decoded(is_sent)
        for number in order:
            frame: Any = ...
            stamp, duration, *_ = packets[number].item()
            if is_sent[number]:
                frame = next(decoded, None)
                if not frame or (frame.best_effort_timestamp, frame.duration) != (stamp, duration):
                    raise IrregularStreamError
            yield self._timed(frame, stamp, duration)
        if next(decoded, None):
            raise IrregularStreamError

    def _decoded(self, is_sent: NDArray[np.bool_]) -> Iterator[av.VideoFrame]:
        self._stream.cctx.thread_type = "AUTO"
        choices = iter(is_sent)
        try:
            for packet in self._packets():
                for frame in packet.decode() if not packet.size or next(choices, True) else ():
                    if frame.is_corrupt or frame.decode_error_flags or frame.interlaced_frame:
                        raise IrregularStreamError
                    yield frame
        except av.FFmpegError as error:
            raise IrregularStreamError from error

    def _plan(self) -> tuple[NDArray[Any], NDArray[np.intp], NDArray[np.bool_]]:
        """Return the packets, the numbers of those shown in their order, and which to decode."""
        role_of = role_reader(self._stream)
        if self._format.partition(",")[0] not in _FORMATS or not self._is_worth_planning():
            raise IrregularStreamError

        def described(packet: av.Packet[Any]) -> tuple[int, ...]:
            if packet.pts is None or packet.is_corrupt or packet.has_sidedata("new_extradata"):
                raise IrregularStreamError
            return packet.pts, packet.duration or 0, not packet.is_discard, *role_of(packet)

        with VideoReader(self.path) as scout:
            packets = np.fromiter((described(p) for p in scout._packets() if p.size), _PACKET)
            order = _showing_order(packets)

            def times() -> Iterator[Timed[int]]:
                scout._clock = Clock(may_jump=False)
                frames = (scout._timed(int(n), *packets[n].item()[:2]) for n in order)
                return frames_until(frames, self._until)

            needed = self._needed(times)
        # The end shows whether the file is cut off.
        needed |= {*range(min(_OPENING, len(packets))), order[0], order[-1], len(packets) - 1}
        return packets, order, _with_references(packets, needed, self._stream.cctx.has_b_frames)

    def _is_worth_planning(self) -> bool:
        """Tell whether rows need at most half of the frames, if they come at the stated rate."""
        if self._until is not None and self._until < _LEAST_SHARE * self.stated_seconds:
            return False
        even = [Timed(n, n / self.fps, (n + 1) / self.fps) for n in range(_TRIAL_FRAMES)]
        return bool(self._stated_fps) and 2 * len(self._needed(lambda: even)) <= _TRIAL_FRAMES

    def _needed(self, frames: Callable[[], Iterable[Timed[int]]]) -> set[int]:
        return {n for needs in self._needs for n in needs(frames(), self) if n is not None}


def _showing_order(packets: NDArray[Any]) -> NDArray[np.intp]:
    shown = np.flatnonzero(packets["is_shown"])
    order = shown[np.argsort(packets["stamp"][shown])]
    if not len(order) or not packets["is_idr"][0]:
        raise IrregularStreamError
    groups = packets["is_idr"].cumsum()[order]
    if (np.diff(groups) < 0).any() or not np.diff(packets["stamp"][order]).all():
        raise IrregularStreamError
    # A gap in time may be a lost packet. What the decoder puts in its place depends on all others.
    gaps = np.diff(np.sort(packets["stamp"]))
    if len(gaps) and gaps.max() > _LEAST_LOSS * np.median(gaps):
        raise IrregularStreamError
    return order


def _with_references(packets: NDArray[Any], needed: set[int], reorders: bool) -> NDArray[np.bool_]:
    """Mark the `needed` packets, and the references between each and the IDR frame before it."""
    numbers, groups = np.arange(len(packets)), packets["is_idr"].cumsum() - 1
    is_needed = packets["is_lasting"].copy()
    is_needed[[*needed]] = True
    if reorders:  # Stamps that never step back may have been made up without regard to B-frames.
        is_needed |= ~np.isin(groups, groups[1:][np.diff(packets["stamp"]) < 0])
    last_needed = np.full(groups[-1] + 1, -1)
    np.maximum.at(last_needed, groups[is_needed], numbers[is_needed])
    is_reference = packets["is_reference"] | (packets["layer"] < packets["layer"].max())
    return np.asarray(is_needed | (is_reference & (numbers <= last_needed[groups])))
