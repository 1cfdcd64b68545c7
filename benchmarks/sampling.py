"""Sampling, against the same network in plain PyTorch with a loop over time."""

from functools import partial
from itertools import count

import numpy as np
import torch

import antcli
from antcli.engine.recipes import load_recipe
from antcli.methods.anticipation.grid import TimeGrid
from antcli.methods.anticipation.model import AnticipationModel
from antcli.methods.anticipation.sampler import Observation, Sampler
from antcli.runtime.devices import choose_device
from antcli.runtime.threads import device_pool
from benchmarks.datasets import CHANNELS, CLASSES, make_benchmark
from benchmarks.measure import command, in_turns, report, seconds
from benchmarks.plain_manta import plain_manta

PAPER_ROWS, PAPER_STEPS, FUTURES = 560, 50, 25
FRAMES = 2100  # Breakfast's average, which at α 0.3 gives the paper's rows


def drawing(model, rows, futures, steps, videos=1):
    """A call that takes `steps` steps as `antcli sample` does, noise and labels included."""
    observed = rows * 3 // 8
    grid = TimeGrid(np.arange(rows + 1), np.arange(rows), observed, observed)
    features, sampler = torch.rand(observed, CHANNELS), Sampler(model, steps, seed=0)
    frames = torch.tensor([FRAMES])

    @torch.inference_mode()
    def draw():
        seen = [Observation(str(n), grid, model.encode(features, frames)) for n in range(videos)]
        with device_pool(model.device) as pool:
            list(sampler.sample(seen, futures, pool))

    return draw


def _plain_step(model, rows, futures):
    with model.device:
        labels, times = torch.randn(futures, rows, CLASSES), torch.full((futures,), 500)
        features = torch.rand(rows, CHANNELS).expand(futures, -1, -1)

    @torch.inference_mode()
    def step():
        return plain_manta(model.generator, labels, labels, features, times).sum().item()

    return step


def _steps(model):
    """Returns the baseline's seconds for a step at the paper's size."""
    baselines = {}
    for rows, futures in [(560, 25), (100, 25), (560, 1), (560, 250), (2000, 1), (20_000, 1)]:
        is_large = rows * futures >= 20_000
        steps = 2 if is_large and model.device.type == "cpu" else 10
        calls = drawing(model, rows, futures, steps), _plain_step(model, rows, futures)
        ours, baselines[rows, futures] = in_turns(*calls, rounds=1 if is_large else 5)
        note = f"{1e6 * ours / steps / rows / futures:.2f} µs a row"
        report(f"a step, {futures} × {rows} rows", ours / steps, baselines[rows, futures], note)
    return baselines[PAPER_ROWS, FUTURES]


def run(folder):
    device = choose_device()
    model = AnticipationModel(load_recipe("manta-breakfast"), CHANNELS, CLASSES).to(device)
    baseline = PAPER_STEPS * _steps(model)
    if device.type == "cuda":
        for videos in (1, 10):
            ours = seconds(drawing(model, PAPER_ROWS, FUTURES, PAPER_STEPS, videos)) / videos
            report(f"25 futures, 50 steps, for each of {videos} videos", ours, baseline)

    make_benchmark(folder, train=[FRAMES] * 2, test=[FRAMES])
    seeds = count()  # a new seed, or else the stored futures would be returned

    def sample(name):
        antcli.sample(run=name, alpha=0.3, seed=next(seeds), project=folder).futures(0.3)

    for name in ("manta-fast-direct", "manta-breakfast"):
        antcli.train(name, overrides={"train.epochs": 1}, project=folder)
        if name == "manta-fast-direct":
            report(f"antcli.sample(), {name}, 25 futures", seconds(partial(sample, name)), baseline)
        cost = command("antcli", "sample", "--run", name, "--alpha=0.3", "--seed=99", cwd=folder)
        report(f"sample, {name}, 25 futures", cost.seconds, baseline, f"{cost.megabytes:.0f} MB")
