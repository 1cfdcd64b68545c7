"""Following one video from its past alone. Forecasts, live scores and `watch` all use this."""

from typing import NamedTuple

import numpy as np

from antcli.core.array_types import Flags, Floats, Floats32
from antcli.core.timebase import TimeBase
from antcli.steps.calibration import calibrated, doubts, likelihoods
from antcli.steps.familiarity import Familiarity
from antcli.steps.model import StepsModel
from antcli.steps.particles import ParticleFilter
from antcli.steps.recogniser import LiveRecogniser
from antcli.steps.rollouts import Rollouts

RECENT_ROWS = 80  # whose recognised probabilities are kept
_SURE = 0.6  # A step counts as begun once it has this probability.
_LOST = 0.8  # After unfamiliar footage, this fraction of the futures starts from any step.


class Begun(NamedTuple):
    step: int
    start: float
    noticed: float  # the time at which the step counted as begun


class Tracked(NamedTuple):
    """What is known at the end of each new pooled row."""

    times: Floats
    now: Floats32  # (rows, classes): the probability that each class is under way
    unfamiliar: Flags
    seen: Floats32 | None = None  # (rows, classes): the recogniser's output, which a gap lacks


class Tracker:
    """Its results do not depend on how the feature rows are divided among calls."""

    def __init__(self, model: StepsModel, features: TimeBase) -> None:
        self._model, self._calibration = model, model.calibration.get()
        self.pooling, self.filter = model.pooling(features), ParticleFilter(model.step_model.get())
        self._recogniser, self._familiarity = LiveRecogniser(model.recogniser), Familiarity()
        self._waiting = np.zeros((0, len(model.recogniser.mean)), np.float32)
        self._next_row, self._doubt, self._is_in_gap = 0, 0.0, False
        self.timeline: list[Begun] = []  # It only grows.
        self.recent = np.zeros((0, model.classes), np.float32)
        self.now = calibrated(self.filter.first_steps(), 1)
        self.unfamiliar = False

    def push(self, features: Floats32) -> Tracked:
        """Take in the next feature rows (rows, channels), which may complete no pooled row."""
        model, waiting = self._model, np.concatenate([self._waiting, features])
        whole = len(waiting) - len(waiting) % self.pooling.size
        self._waiting, self._is_in_gap = waiting[whole:], False
        if not whole:
            return Tracked(np.zeros(0), self.recent[:0], np.zeros(0, bool))
        rows = self.pooling(waiting[:whole])
        if model.observes_labels:
            return self.take(model.from_labels(rows), np.zeros(len(rows), bool))
        unfamiliar = model.unfamiliar(rows, self._familiarity)
        return self.take(self._recogniser.push(rows, unfamiliar), unfamiliar)

    def take(self, seen: Floats32, unfamiliar: Flags) -> Tracked:
        """Take in the next pooled rows as recognised probabilities (rows, classes)."""
        self.recent = np.concatenate([self.recent, seen[-RECENT_ROWS:]])[-RECENT_ROWS:]
        evidence = likelihoods(seen, self.filter.model.shares, self._calibration.live_exponent)
        evidence[unfamiliar] = seen[unfamiliar] = 1
        return self._follow(evidence, seen, unfamiliar)._replace(seen=seen)

    def skip(self, count: int) -> list[Tracked]:
        """Pass over `count` feature rows that were not seen, such as those of a lost connection.

        The latest row fills up a pooled row that has begun, so that nothing seen is lost. The
        results are that row and then the gap, where there are any.
        """
        parts, size = [], self.pooling.size
        if not self._is_in_gap and (lacking := min(count, -len(self._waiting) % size)):
            parts.append(self.push(self._waiting[-1:].repeat(lacking, axis=0)))
            count -= lacking
        if count:
            passed, left = divmod(len(self._waiting) + count, size)
            mean = self._model.recogniser.mean.cpu().numpy()
            self._waiting, self._is_in_gap = np.tile(mean, (left, 1)), True
            if passed:
                evidence = np.ones((passed, self._model.classes), np.float32)
                parts.append(self._follow(evidence, evidence, np.zeros(passed, bool), False))
        return parts

    def roll_out(self, until: float, count: int, random: np.random.Generator) -> Rollouts:
        """Draw futures of the step model from the latest pooled row up to the time `until`."""
        return self.filter.roll_out(self.now, until, count, _LOST * self.unfamiliar, random)

    def _follow(
        self, evidence: Floats32, seen: Floats32, unfamiliar: Flags, is_seen: bool = True
    ) -> Tracked:
        times = self.pooling.ends(self._next_row + np.arange(len(evidence)))
        self._next_row += len(times)
        raw, ages = self.filter.update(times, evidence)
        sums = np.cumsum(np.append(self._doubt, doubts(seen)))[1:]
        self._doubt, counts = sums[-1], np.arange(self._next_row - len(times), self._next_row) + 1
        now = self._calibration.live(raw, seen, sums / counts)
        is_sure = (raw.max(1) >= _SURE) & (raw.argmax(1) == now.argmax(1))
        for row in np.flatnonzero(is_sure & ~unfamiliar & is_seen):
            step, time = int(now[row].argmax()), float(times[row])
            last = self.timeline[-1] if self.timeline else Begun(-1, 0, 0)
            if step != last.step:
                # A step that was noticed cannot be undone by one that seems to have begun earlier.
                start = max(time - float(ages[row, step]), (last.start + last.noticed) / 2)
                self.timeline.append(Begun(step, start, time))
        self.now, self.unfamiliar = now[-1], bool(unfamiliar[-1])
        return Tracked(times, now, unfamiliar)
