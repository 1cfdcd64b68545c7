"""How the CPU's reduced precision changes the futures and the MoC, on real 50Salads features."""

from functools import partial
from unittest.mock import patch

import numpy as np

import antcli
from antcli.methods.anticipation import manta
from antcli.nn import linear
from antcli.nn.scan import cpu
from benchmarks.measure import real_data

# The paper's network and number of steps, on few rows, so that it trains in minutes.
_PAPER_SIZE = {"model.blocks": 15, "model.width": 64, "sample.steps": 50, "train.updates": 600}


def _results(run):
    """Every MoC of the run at each α and β, and its futures."""
    rows = antcli.evaluate(run).rows
    scores = np.array([r["value"] for r in rows if "moc" in r["metric"] and not r["baseline"]])
    sampled = antcli.sample(run=run)
    futures = [own for alpha in (0.2, 0.3) for own in sampled.futures(alpha).values()]
    for file in (run.folder / "futures").iterdir():
        file.unlink()
    return scores, futures


def _compare(what, ours, exact):
    same = np.mean([(a == b).mean() for a, b in zip(ours[1], exact[1], strict=True)])
    change = ours[0] - exact[0]
    moved = f"{change.mean():+.3f} on average and {np.abs(change).max():.3f} at most"
    print(f"{what}: {same:.3%} of frames are as in float32; MoC moves by {moved}", flush=True)


def run(folder):
    if not (data := real_data()):
        return
    options = {"data": data / "50salads-scnn", "project": folder, "device": "cpu"}
    for name, overrides in {"manta-fast-direct": {}, "the paper's size": _PAPER_SIZE}.items():
        train = partial(antcli.train, "manta-fast-direct", overrides=overrides, **options)
        ours = _results(trained := train())
        with patch.object(manta, "block_backend", lambda weight: None):
            _compare(f"{name}, sampling", ours, _results(trained))
        with (
            patch.object(cpu, "is_precision_reduced", lambda: False),
            patch.object(linear, "is_precision_reduced", lambda: False),
        ):
            _compare(f"{name}, training", ours, _results(train()))
