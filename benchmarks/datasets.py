"""Generated data of a real benchmark's size. Times do not depend on the values."""

import numpy as np

CLASSES, CHANNELS = 48, 2048  # Breakfast's


def make_benchmark(root, train, test, channels=CHANNELS):
    """One fold, with videos of the lengths in `train` and `test`."""
    random = np.random.default_rng(0)
    for part in ("features", "groundTruth", "splits"):
        (root / part).mkdir(parents=True)
    (root / "mapping.txt").write_text("".join(f"{i} c{i}\n" for i in range(CLASSES)))
    for side, lengths in {"train": train, "test": test}.items():
        names = [f"{side}{number}" for number in range(len(lengths))]
        (root / "splits" / f"{side}.split1.bundle").write_text("\n".join(names))
        for name, frames in zip(names, lengths, strict=True):
            labels = random.integers(CLASSES, size=7)[np.arange(frames) * 7 // frames]
            (root / "groundTruth" / f"{name}.txt").write_text("".join(f"c{x}\n" for x in labels))
            features = random.random((channels, frames), np.float32)
            np.save(root / "features" / f"{name}.npy", features)
    return root
