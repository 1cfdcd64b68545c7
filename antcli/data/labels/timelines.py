"""One label at each time of a video, from segments that may overlap or leave gaps."""

import heapq
from collections.abc import Iterable
from itertools import pairwise

from antcli.core.segments import Segment

BACKGROUND = "background"


def flattened(segments: Iterable[Segment], duration: float) -> list[Segment]:
    """From 0 to `duration`, with gaps as background.

    Of segments that overlap, the one that starts later wins, or else the shorter one. So an
    action that interrupts another is kept, and the order of the rows does not matter.
    """
    waiting = sorted(segments, key=lambda segment: -segment.start)
    times = {0.0, duration, *(min(time, duration) for s in waiting for time in (s.start, s.end))}
    active: list[tuple[float, float, str]] = []
    timeline: list[Segment] = []
    for start, end in pairwise(sorted(times)):
        while waiting and waiting[-1].start <= start:
            segment = waiting.pop()
            heapq.heappush(active, (-segment.start, segment.end, segment.label))
        while active and active[0][1] <= start:
            heapq.heappop(active)
        label = active[0][2] if active else BACKGROUND
        if timeline and timeline[-1].label == label:
            start = timeline.pop().start
        timeline.append(Segment(label, start, end))
    return timeline
