"""Timing calls and commands, and printing each against its baseline."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory


def seconds(function, repeats=3, warm=True):
    """The fastest of `repeats` calls."""
    if warm:
        function()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def in_turns(ours, baseline, rounds=3):
    """The median call of each. They take turns, so that a busy spell falls on both."""
    for _ in range(2):  # On a GPU, the second call captures a graph.
        ours()
    times = [[seconds(each, 1, warm=False) for each in (ours, baseline)] for _ in range(rounds)]
    return [median(own) for own in zip(*times, strict=True)]


# A child's peak memory starts at its parent's, so a small process in between reports it.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(module, *arguments, cwd=None, **environment):
    """The cost of `python -m module arguments`, start-up included."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", module, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": path} | environment,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    elapsed, peak = map(float, done.stdout.split())
    return Cost(elapsed, peak / (1e6 if sys.platform == "darwin" else 1e3))


def report(what, ours, baseline=None, note=""):
    against = f"{baseline:9.3f} s {baseline / ours:8.1f}×" if baseline else " " * 21
    print(f"{what:58} {ours:8.3f} s {against}  {note}".rstrip(), flush=True)


def real_data():
    """The folder of real clips and labels, if there is one; see docs/architecture.md."""
    folder = os.environ.get("ANTCLI_TEST_DATA")
    return Path(folder) if folder else None
