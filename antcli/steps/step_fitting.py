"""Fitting the step model to labelled videos."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from antcli.core.array_types import Floats, Floats32, Integers
from antcli.runtime.optimisers import LBFGS
from antcli.runtime.threads import ThreadPool
from antcli.steps.histories import history_features
from antcli.steps.step_model import HISTORY_PARTS, Procedure, StepModel

_RIDGE = 0.2
# The weight of each part of the history in the logit. Where both fit alike, as in a fixed
# procedure, the first is right: after a skipped step, people go on from where they are.
MOSTLY_LAST_STEP, WHOLE_HISTORY = (1, 2, 0.5, 0.35, 0.35), (1, 1, 1, 1, 1)
_CLEAR_GAIN = 0.02  # in the log loss of a transition
# An estimate is shrunk as if this many durations had agreed with the more general estimate.
_TO_ALL_STEPS, _TO_THE_STEP, _TO_ALL_SPREADS = 0.3, 2, 4
_LEAST_VARIANCE = 0.05**2  # of a log duration


def best_emphasis(
    folds: Sequence[tuple[Sequence[Procedure], Sequence[Procedure]]],
    classes: int,
    background: int,
    pool: ThreadPool,
) -> tuple[Sequence[float], list[StepModel]]:
    """Choose how much of the history counts, by `folds` of training and held-out procedures.

    Returns the choice, and the model that it gives for each fold.
    """

    def trial(emphasis: Sequence[float]) -> tuple[float, list[StepModel]]:
        fit = partial(fit_step_model, classes=classes, background=background, emphasis=emphasis)
        models, losses = list(pool.map(fit, (own for own, _ in folds))), []
        for model, (_, held_out) in zip(models, folds, strict=True):
            examples = _transitions(held_out, classes + 1, background)
            losses.append(_log_losses(*examples, *map(torch.from_numpy, model[:2])))
        return float(torch.cat(losses).mean()), models

    (short, first), (long, second) = trial(MOSTLY_LAST_STEP), trial(WHOLE_HISTORY)
    return (WHOLE_HISTORY, second) if long < short - _CLEAR_GAIN else (MOSTLY_LAST_STEP, first)


def fit_step_model(
    procedures: Sequence[Procedure],
    classes: int,
    background: int,
    emphasis: Sequence[float] = MOSTLY_LAST_STEP,
) -> StepModel:
    weights, bias = _fit_order(*_transitions(procedures, classes + 1, background), emphasis)
    medians, variances, pace = _fit_durations(procedures, classes + 1, background)
    steps, durations = (np.concatenate(parts) for parts in zip(*procedures, strict=True))
    shares = np.bincount(steps, durations, classes + 1) / durations.sum()
    medians32, variances32, shares32 = (x.astype(np.float32) for x in (medians, variances, shares))
    return StepModel(weights, bias, medians32, variances32, shares32, pace, float(background))


def _transitions(
    procedures: Sequence[Procedure], outcomes: int, background: int
) -> tuple[Tensor, Tensor]:
    """Return the histories (transitions, history parts, outcomes), and what followed each."""
    features = [history_features(steps, outcomes, background) for steps, _ in procedures]
    targets = [np.append(steps, outcomes - 1) for steps, _ in procedures]
    return torch.from_numpy(np.concatenate(features)), torch.from_numpy(np.concatenate(targets))


def _log_losses(features: Tensor, targets: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    impossible = -1e4 * features[:, 0]  # A segment cannot follow one of its own class.
    logits = features.flatten(1) @ weights.flatten(0, 1) + bias + impossible
    return F.cross_entropy(logits, targets, reduction="none")


def _fit_order(
    features: Tensor, targets: Tensor, emphasis: Sequence[float]
) -> tuple[Floats32, Floats32]:
    outcomes, scales = features.shape[2], torch.tensor(emphasis)[:, None, None]
    # What a step's own history says of it, such as that it is not done twice, is shared by all.
    own, shared, bias = parameters = [
        torch.zeros(shape, requires_grad=True)
        for shape in ((HISTORY_PARTS, outcomes, outcomes), (HISTORY_PARTS, 1, 1), (outcomes,))
    ]
    optimiser = LBFGS(parameters, max_iter=40, history_size=8, line_search_fn="strong_wolfe")

    def weights() -> Tensor:
        return scales * (own + shared * torch.eye(outcomes))

    def loss() -> Tensor:
        optimiser.zero_grad()
        penalty = own.square().sum() + 0.1 * (shared.square().sum() + bias.square().sum())
        total = _log_losses(features, targets, weights(), bias).sum() + _RIDGE / 2 * penalty
        torch.autograd.backward(total)
        return total.detach()

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    return weights().detach().numpy(), bias.detach().numpy()


def _fit_durations(
    procedures: Sequence[Procedure], outcomes: int, background: int
) -> tuple[Floats, Floats, float]:
    """Return the log medians, the variances at a known pace, and the variance of the pace."""
    steps, durations = (np.concatenate(parts) for parts in zip(*procedures, strict=True))
    logs = np.log(durations)
    videos = np.arange(len(procedures)).repeat([len(own) for own, _ in procedures])
    is_repeat = np.ones(len(steps), np.int64)
    is_repeat[np.unique(videos * outcomes + steps, return_index=True)[1]] = 0

    def shrunk(groups: Integers, values: Floats, prior: Floats, strength: float) -> Floats:
        sums, counts = (np.bincount(groups, each, len(prior)) for each in (values, None))
        return np.asarray((sums + strength * prior) / (counts + strength))

    by_step = shrunk(steps, logs, np.full(outcomes, logs.mean()), _TO_ALL_STEPS)
    cells = is_repeat * outcomes + steps
    medians = shrunk(cells, logs, np.tile(by_step, 2), _TO_THE_STEP)
    errors, counts = logs - medians[cells], np.bincount(steps, minlength=outcomes)
    pooled = np.square(errors).sum() / max(len(steps) - np.count_nonzero(counts), 1)
    variances = shrunk(steps, np.square(errors), np.full(outcomes, pooled), _TO_ALL_SPREADS)
    variances = (variances * (1 + 1 / counts.clip(min=1))).clip(min=_LEAST_VARIANCE)

    # The pace's variance is the covariance of two steps of one video.
    weights = (steps != background) / variances[steps]
    products, pairs = (
        np.square(np.bincount(videos, x)).sum() - np.square(x).sum()
        for x in (errors * weights, weights)
    )
    pace = max(float(products / max(pairs, 1e-9)), 0.0)
    return medians.reshape(2, outcomes), np.maximum(variances - pace, variances / 3), pace
