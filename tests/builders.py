"""Small datasets and videos for the tests."""

from fractions import Fraction

import av
import numpy as np

NAMES = ["start", "left", "right", "after_left", "after_right"]
TINY = {"train.epochs": 2, "model.blocks": 1, "model.width": 16, "data.rows": 12}
TINY_OPTIONS = [f"--set={key}={value}" for key, value in TINY.items()]


def make_benchmark(root, videos=8, channels=6):
    """Two folds of a procedure whose branch shows early and decides what follows."""
    random = np.random.default_rng(0)
    for part in ("features", "groundTruth", "splits"):
        (root / part).mkdir(parents=True)
    (root / "mapping.txt").write_text("".join(f"{i} {name}\n" for i, name in enumerate(NAMES)))
    names = [f"v{number}" for number in range(videos)]
    for number, name in enumerate(names):
        branch = number % 2
        labels = np.repeat([0, 1 + branch, 3 + branch], random.integers([5, 25, 40], [9, 35, 60]))
        features = np.eye(channels)[labels] + 0.1 * random.normal(size=(len(labels), channels))
        np.save(root / "features" / f"{name}.npy", features.T.astype(np.float32))
        (root / "groundTruth" / f"{name}.txt").write_text("".join(f"{NAMES[x]}\n" for x in labels))
    halves = names[: videos // 2], names[videos // 2 :]
    for split, sides in enumerate([halves, halves[::-1]], 1):
        for side, members in zip(("test", "train"), sides, strict=True):
            listing = "".join(f"{name}.txt\n" for name in members)
            (root / "splits" / f"{side}.split{split}.bundle").write_text(listing)
    return root


def numbered_picture(number, width=128, height=96):
    """Top: a red quarter, then blue. Bottom: eight bars, the bits of `number` from the left."""
    picture = np.empty((height, width, 3), np.uint8)
    picture[: height // 2] = (40, 40, 200)
    picture[: height // 2, : width // 4] = (200, 40, 40)
    picture[height // 2 :] = 255 * (number >> (8 * np.arange(width) // width) & 1)[:, None]
    return picture


def write_video(path, numbers=range(40), fps=25, draw=numbered_picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("libx264", Fraction(fps), options={"crf": "10"})
        stream.cctx.width, stream.cctx.height = 128, 96
        for number in numbers:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(draw(number))))
        container.mux(stream.encode())
    return path
