"""A hypothesis of what has happened so far, and what the step model expects after it.

A history is one row of numbers, so that the particle filter copies it cheaply. Its named fields
are followed by how often each outcome has begun. "Finished" also stands for "no step yet".
"""

from typing import NamedTuple

import numpy as np

from antcli.core.array_types import Floats, Floats32, Integers
from antcli.runtime.kernels import inner_kernel, kernel
from antcli.steps.step_model import HISTORY_PARTS, StepModel

STEP = 0  # under way, which may be background
LAST, BEFORE_LAST = 1, 2  # the latest two steps that are not background
START = 3  # when the step began
LOG_MEDIAN, SCALE = 4, 5  # of the step's log-logistic duration
PACE_SUM, PACE_PRECISION = 6, 7  # the evidence of earlier durations about the pace
KEY = 8  # a hash of the steps so far, in the 52 bits that a float holds exactly
COUNTS = 9

_MOST_REPEATS = 4
_PACE_MEMORY = 0.9  # for each step
# A few durations have a far wider spread, so that the filter can follow a step that stalls.
_ODD_SHARE, _ODD_SCALE = 0.02, 0.8
_SLOTS = 2048
_MIXER, _SPARE_BITS = np.uint64(0x9E3779B97F4A7C15), np.uint64(12)


class Expectations(NamedTuple):
    """What comes next after some recent histories. Most particles and futures share a few."""

    keys: Floats  # (slots,)
    chances: Floats32  # (slots, outcomes)
    features: Floats32  # (history parts, outcomes): room to work in

    @classmethod
    def empty(cls, outcomes: int) -> Expectations:
        chances, features = (np.empty((n, outcomes), np.float32) for n in (_SLOTS, HISTORY_PARTS))
        return cls(np.full(_SLOTS, -1.0), chances, features)


def fresh(outcomes: int) -> Floats:
    """Return the history of a video in which nothing has happened."""
    history = np.zeros(COUNTS + outcomes)
    history[:START] = outcomes - 1
    return history


@inner_kernel
def record(history: Floats, step: int, background: int) -> None:
    """Add a step to the order in `history`. After "finished", the procedure starts afresh."""
    if step == len(history) - COUNTS - 1:
        history[STEP] = history[LAST] = history[BEFORE_LAST] = step
        for field in range(KEY, len(history)):
            history[field] = 0
        return
    history[STEP] = step
    history[COUNTS + step] += 1
    history[KEY] = np.uint64(history[KEY] + step + 1) * _MIXER >> _SPARE_BITS
    if step != background:
        history[BEFORE_LAST], history[LAST] = history[LAST], step


@inner_kernel
def _describe(history: Floats, features: Floats32) -> None:
    """Fill `features` (history parts, outcomes) with the logit's inputs."""
    for part in range(START):
        for step in range(features.shape[1]):
            features[part, step] = step == history[part]
    for step in range(features.shape[1]):
        count = history[COUNTS + step]
        features[3, step] = count > 0
        features[4, step] = min(max(count - 1, 0), _MOST_REPEATS) / 2


def history_features(steps: Integers, outcomes: int, background: int) -> Floats32:
    """Return the logit's inputs before each of a video's `steps`, and after its last."""
    features = np.empty((len(steps) + 1, HISTORY_PARTS, outcomes), np.float32)
    _describe_each(fresh(outcomes), steps, background, features)
    return features


@kernel
def _describe_each(history: Floats, steps: Integers, background: int, features: Floats32) -> None:
    _describe(history, features[0])
    for index, step in enumerate(steps):
        record(history, step, background)
        _describe(history, features[index + 1])


@inner_kernel
def expect_next(model: StepModel, history: Floats, known: Expectations) -> int:
    """Return the row of `known.chances` with the probability that each outcome comes next.

    That row holds until the next call.
    """
    slot = int(history[KEY]) % _SLOTS
    if known.keys[slot] != history[KEY]:
        known.keys[slot] = history[KEY]
        _predict(model.weights, model.bias, history, known.features, known.chances[slot])
    return slot


@inner_kernel
def _predict(
    weights: Floats32, bias: Floats32, history: Floats, features: Floats32, chances: Floats32
) -> None:
    outcomes = len(chances)
    _describe(history, features)
    for outcome in range(outcomes):
        chances[outcome] = bias[outcome]
    for part in range(HISTORY_PARTS):
        for step in range(outcomes):
            value = features[part, step]
            if value > 0:
                for outcome in range(outcomes):
                    chances[outcome] += value * weights[part, step, outcome]
    chances[int(history[STEP])] = -1e4
    top, total = chances[0], np.float32(0)
    for outcome in range(outcomes):
        top = max(top, chances[outcome])
    for outcome in range(outcomes):
        chances[outcome] = np.exp(chances[outcome] - top)
        total += chances[outcome]
    for outcome in range(outcomes):
        chances[outcome] /= total


@inner_kernel
def begin(model: StepModel, history: Floats, step: int, time: float) -> None:
    """End the step under way at `time`, learn the pace from it, and begin `step`."""
    ended, background = int(history[STEP]), int(model.background)
    if ended != background and ended != len(model.bias) - 1:
        usual = model.log_medians[int(history[COUNTS + ended] > 1), ended]
        variance = model.variances[ended]
        limit = 2 * np.sqrt(variance + model.pace_variance)
        error = min(max(np.log(max(time - history[START], 1e-9)) - usual, -limit), limit)
        history[PACE_SUM] = _PACE_MEMORY * history[PACE_SUM] + error / variance
        history[PACE_PRECISION] = _PACE_MEMORY * history[PACE_PRECISION] + 1 / variance
    record(history, step, background)
    doubt = model.pace_variance / (1 + model.pace_variance * history[PACE_PRECISION])
    usual = model.log_medians[int(history[COUNTS + step] > 1), step]
    history[START] = time
    history[LOG_MEDIAN] = usual + doubt * history[PACE_SUM]
    history[SCALE] = np.sqrt(3 * (model.variances[step] + doubt)) / np.pi


@inner_kernel
def _survivals(history: Floats, time: float) -> tuple[float, float]:
    """Return the probability that the step lasts until `time` as a usual one, and as an odd one."""
    excess = np.log(max(time - history[START], 1e-9)) - history[LOG_MEDIAN]
    usual = (1 - _ODD_SHARE) / (1 + np.exp(min(excess / history[SCALE], 300)))
    return usual, _ODD_SHARE / (1 + np.exp(excess / _ODD_SCALE))


@inner_kernel
def survival(history: Floats, time: float) -> float:
    """Return the probability that the step under way lasts until `time`."""
    usual, odd = _survivals(history, time)
    return usual + odd


@inner_kernel
def draw_end(history: Floats, time: float, uniform: float) -> float:
    """Turn a `uniform` number into the end of the step, given that it lasted until `time`."""
    usual, odd = _survivals(history, time)
    left, scale = (1 - uniform) * (usual + odd), history[SCALE]
    if left > usual:
        left, scale = (left - usual) / _ODD_SHARE, _ODD_SCALE
    else:
        left /= 1 - _ODD_SHARE
    odds = max(1 - left, 1e-12) / left
    return float(max(time, history[START] + np.exp(history[LOG_MEDIAN]) * odds**scale))
