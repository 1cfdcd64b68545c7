"""Each command on next to no input, beside `import torch`; and each device's back end."""

import shlex

import numpy as np

import antcli
from antcli.core.progress import silenced
from benchmarks.measure import command, report
from tests.watching import make_project

_ROUNDS = 3
_SEARCH = "library --preset clip --fps 1"
# {0} is the round, which keeps a command from finding its own earlier result.
_COMMANDS = {
    "--help": "--help",
    "labels": "labels",
    "check": "check",
    "extract, motion": "extract new.mp4 --preset motion --out motion{0}",
    "extract, ResNet": "extract new.mp4 --preset timm:resnet18.a1_in1k --fps 1 --out r{0}",
    "sample": "sample videos/v0.mp4 --at 3s --run manta",
    "localize": "localize videos/v0.mp4 --run manta",
    "watch": "watch videos/v0.mp4 --every 10s --run manta",
    "search": f"search 'he opens door {{0}}' {_SEARCH}",
    "search, a sentence again": f"search 'he opens the door' {_SEARCH}",
    "train steps, ten updates": "train steps --set train.updates=10",
    "train manta-fast-direct, an epoch": "train manta-fast-direct --set train.epochs=1",
}


def run(folder):
    with silenced():
        make_project(folder, videos=4, preset="motion")
    (folder / "library").mkdir()
    np.save(folder / "library" / "a.npy", np.random.default_rng(0).random((60, 512), np.float32))

    def seconds(text, **environment):
        return command("antcli", *shlex.split(text), cwd=folder, **environment).seconds

    # The rounds alternate, so that a busy moment does not fall on one command alone.
    bare, times = [], {name: [] for name in _COMMANDS}
    for number in range(_ROUNDS):
        bare.append(command("benchmarks.bare_torch").seconds)
        for name, text in _COMMANDS.items():
            times[name].append(seconds(text.format(number)))
    for name, own in times.items():
        report(name, min(own), min(bare), f"{min(own) - min(bare):+.2f} s on `import torch`")

    for name, text in {"the scan's": "check --backends", "forecasts'": _COMMANDS["sample"]}.items():
        first, second = (seconds(text, NUMBA_CACHE_DIR=str(folder / "cache")) for _ in range(2))
        report(f"compiling {name} kernels, once", first - second)
    for row in antcli.check(data=folder).backends:
        print(f"{row['device']}: {row['backend']} {row['reason']}{', and is used' * row['used']}")
