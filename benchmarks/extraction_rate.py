"""I3D on 720p H.264 against real time, and each stage alone, of which the slowest sets the pace."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import antcli
from antcli.extraction.decoding import VideoReader
from antcli.extraction.extractor import Extractor
from antcli.extraction.network_rows import NetworkRows
from antcli.extraction.pipeline import extraction_pools
from antcli.extraction.presets import preset
from benchmarks.extraction import CLIP_SECONDS, film, looped, weights_file
from benchmarks.measure import report, seconds

_LENGTH = 120  # seconds
_AT_ONCE = 4  # videos, as extraction decodes them on 16 cores


def _rate(what, function, length):
    taken = seconds(function, repeats=1, warm=False)
    report(what, taken, note=f"{length / taken:.1f}x real time")


def _decode(*videos):
    def count(video):
        with VideoReader(video) as reader:
            return sum(1 for _ in reader.frames())

    with ThreadPoolExecutor(len(videos)) as pool:
        list(pool.map(count, videos))


def _without_network(extractor, video):
    stub = {"rgb": lambda windows: torch.zeros(len(windows), 1)}
    part = NetworkRows(replace(extractor.parts[0].backbone, encoders=stub))
    with extraction_pools(extractor) as (_, workers), VideoReader(video) as reader:
        list(replace(extractor, parts=[part]).rows_of(reader.frames(), reader, workers))


def _network(extractor, calls):
    """Time the workers of the network, with their stacking and copying."""
    (part,) = extractor.parts
    picture = np.random.default_rng(0).integers(256, size=(256, 455, 3), dtype=np.uint8)
    batch = [[{"rgb": part.backbone.framing.crop(picture)}] * 16] * part.backbone.batch
    with extraction_pools(extractor) as (_, workers):

        def encode(count):
            list(workers.networks.map(part._encode, [batch] * count))

        encode(workers.networks.count)
        _rate("  the network alone", partial(encode, calls), calls * len(batch) * 16 / 25)


def run(folder):
    weights = weights_file(folder)
    clip = film(folder / "clip.mp4", 1280, 720, CLIP_SECONDS, 4_000_000)
    video = looped(clip, folder / "video.mp4", _LENGTH)
    extract = partial(antcli.extract, out=folder / "features", weights=weights, force=True)
    _rate("antcli.extract(), 720p, 10 s, the first call", partial(extract, clip), CLIP_SECONDS)
    _rate("antcli.extract(), 720p, 2 min", partial(extract, video), _LENGTH)
    load = partial(Extractor.load, preset("i3d"), weights=[weights])
    extractor = load()
    report("  loading the network", seconds(load, repeats=1, warm=False))
    is_gpu = extractor.device.type != "cpu"
    part, length = (video, _LENGTH) if is_gpu else (clip, CLIP_SECONDS)
    _rate("  decoding alone", partial(_decode, part), length)
    _rate("  all but the network", partial(_without_network, extractor, part), length)
    _network(extractor, calls=20)
    if not is_gpu:
        return
    long = looped(clip, folder / "long.mp4", 10 * _LENGTH)
    _rate("antcli.extract(), 720p, 20 min", partial(extract, long), 10 * _LENGTH)
    many = [looped(clip, folder / f"{number}.mp4", _LENGTH) for number in range(12)]
    _rate("antcli.extract(), 720p, 12 × 2 min", partial(extract, many), len(many) * _LENGTH)
    several = partial(_decode, *many[:_AT_ONCE])
    _rate(f"  decoding alone, {_AT_ONCE} videos at once", several, _AT_ONCE * _LENGTH)
