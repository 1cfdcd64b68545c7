"""Decoding only the frames that rows need, against decoding them all."""

from fractions import Fraction
from functools import partial
from unittest.mock import patch

import antcli
from antcli.extraction import pipeline
from antcli.extraction.decoding import VideoReader
from antcli.extraction.skipping import SkippingReader
from antcli.extraction.timing import resample
from benchmarks.measure import report, seconds

_RESNET = "timm:resnet18.a1_in1k"


def _decode(video, rate=None):
    needs = [lambda frames, _: resample(frames, Fraction(rate))]
    with SkippingReader(video, needs) if rate else VideoReader(video) as reader:
        for _ in reader.frames():
            pass


def compare(videos, folder):
    for name, video in videos.items():
        baseline = seconds(partial(_decode, video), repeats=2, warm=False)
        for rate in (0.5, 2, 5):
            ours = seconds(partial(_decode, video, rate), repeats=2, warm=False)
            report(f"decoding for {rate} rows a second, {name}", ours, baseline)
    name, video = next(iter(videos.items()))
    options = {"out": folder / "skipping", "preset": _RESNET, "fps": 0.5, "force": True}
    extract = partial(antcli.extract, video, **options)
    ours = seconds(extract, repeats=1)
    with patch.object(pipeline, "SkippingReader", lambda path, **_: VideoReader(path)):
        baseline = seconds(extract, repeats=1, warm=False)
    report(f"ResNet-18 at 0.5 fps, {name}", ours, baseline)
