"""Futures that end when the video does, for the benchmarks' protocol, which gives that away."""

from collections.abc import Callable

import numpy as np

from antcli.steps.particles import systematic_sample
from antcli.steps.rollouts import Rollouts

_SURPLUS = 6  # futures are drawn for each that is kept
_LATEST = 2.5  # times the time that is left, beyond which a future is not followed
_TOLERANCE = 0.2  # of the logarithm of the time that is left


def ending_at(
    roll_out: Callable[[float, int], Rollouts],
    now: float,
    end: float,
    finished: int,
    count: int,
    random: np.random.Generator,
) -> Rollouts:
    """Keep `count` futures that finish near `end`, and stretch them to finish exactly then.

    `roll_out` draws a number of futures up to a time. The results never show `finished`.
    """
    left = max(end - now, 1e-9)
    steps, starts = roll_out(now + _LATEST * left, _SURPLUS * count)
    ends = np.where(steps == finished, starts, np.inf).min(1)
    ratios = ((ends - now) / left).clip(1e-6, 2 * _LATEST)
    # The tails are heavy, so that a video of an odd length still gets many different futures.
    chosen = systematic_sample(
        (1 + np.square(np.log(ratios) / _TOLERANCE) / 3) ** -3, count, random
    )
    steps, starts, ratios = (
        steps[chosen],
        starts[chosen],
        np.where(ends < np.inf, ratios, 1)[chosen],
    )
    starts = np.where(starts > now, now + (starts - now) / ratios[:, None], starts)
    starts[:, 1:][steps[:, 1:] == finished] = np.inf
    return Rollouts(np.where(steps == finished, 0, steps).astype(np.int16), starts)
