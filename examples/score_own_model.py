"""Score the futures of a model of your own. Run it inside a project, such as the demo's folder.

The model here guesses a class for each future, and holds it from the first frame to the last.
"""

from pathlib import Path

import numpy as np

import antcli

classes = [int(line.split()[0]) for line in Path("mapping.txt").read_text().splitlines()]
random = np.random.default_rng(0)
futures = {}
for entry in Path("splits/test.split1.bundle").read_text().split():
    frames = len(Path("groundTruth", entry).read_text().splitlines())
    futures[Path(entry).stem] = random.choice(classes, size=(25, 1)).repeat(frames, axis=1)
np.savez_compressed("guesses.npz", **futures)

for row in antcli.evaluate(predictions="guesses.npz", truth=".", alpha=0.3, beta=0.5).rows:
    if row["split"] == "mean":
        print(f"{row['model']:12} {row['metric']:10} {row['value']:6.2f}")
