"""The particle filter that follows a procedure.

At each row, every particle may stay in its step or begin any other. The particles are then chosen
among all these candidates without duplicates (Fearnhead and Clifford, 2003).
"""

from typing import NamedTuple

import numpy as np

from antcli.core.array_types import Floats, Floats32, Integers
from antcli.runtime.kernels import inner_kernel, kernel
from antcli.steps import histories
from antcli.steps.histories import START, STEP, Expectations
from antcli.steps.rollouts import Rollouts, draw_futures
from antcli.steps.step_model import StepModel

_PARTICLES = 200
_DEPARTURE = 0.01  # of each transition goes to any step, for people who depart from the procedure
# A procedure that has finished may start again. The rows between count as this much less likely.
_BETWEEN_CYCLES = 0.1
_GOLDEN = (5**0.5 - 1) / 2


class _Candidates(NamedTuple):
    """Room for one row's work. Sums over the particles let the choice pass over most outcomes."""

    seen: Floats  # (outcomes,): the row's likelihoods
    weights: Floats  # (particles, outcomes)
    sums: Floats  # (outcomes,)
    peaks: Floats  # (outcomes,): the greatest weight
    surplus: Floats  # (outcomes,): the weighted time by which the step began before this row
    parents: Integers  # (particles,): of those that are chosen
    steps: Integers  # (particles,)
    histories: Floats  # (particles, fields)


class ParticleFilter:
    """Its state has a fixed size, and does not depend on how the rows are divided among calls."""

    def __init__(self, model: StepModel) -> None:
        self.model, outcomes = model, len(model.bias)
        self.time, self._rows = 0.0, 0
        self.histories = np.tile(histories.fresh(outcomes), (_PARTICLES, 1))
        self.weights = np.zeros(_PARTICLES)
        self._known = Expectations.empty(outcomes)
        _start(model, self._known, self.histories, self.weights)

    def first_steps(self) -> Floats32:
        """Return each class's probability (classes,) before any row."""
        steps = self.histories[:, STEP].astype(np.int64)
        return np.bincount(steps, self.weights, len(self.model.bias))[:-1].astype(np.float32)

    def update(self, times: Floats, likelihoods: Floats32) -> tuple[Floats32, Floats32]:
        """Take in the classes' `likelihoods` (rows, classes) at `times` (rows,).

        Returns each class's probability after each row, and how long it has lasted if under way.
        """
        seen, sums, peaks, surplus = np.empty((4, len(self.model.bias)))
        parents, steps = np.empty((2, _PARTICLES), np.int64)
        weights, spare = np.empty((_PARTICLES, len(seen))), np.empty_like(self.histories)
        room = _Candidates(seen, weights, sums, peaks, surplus, parents, steps, spare)
        state = self._known, self.histories, self.weights, self.time, self._rows
        now, ages = (np.empty(likelihoods.shape, np.float32) for _ in range(2))
        _update(self.model, *state, times, likelihoods, room, now, ages)
        self.time, self._rows = float(times[-1]), self._rows + len(times)
        return now, ages

    def roll_out(
        self, chances: Floats32, until: float, count: int, lost: float, random: np.random.Generator
    ) -> Rollouts:
        """Draw `count` futures, whose first steps have the probabilities `chances` (classes,).

        The fraction `lost` of them ignores the particles, and starts from any step.
        """
        model, steps = self.model, self.histories[:, STEP].astype(np.int64)
        own, wanted = np.bincount(steps, self.weights, len(model.bias)), np.append(chances, 1e-12)
        # A step that no particle is in is drawn too, and begins after any particle's history.
        weights = self.weights * wanted[steps] / own[steps].clip(min=1e-300)
        drawn = systematic_sample(np.append(weights, wanted * (own == 0)), count, random)
        begun = np.where(drawn < len(steps), -1, drawn - len(steps))
        stand_ins = random.permutation(systematic_sample(self.weights, count, random))
        starts = self.histories[np.where(begun < 0, drawn, stand_ins)]
        anywhere = random.permutation(count)[: round(lost * count)]
        starts[anywhere] = histories.fresh(len(own))
        begun[anywhere] = systematic_sample(model.shares.astype(np.float64), len(anywhere), random)
        return draw_futures(model, self._known, starts, begun, self.time, until, random)


def systematic_sample(weights: Floats, count: int, random: np.random.Generator) -> Integers:
    """Draw `count` indices by their `weights`, at evenly spaced quantiles."""
    totals = np.cumsum(weights)
    quantiles = (random.random() + np.arange(count)) / max(count, 1)
    return np.asarray(np.searchsorted(totals, quantiles * totals[-1]))


@kernel
def _start(model: StepModel, known: Expectations, particles: Floats, weights: Floats) -> None:
    """Give each of the likeliest first steps a particle."""
    classes, slot = len(model.bias) - 1, histories.expect_next(model, particles[0], known)
    first = known.chances[slot]
    for step in range(classes):
        rank = 0
        for other in range(classes):
            rank += first[other] > first[step] or (first[other] == first[step] and other < step)
        if rank < len(weights):
            weights[rank] = first[step] + _DEPARTURE / classes
            histories.begin(model, particles[rank], step, 0.0)


@kernel
def _update(
    model: StepModel,
    known: Expectations,
    particles: Floats,
    weights: Floats,
    time: float,
    rows_before: int,
    times: Floats,
    likelihoods: Floats32,
    room: _Candidates,
    now: Floats32,
    ages: Floats32,
) -> None:
    rows, classes = likelihoods.shape
    for row in range(rows):
        likeliest, switch = 0.0, (time + times[row]) / 2
        for step in range(classes):
            room.seen[step] = likelihoods[row, step]
            likeliest = max(likeliest, room.seen[step])
        room.seen[classes] = _BETWEEN_CYCLES * likeliest
        _weigh(model, known, particles, weights, time, times[row], room)
        total = 0.0
        for step in range(classes):
            total += room.sums[step]
        for step in range(classes):
            share = room.sums[step] + 1e-300
            now[row, step] = share / (total + 1e-300)
            ages[row, step] = (room.sums[step] * (times[row] - switch) + room.surplus[step]) / share
        uniform = (0.5 + _GOLDEN * (rows_before + row)) % 1
        kept = _choose(room, total + room.sums[classes], uniform, weights)
        for index in range(kept):
            _copy(particles[room.parents[index]], room.histories[index])
        for index in range(kept):
            _copy(room.histories[index], particles[index])
            if room.steps[index] != particles[index, STEP]:
                histories.begin(model, particles[index], room.steps[index], switch)
        time = times[row]


@inner_kernel
def _copy(source: Floats, target: Floats) -> None:
    for field in range(len(source)):
        target[field] = source[field]


@inner_kernel
def _weigh(
    model: StepModel,
    known: Expectations,
    particles: Floats,
    weights: Floats,
    before: float,
    time: float,
    room: _Candidates,
) -> None:
    """Fill `room` with the weight of each particle in each step."""
    seen, sums, peaks, classes = room.seen, room.sums, room.peaks, len(room.seen) - 1
    for outcome in range(classes + 1):
        sums[outcome] = peaks[outcome] = room.surplus[outcome] = 0
    for index in range(len(weights)):
        history, step, own = particles[index], int(particles[index, STEP]), room.weights[index]
        stays = 0.5
        if step < classes and weights[index]:
            stays = histories.survival(history, time) / histories.survival(history, before)
        leaves = weights[index] * max(1 - stays, 1e-6)
        following = known.chances[histories.expect_next(model, history, known)]
        for outcome in range(classes + 1):
            own[outcome] = leaves * (following[outcome] + _DEPARTURE / classes) * seen[outcome]
        own[step] = weights[index] * stays * seen[step]
        room.surplus[step] += own[step] * ((before + time) / 2 - history[START])
        for outcome in range(classes + 1):
            sums[outcome] += own[outcome]
            peaks[outcome] = max(peaks[outcome], own[outcome])


@inner_kernel
def _choose(room: _Candidates, total: float, uniform: float, weights: Floats) -> int:
    """Keep every heavy candidate, and a systematic sample of the light ones. Returns how many."""
    count, outcomes = room.weights.shape
    threshold, before = total / count, -1
    for _ in range(4):
        heavy, light = 0, 0.0
        for outcome in range(outcomes):
            if room.peaks[outcome] < threshold:
                light += room.sums[outcome]
                continue
            for index in range(count):
                weight = room.weights[index, outcome]
                heavy += 1 if weight >= threshold else 0
                light += weight if weight < threshold else 0.0
        if heavy == before:
            break
        threshold, before = max(light / max(count - heavy, 1), 1e-30 * total), heavy
    kept, left = 0, uniform * threshold
    for outcome in range(outcomes):
        if room.peaks[outcome] < threshold and room.sums[outcome] <= left:
            left -= room.sums[outcome]
            continue
        for index in range(count):
            weight = room.weights[index, outcome]
            left -= weight if weight < threshold else 0.0
            if (weight >= threshold or left < 0) and kept < count:
                left += threshold if weight < threshold else 0.0
                room.steps[kept], room.parents[kept] = outcome, index
                weights[kept] = max(weight, threshold) / total
                kept += 1
    for index in range(kept, count):
        weights[index] = 0
    return kept
