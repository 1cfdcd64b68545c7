"""Streaming one video through a backbone into a feature file."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import repeat

import numpy as np
import torch
from numpy.typing import NDArray

from antcli.core.progress import Advance
from antcli.data.features import write_features
from antcli.data.records import FeatureRecipe, FeatureRecord
from antcli.extraction.backbones import Backbone
from antcli.extraction.decoding import VideoReader, resample
from antcli.extraction.folder import FeatureFolder, Job
from antcli.extraction.pictures import Framer, Picture
from antcli.extraction.windows import batches, windows
from antcli.nn.workers import Workers


def extract_video(
    job: Job,
    folder: FeatureFolder,
    recipe: FeatureRecipe,
    backbone: Backbone,
    pool: Workers,
    advance: Advance,
) -> None:
    """This thread decodes while the pool's threads run the network. Advances by seconds."""

    @torch.inference_mode()
    def encode(batch: list[list[Picture]]) -> NDArray[np.float32]:
        return backbone.encode(torch.from_numpy(np.array(batch))).cpu().numpy()

    with VideoReader(job.video) as reader:
        fps = Fraction(str(recipe.fps)) if recipe.fps else reader.fps
        source = folder.describe(job.video, float(reader.fps))
        framer = Framer(backbone.framing, reader.pixel_aspect)

        def pictures() -> Iterator[Picture]:
            for frame, repeats in resample(reader.frames(), fps):
                yield from repeat(framer(frame), repeats)
                advance(float(repeats / fps))

        def describe(rows: int, channels: int) -> FeatureRecord:
            return FeatureRecord(
                **recipe.model_dump(exclude={"fps"}),
                fps=float(fps),
                native_fps=recipe.fps is None,
                duration=reader.seconds,
                rows=rows,
                channels=channels,
                source=source,
            )

        work = batches(windows(pictures(), recipe.window, recipe.stride), backbone.batch)
        write_features(job.target, pool.map(encode, work), describe)
