"""Training, against the same network in plain PyTorch with a loop over time."""

from functools import partial

import torch

from antcli.data.benchmark import Benchmark
from antcli.data.videos import open_videos
from antcli.engine.recipes import load_recipe
from antcli.engine.trainer import Trainer
from antcli.methods.anticipation.grid import Grid, Past
from antcli.methods.anticipation.model import AnticipationModel
from antcli.methods.anticipation.task import AnticipationTask, Example
from antcli.nn.workers import choose_device, workers
from benchmarks.datasets import CHANNELS, CLASSES, make_benchmark
from benchmarks.measure import command, report, seconds
from benchmarks.plain_manta import plain_manta
from benchmarks.sampling import FRAMES, PAPER_ROWS

BATCH = 16


def _step(folder, model):
    benchmark, recipe = Benchmark(folder), model.recipe
    names = benchmark.fold(1).train
    videos, _ = open_videos(folder / "features", dict.fromkeys(names, FRAMES))
    labelled = [(videos[name], benchmark.labels(name)) for name in names]
    grid = Grid.at(0.3, FRAMES, recipe.data)
    examples = [Example(Past(video, 0.3, recipe.data), labels, grid) for video, labels in labelled]
    task = AnticipationTask(model, labelled)
    trainer = Trainer(task, recipe.train, seed=0)
    with workers(model.device) as pool:
        return seconds(partial(trainer.step, task.shares(examples, self_condition=False), pool))


def _plain_step(model):
    optimiser = torch.optim.Adam(model.parameters())
    with model.device:
        labels, times = torch.randn(BATCH, PAPER_ROWS, CLASSES), torch.arange(BATCH)
        features = torch.rand(BATCH, PAPER_ROWS, CHANNELS)

    def step():
        optimiser.zero_grad()
        estimate = plain_manta(model.generator, labels, labels, features, times, dropout=0.4)
        loss = (estimate - labels).square().mean()
        loss.backward()
        optimiser.step()
        return loss.item()

    return seconds(step, repeats=2, warm=False)


def run(folder):
    make_benchmark(folder, train=[FRAMES] * BATCH, test=[FRAMES])
    model = AnticipationModel(load_recipe("manta-breakfast"), CHANNELS, CLASSES).to(choose_device())
    ours = _step(folder, model)
    report(f"a training step, {BATCH} × {PAPER_ROWS} rows", ours, _plain_step(model))
    for epochs in (1, 10):
        cost = command(
            "antcli", "train", "manta-breakfast", f"--set=train.epochs={epochs}", cwd=folder
        )
        what = f"train, manta-breakfast, {3 * epochs} steps"
        report(what, cost.seconds, note=f"{cost.megabytes:.0f} MB")
