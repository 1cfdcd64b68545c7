"""Turning a tracked video into suspicions, row by row. Training and watching both use this.

The tracker expects each step in its turn, and so it may pass briefly through one that was skipped.
A step therefore counts as done only once the recogniser's own output has borne it out.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from antcli.core.array_types import Floats32
from antcli.steps.alerts.cycle import Cycles, Done, Suspicion
from antcli.steps.alerts.norm import Norm
from antcli.steps.tracker import Begun, Tracked

# These count rows: before the tracker is believed after a gap, the same after unfamiliar footage,
# whose first rows linger in the recogniser's averages, and between two stretches of such footage.
_SETTLING, _RECOVERING, _APART = 3, 40, 10
# Each unfamiliar row also puts this many later rows in doubt, in which nothing is called skipped.
_DOUBT, _MOST_DOUBT = 10, 300
# These are fractions of a usual step: the time that bears one out, the blind time that could hide
# one, the blind time that loses the cycle, and the idle time that ends one.
_BEARING_OUT, _HIDING, _LOSING, _PAUSE = 0.25, 0.3, 0.5, 2
_LIKELY, _PLAIN = 0.5, 0.6  # A single row that is this plain bears a step out.
_LABELLED = 0.01  # An observed label with this share of a row was there.
_SURER = 0.01  # A step is judged again when its probability has risen by this much.


class Judge:
    """It keeps nothing for each row, and does not depend on how rows are divided among calls."""

    def __init__(self, norm: Norm, timeline: Sequence[Begun]) -> None:
        self._norm, self._timeline = norm, timeline
        self._top, self._top_rows = -1, 0  # the recogniser's latest choice, and for how long
        self._cycles, self.time, self._noticed = Cycles(norm), 0.0, 0
        self.counts = np.zeros(len(norm.places))  # how often each step was done
        # The step under way: its place in the timeline, and how far it has been borne out.
        self._entry, self._support, self._sureness, self._is_paused = -1, 0.0, 0.0, False
        self._hidden = np.zeros(len(norm.places), bool)
        self._blind_time, self._unsettled, self._lost_until = 0.0, 0, 0.0
        self._stretches, self._unfamiliar_rows, self._familiar_rows = 0, 0, _APART
        self._doubted_rows = 0

    def follow(self, tracked: Tracked) -> Iterator[tuple[float, Suspicion]]:
        for row, time in enumerate(tracked.times.tolist()):
            timeline, duration, self.time = self._timeline, time - self.time, time
            while self._noticed < len(timeline) and timeline[self._noticed].noticed <= time:
                self._noticed += 1
            found = (
                self._unfamiliar(bool(tracked.unfamiliar[row])) if tracked.seen is not None else []
            )
            if tracked.seen is None or tracked.unfamiliar[row]:
                self._blind(duration, _RECOVERING if tracked.unfamiliar[row] else _SETTLING)
            else:
                found += self._seen(tracked.now[row], tracked.seen[row], duration)
            yield from ((time, each) for each in found)

    def finish(self) -> list[Suspicion]:
        self._cycles.excuse(self._hidden)
        return self._cycles.finish()

    def _unfamiliar(self, is_unfamiliar: bool) -> list[Suspicion]:
        """The score is the number of unfamiliar rows in the stretch."""
        if not is_unfamiliar:
            self._familiar_rows += 1
            return []
        if self._familiar_rows >= _APART:
            self._stretches, self._unfamiliar_rows = self._stretches + 1, 0
        self._unfamiliar_rows, self._familiar_rows = self._unfamiliar_rows + 1, 0
        self._doubted_rows = min(self._doubted_rows + _DOUBT, _MOST_DOUBT)
        return [Suspicion("unfamiliar", -1, self._unfamiliar_rows, self._stretches)]

    def _blind(self, duration: float, settling: int) -> None:
        """Excuse every step that the blind time could hide, in this cycle or in the next."""
        self._blind_time += duration
        self._hidden |= _HIDING * np.exp(self._norm.log_medians) <= self._blind_time
        self._cycles.excuse(self._hidden)
        if self._blind_time >= _LOSING * self._norm.usual:
            self._cycles.lose_track()
            self._hidden[:], self._entry = False, -1
            self._unsettled, self._lost_until = max(settling, self._unsettled), self.time

    def _excuse_seen(self, seen: Floats32, duration: float) -> None:
        """A step is not skipped if the recogniser saw it, even though the tracker did not."""
        top = int(seen.argmax())
        self._top, self._top_rows = top, 1 + self._top_rows * (top == self._top)
        self._top_rows *= self._trust(seen, top) >= _LIKELY
        if self._norm.observes_labels:
            self._hidden |= seen >= _LABELLED
        elif self._top_rows >= max(_SETTLING, self._bearing_time(top) / duration):
            self._hidden[top] = True
        if self._doubted_rows:
            self._hidden[:], self._doubted_rows = True, self._doubted_rows - 1
        if self._sureness:  # The step under way must not be excused in the next cycle.
            self._hidden[self._timeline[self._entry].step] = False

    def _trust(self, seen: Floats32, step: int) -> float:
        """Any recording's start looks somewhat like the first step, which must be seen clearly."""
        first = next(
            (
                each
                for each in self._timeline[: min(self._noticed, 2)]
                if each.step != self._norm.background
            ),
            None,
        )
        if self.counts.any() or (first and first.step != step):
            return 1
        return min(float(seen[step] / max(self._norm.clearness[step], 1e-6)), 1) ** 2

    def _bearing_time(self, step: int) -> float:
        return _BEARING_OUT * min(math.exp(self._norm.log_medians[step]), self._norm.usual)

    def _seen(self, now: Floats32, seen: Floats32, duration: float) -> list[Suspicion]:
        self._blind_time = 0
        self._excuse_seen(seen, duration)
        if self._unsettled or not self._noticed:
            self._unsettled = max(self._unsettled - 1, 0)
            return []
        if self._entry != self._noticed - 1:
            self._entry, self._support, self._sureness = self._noticed - 1, 0, 0
            self._is_paused = False
        step, start, _ = self._timeline[self._entry]
        lasted = self.time - max(start, self._lost_until)
        if step == self._norm.background:
            if self._is_paused or lasted < _PAUSE * self._norm.usual:
                return []
            self._is_paused = True
            self._cycles.excuse(self._hidden)
            return self._cycles.pause()
        chance, usual, found = float(now[step]), math.exp(self._norm.log_medians[step]), []
        agreement = chance * float(seen[step] / seen.max())
        self._support += agreement * duration * self._trust(seen, step)
        is_done = self._support >= self._bearing_time(step)
        if (is_done or chance * seen[step] >= _PLAIN) and chance > self._sureness + _SURER:
            self.counts[step] += not self._sureness
            found = self._cycles.add(Done(step, chance, self._hidden))
            self._sureness, self._hidden = chance, np.zeros_like(self._hidden)
        if lasted > usual and agreement >= _LIKELY:
            score = math.log(lasted / usual) / float(self._norm.spreads[step])
            found.append(Suspicion("overdue", step, score, self._entry, lasted=lasted))
        return found
