"""How many DDIM steps are enough? Run it inside a project, such as the demo's folder.

The answer is a setting, so it is chosen on validation videos, never on test videos.
"""

from statistics import fmean

import antcli

run = antcli.train(overrides={"data.validation": 0.2, "train.epochs": 10})
for steps in (1, 3, 10):
    rows = antcli.evaluate(run, steps=steps).rows
    moc = fmean(r["value"] for r in rows if r["metric"] == "mean_moc" and not r["baseline"])
    print(f"{steps} steps: Mean MoC {moc:.1f}")
