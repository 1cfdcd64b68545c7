"""How the fused kernels' precision changes the futures and the MoC, on 50Salads."""

from unittest.mock import patch

import numpy as np

import antcli
from antcli.methods.anticipation import manta
from benchmarks.measure import real_data

# The paper's network and number of steps, on few rows, so that it trains in minutes.
_PAPER_SIZE = {"model.blocks": 15, "model.width": 64, "sample.steps": 50, "train.updates": 600}


def _results(run):
    rows = antcli.evaluate(run).rows
    scores = np.array([r["value"] for r in rows if "moc" in r["metric"] and not r["baseline"]])
    sampled = antcli.sample(run=run)
    futures = [own for alpha in (0.2, 0.3) for own in sampled.futures(alpha).values()]
    for file in (run.folder / "futures").iterdir():
        file.unlink()
    return scores, futures


def run(folder):
    if not (data := real_data()):
        return
    options = {"data": data / "50salads-scnn", "project": folder}
    for name, overrides in {"manta-fast-direct": {}, "the paper's size": _PAPER_SIZE}.items():
        trained = antcli.train("manta-fast-direct", overrides=overrides, **options)
        scores, futures = _results(trained)
        with patch.object(manta, "block_backend", lambda weight: None):
            exact_scores, exact_futures = _results(trained)
        same = np.mean([(a == b).mean() for a, b in zip(futures, exact_futures, strict=True)])
        change = np.abs(scores - exact_scores).max()
        print(f"{name}: {same:.3%} of frames as in float32; a MoC moves by at most {change:.3f}")
