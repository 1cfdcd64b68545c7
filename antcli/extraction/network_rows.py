"""Stream frames through a backbone, overlapping decoding, scaling, flow and the network."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import batched, chain, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from antcli.data.records import Stream
from antcli.extraction.backbones import Backbone
from antcli.extraction.containers import UnreadableVideoError
from antcli.extraction.flow import load_flow
from antcli.extraction.pictures import Footage, Picture
from antcli.extraction.timing import Timed, rate_of, resample
from antcli.extraction.windows import padded, windows
from antcli.extraction.workers import LIVE, Workers
from antcli.runtime.threads import ThreadPool

# Holds each stream's input for one frame, or None if the frame lies between windows.
type Inputs = dict[Stream, NDArray[Any]] | None

# A GPU takes thousands of frames a second. With a job for each, threads would queue for the GIL.
_FRAMES_PER_JOB = 4


class _Mark(Enum):
    """Stands for a frame that is not scaled."""

    UNUSED = auto()
    REPEATED = auto()


class NetworkRows:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone, self.recipe = backbone, backbone.recipe
        names = (str(dtype).removeprefix("torch.") for dtype in backbone.dtypes)
        self.precision = "+".join(dict.fromkeys(names))
        self.flow = load_flow(self.recipe.flow, backbone.device) if self.recipe.flow else None

    @cached_property
    def channels(self) -> int:
        sides = self.recipe.size, self.recipe.size
        blank = {"rgb": np.zeros((*sides, 3), np.uint8), "flow": np.zeros((*sides, 2), np.float32)}
        return int(self._encode([[blank] * self.recipe.window]).shape[1])

    def taken[T](self, frames: Iterable[Timed[T]], video: Footage) -> Iterator[T | None]:
        """Yield the frame at each tick of the recipe's rate, or None if it lies between windows."""
        recipe = self.recipe
        ticks = resample(frames, rate_of(recipe.fps, video.fps))
        for number, frame in enumerate(padded(ticks, recipe.window, recipe.centred)):
            yield frame if number % recipe.stride < recipe.frames_seen else None

    def rows(
        self, frames: Iterable[Timed[Any]], video: Footage, workers: Workers
    ) -> Iterator[NDArray[np.float32]]:
        recipe = self.recipe
        pictures = self._pictures(video, self.taken(frames, video), workers)
        clips = windows(self._inputs(pictures, workers.frames), recipe.window, recipe.stride)
        work = batched(clips, 1 if workers is LIVE else self.backbone.batch, strict=False)
        for block in workers.networks.map(self._encode, work):
            if not np.isfinite(block).all():
                is_exact = self.precision == "float32"
                fix = "check the weights" if is_exact else "extract it with --precision float32"
                raise UnreadableVideoError(video.path, "has features that overflow", fix)
            yield from block

    def _pictures(
        self, video: Footage, frames: Iterable[Any], workers: Workers
    ) -> Iterator[Picture | None]:
        """Scale each of `frames` that a row needs. A repeated frame gives the same array again."""
        framing = self.backbone.framing

        def marked() -> Iterator[Any]:
            previous = None
            for frame in frames:
                if frame is None:
                    yield _Mark.UNUSED
                else:
                    yield _Mark.REPEATED if frame is previous else frame
                    previous = frame

        def scale(group: Sequence[Any]) -> list[Picture | _Mark]:
            return [f if isinstance(f, _Mark) else framing.scale(video.pixels(f)) for f in group]

        groups = batched(marked(), 1 if workers is LIVE else _FRAMES_PER_JOB, strict=False)
        latest = None
        for picture in chain.from_iterable(workers.frames.map(scale, groups)):
            latest = latest if isinstance(picture, _Mark) else picture
            yield None if picture is _Mark.UNUSED else latest

    def _inputs(self, pictures: Iterable[Picture | None], pool: ThreadPool) -> Iterator[Inputs]:
        crop, flow = self.backbone.framing.crop, self.flow
        if flow is None:
            return (None if picture is None else {"rgb": crop(picture)} for picture in pictures)
        recipe = self.backbone.recipe

        def with_flow(job: tuple[int, tuple[Picture | None, Picture | None]]) -> Inputs:
            number, (picture, following) = job
            if picture is None or number % recipe.stride >= recipe.window:
                return None
            # A repeated frame does not move; nor does the last, or one before a change of shape.
            if following is None or following is picture or following.shape != picture.shape:
                motion = np.zeros((*picture.shape[:2], 2), np.float32)
            else:
                motion = flow(picture, following)
            return {"rgb": crop(picture), "flow": crop(motion)}

        return pool.map(with_flow, enumerate(pairwise(chain(pictures, [None]))))

    @torch.inference_mode()
    def _encode(self, batch: Sequence[list[Any]]) -> NDArray[np.float32]:
        parts = [
            encoder(self._stacked([frame[stream] for window in batch for frame in window]))
            for stream, encoder in self.backbone.encoders.items()
        ]
        return torch.cat(parts, dim=1).cpu().numpy()

    def _stacked(self, inputs: Sequence[NDArray[Any]]) -> torch.Tensor:
        """Stack the frames of whole windows to (windows, frames, size, size, channels).

        torch copies them all without the GIL. It reuses pinned memory, which a GPU reads directly.
        """
        frames, is_pinned = [*map(torch.from_numpy, inputs)], self.backbone.device.type == "cuda"
        shape = len(frames), *frames[0].shape
        stack = torch.empty(shape, dtype=frames[0].dtype, pin_memory=is_pinned)
        return torch.stack(frames, out=stack).view(-1, self.recipe.window, *shape[1:])
