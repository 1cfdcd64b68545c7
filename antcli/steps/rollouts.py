"""Futures drawn from the step model."""

from typing import NamedTuple

import numpy as np

from antcli.core.array_types import Floats, Integers, LabelArray
from antcli.runtime.kernels import kernel
from antcli.steps import histories
from antcli.steps.histories import START, STEP, Expectations
from antcli.steps.step_model import StepModel

_MOST_SEGMENTS = 20_000  # in one future


class Rollouts(NamedTuple):
    """Futures that begin with the step of a particle. Unused places start at infinity."""

    steps: LabelArray  # (futures, segments)
    starts: Floats  # (futures, segments)

    def at(self, times: Floats) -> LabelArray:
        """Return the step (futures, times) that is under way at each of the rising `times`."""
        found = np.empty((len(self.steps), len(times)), np.int16)
        _steps_at(self.steps, self.starts, times, found)
        return found


def draw_futures(
    model: StepModel,
    known: Expectations,
    particles: Floats,
    begun: Integers,
    time: float,
    until: float,
    random: np.random.Generator,
) -> Rollouts:
    """Draw a future from each of `particles`, after beginning its step in `begun` unless -1."""
    most = min(32 + int(3 * model.rate * (until - time)), _MOST_SEGMENTS)
    # The futures are drawn end to end, so the room that they do not need is never touched.
    steps, starts = np.empty(len(begun) * most, np.int16), np.empty(len(begun) * most)
    lengths, span = np.full(len(begun), most), (float(time), float(until))
    total = _draw(model, known, particles, begun, *span, random, steps, starts, lengths)
    is_used = np.arange(lengths.max()) < lengths[:, None]
    futures = Rollouts(np.zeros(is_used.shape, np.int16), np.full(is_used.shape, np.inf))
    futures.steps[is_used], futures.starts[is_used] = steps[:total], starts[:total]
    return futures


@kernel
def _draw(
    model: StepModel,
    known: Expectations,
    particles: Floats,
    begun: Integers,
    time: float,
    until: float,
    random: np.random.Generator,
    steps: LabelArray,
    starts: Floats,
    lengths: Integers,
) -> int:
    """Lower `lengths` from each future's limit to its number of segments. Returns their sum."""
    outcomes, total = len(model.bias), 0
    for future in range(len(particles)):
        history = particles[future]
        if begun[future] >= 0:
            age = random.random() * np.exp(model.log_medians[0, begun[future]])
            histories.begin(
                model, history, begun[future], max(time - age, (history[START] + time) / 2)
            )
        end, first = time, total
        for _ in range(lengths[future]):
            steps[total], starts[total] = history[STEP], history[START]
            total += 1
            if history[STEP] == outcomes - 1:
                break
            end = histories.draw_end(history, end, random.random())
            if end >= until:
                break
            slot = histories.expect_next(model, history, known)
            step, left = 0, random.random() - known.chances[slot, 0]
            while left >= 0 and step < outcomes - 1:
                step += 1
                left -= known.chances[slot, step]
            histories.begin(model, history, step, end)
        lengths[future] = total - first
    return total


@kernel
def _steps_at(steps: LabelArray, starts: Floats, times: Floats, found: LabelArray) -> None:
    for future in range(len(steps)):
        segment = 0
        for index, time in enumerate(times):
            while segment + 1 < steps.shape[1] and starts[future, segment + 1] <= time:
                segment += 1
            found[future, index] = steps[future, segment]
