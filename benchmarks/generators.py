"""The paper's efficiency table: each generator at Breakfast's size, in a process of its own."""

import sys
from pathlib import Path

import torch

from antcli.engine.recipes import load_recipe
from antcli.methods.anticipation.model import AnticipationModel
from antcli.runtime.devices import choose_device
from benchmarks.datasets import CHANNELS, CLASSES, make_benchmark
from benchmarks.measure import command, report, seconds
from benchmarks.sampling import FRAMES, FUTURES, PAPER_ROWS, drawing
from benchmarks.training import BATCH, training_step

GENERATORS = {
    "MANTA": ("manta-breakfast", {}),
    "MixANT": ("mixant-breakfast", {}),
    "GTDA": ("gtda-breakfast", {}),
    "Transformer": ("manta-breakfast", {"model.mixer": "attention"}),
}
_STEPS = 5


def _measure(name, folder):
    model = AnticipationModel(load_recipe(*GENERATORS[name]), CHANNELS, CLASSES).to(choose_device())
    figures = [
        sum(parameter.numel() for parameter in model.parameters()),
        seconds(training_step(folder, model)),
        seconds(drawing(model, PAPER_ROWS, FUTURES, _STEPS)) / _STEPS,
        torch.cuda.max_memory_allocated() / 1e6,
    ]
    (folder / "figures.txt").write_text(" ".join(map(str, figures)))


def run(folder):
    make_benchmark(folder, train=[FRAMES] * BATCH, test=[FRAMES])
    for name in GENERATORS:
        cost = command(__name__, name, folder)
        size, training, sampling, on_gpu = map(float, (folder / "figures.txt").read_text().split())
        memory = f"{on_gpu:.0f} MB on the GPU" if on_gpu else f"{cost.megabytes:.0f} MB"
        report(f"{name}, a training step", training, note=f"{size:,.0f} parameters, {memory}")
        report(f"{name}, a sampling step", sampling)


if __name__ == "__main__":
    _measure(sys.argv[1], Path(sys.argv[2]))
