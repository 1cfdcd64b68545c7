"""Each network under `--precision auto` against float32, on a window of each real clip.

python -m benchmarks.extraction_precision WEIGHTS PRESET...
"""

import sys
import time
from collections import deque
from itertools import batched, islice
from pathlib import Path

import numpy as np
import torch

from antcli.extraction.decoding import VideoReader
from antcli.extraction.extractor import Extractor
from antcli.extraction.presets import preset
from antcli.runtime.threads import device_pool
from benchmarks.measure import real_data, report

_SIZE = 224
_MOST_PIXELS = 15 * _SIZE**2  # for each image model, which bounds its time


def agreement(rows, exact, weights=None):
    """Describe how near `rows` are to `exact`. I3D's `weights` may have Kinetics' classifier."""
    note = f"lowest cosine {torch.cosine_similarity(rows, exact).min():.4f}"
    tensors = torch.load(weights, weights_only=False) if weights else {}
    if "logits.conv3d.weight" not in tensors:
        return note
    weight, bias = tensors["logits.conv3d.weight"].flatten(1), tensors["logits.conv3d.bias"]
    found, expected = ((x @ weight.T + bias).softmax(dim=1) for x in (rows, exact))
    # How much likelier float32 finds its own class than the one that was found
    margins = expected.amax(dim=1) - expected.gather(1, found.argmax(dim=1, keepdim=True))[:, 0]
    note += f", same class in {int((margins == 0).sum())} of {len(rows)}"
    return note + (f", else within {margins.max():.2f}" if margins.any() else "")


def _real_windows(part):
    data, framing, count = real_data(), part.backbone.framing, part.recipe.window
    clips = [*data.glob("videos/*.mp4"), *data.glob("videos/*.gif"), *data.glob("gmdcsa24/*.mp4")]
    clips = sorted([*clips, *data.glob("jigsaws-suturing/videos/*[BEI]001.mp4")], reverse=True)
    if count == 1:
        clips = clips[:: -(-len(clips) * part.recipe.size**2 // _MOST_PIXELS)]
    for clip in clips:
        with VideoReader(clip) as video:
            frames = deque(islice(part.taken(video.frames(), video), 3 * count), count)
            yield np.stack([framing.crop(framing.scale(video.pixels(frame))) for frame in frames])


def _plain_windows():
    """Black, white, grey, dark, flashing and noise footage."""
    shape = 16, _SIZE, _SIZE, 3
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    flashing = np.zeros(shape, np.uint8)
    flashing[::2] = 255
    return [*(np.full(shape, v, np.uint8) for v in (0, 255, 128)), noise // 32, flashing, noise]


def _timed(part, windows):
    """Return the rows of `windows` and the seconds that they take, after a first call."""
    encode = torch.inference_mode()(part.backbone.encoders["rgb"])
    batches = batched(windows, part.backbone.batch, strict=False)
    work = [torch.from_numpy(np.stack(batch)) for batch in batches]
    with device_pool(part.backbone.device) as pool:
        encode(work[0][:1])
        started = time.perf_counter()
        rows = torch.cat([*pool.map(encode, work)]).cpu()
        return rows, time.perf_counter() - started


def compare(weights, *names):
    for name in names:
        ours, exact = (
            Extractor.load(preset(name), weights=[Path(weights)], precision=precision).parts[0]
            for precision in ("auto", "float32")
        )
        what = f"{name.removeprefix('timm:')[:24]}, {ours.precision}"
        if ours.precision == "float32":
            print(f"{what}: auto has nothing cheaper", flush=True)
            continue
        footage = {"real": [*_real_windows(ours)]}
        if name == "i3d":
            footage["featureless"] = _plain_windows()
        for kind, windows in footage.items():
            (rows, taken), (expected, baseline) = _timed(ours, windows), _timed(exact, windows)
            note = agreement(rows, expected, weights if (name, kind) == ("i3d", "real") else None)
            capability = torch.backends.cpu.get_cpu_capability()
            report(f"{what}, {capability}, {len(rows)} {kind} rows", taken, baseline, note)


if __name__ == "__main__":
    compare(*sys.argv[1:])
