"""Training, against the same network in plain PyTorch with a loop over time."""

import numpy as np
import torch

from antcli.data.dataset import Dataset
from antcli.data.splitting import folds_of
from antcli.engine.recipes import load_recipe
from antcli.engine.trainer import Trainer
from antcli.methods.anticipation.model import AnticipationModel
from antcli.methods.anticipation.training import DiffusionTraining
from antcli.runtime.devices import choose_device
from antcli.runtime.distributed import DistributedContext
from antcli.runtime.threads import device_pool
from benchmarks.datasets import CHANNELS, CLASSES, make_benchmark
from benchmarks.measure import command, in_turns, report
from benchmarks.plain_manta import plain_manta
from benchmarks.sampling import FRAMES, PAPER_ROWS

BATCH = 16


def training_step(folder, model):
    """A call that makes an update on the training videos of `folder`, each cut at α 0.3."""
    data = Dataset(folder, None, "frames", model.recipe.data)
    names = folds_of(data, 0)[1].train
    videos = data.videos(names, 1, data.feature_spec(names, 1))
    task = DiffusionTraining(model, [(videos[name], data.frame_labels(name)) for name in names])
    batch = [task.examples.cut(video, 0.3, np.random.default_rng(0)) for video in range(BATCH)]
    trainer = Trainer(task, model.recipe.train, 0, DistributedContext(model.device.type))

    def step():
        with device_pool(model.device) as pool:
            trainer.step(task.micro_batches(batch, self_condition=False), pool)
        if model.device.type == "cuda":
            torch.cuda.synchronize(model.device)

    return step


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

    return step


def run(folder):
    make_benchmark(folder, train=[FRAMES] * BATCH, test=[FRAMES])
    model = AnticipationModel(load_recipe("manta-breakfast"), CHANNELS, CLASSES).to(choose_device())
    times = in_turns(training_step(folder, model), _plain_step(model), rounds=5)
    report(f"a training step, {BATCH} × {PAPER_ROWS} rows", *times)
    for epochs in (1, 10):
        cost = command(
            "antcli", "train", "manta-breakfast", f"--set=train.epochs={epochs}", cwd=folder
        )
        what = f"train, manta-breakfast, {3 * epochs} steps"
        report(what, cost.seconds, note=f"{cost.megabytes:.0f} MB")
