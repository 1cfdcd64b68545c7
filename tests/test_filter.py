"""The particle filter's short cuts against the plain rule, and the tracker's gaps."""

import numpy as np
import torch

from antcli.core.timebase import TimeBase
from antcli.steps import histories as h
from antcli.steps.model import StepsModel
from antcli.steps.particles import ParticleFilter
from antcli.steps.settings import RecogniserSettings
from antcli.steps.step_model import StepModel
from antcli.steps.tracker import Tracker

CLASSES = 30


def candidates(particles, time, likelihood):
    """Return the weights (particles, outcomes), with every history's chances worked out afresh."""
    model, own = particles.model, particles.histories
    counts, eye = own[:, h.COUNTS :], np.eye(CLASSES + 1)
    parts = [eye[own[:, part].astype(int)] for part in range(h.START)]
    features = np.hstack([*parts, counts > 0, (counts - 1).clip(0, 4) / 2])
    chances = np.exp(features @ model.weights.reshape(-1, CLASSES + 1) + model.bias) * (
        1 - parts[0]
    )
    chances = chances / chances.sum(1, keepdims=True) + 0.01 / CLASSES

    def survival(at):
        excess = np.log((at - own[:, h.START]).clip(min=1e-9)) - own[:, h.LOG_MEDIAN]
        usual = 0.98 / (1 + np.exp((excess / own[:, h.SCALE].clip(min=1e-9)).clip(max=300)))
        return usual + 0.02 / (1 + np.exp(excess / 0.8))

    stays = np.where(own[:, h.STEP] < CLASSES, survival(time) / survival(particles.time), 0.5)
    moves = np.where(parts[0], stays[:, None], (1 - stays).clip(min=1e-6)[:, None] * chances)
    return particles.weights[:, None] * moves * np.append(likelihood, 0.1 * likelihood.max())


def test_each_row_follows_the_plain_rule():
    random, blank = np.random.default_rng(0), StepModel.blank(CLASSES)
    weights = random.normal(0, 0.5, blank.weights.shape).astype(np.float32)
    particles, keys = ParticleFilter(blank._replace(weights=weights)), set()
    for time in np.arange(1.0, 150):
        likelihood = random.dirichlet(np.full(CLASSES, 0.3)).astype(np.float32) + 1e-4
        plain = candidates(particles, time, likelihood)
        (now,), _ = particles.update(np.array([time]), likelihood[None])
        np.testing.assert_allclose(now, plain.sum(0)[:-1] / plain[:, :-1].sum(), rtol=1e-4)
        # A systematic sample misses each outcome's weight by less than one light particle's.
        kept = np.bincount(
            particles.histories[:, h.STEP].astype(int), particles.weights, CLASSES + 1
        )
        light = particles.weights[particles.weights > 0].min()
        assert np.abs(kept - plain.sum(0) / plain.sum()).max() <= 1.01 * light
        keys.update(particles.histories[:, h.KEY])
    assert len(keys) > len(h.Expectations.empty(1).keys)  # so some have shared a slot


def test_the_latest_row_fills_up_the_row_before_a_gap():
    torch.manual_seed(0)
    model = StepsModel(RecogniserSettings(), 8, 3, observes_labels=False)
    rows = np.random.default_rng(0).normal(size=(6, 8)).astype(np.float32)
    skipping, pushing = (Tracker(model, TimeBase(0.25, 0.25, 0)) for _ in range(2))
    skipping.push(rows)
    filled, gap = skipping.skip(11)
    whole = pushing.push(rows[[0, 1, 2, 3, 4, 5, 5, 5]])
    assert filled.times.tolist() == [2]
    assert np.array_equal(filled.now[0], whole.now[1])
    assert gap.times.tolist() == [3, 4]
    assert gap.seen is None
    assert skipping.skip(2) == []
    (more,) = skipping.skip(1)  # No row of it was seen, so it is part of the gap.
    assert more.times.tolist() == [5]
    assert more.seen is None
