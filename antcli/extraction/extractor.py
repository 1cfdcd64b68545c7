"""Turn timed frames into feature rows, in the same way for a file and for a live source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from antcli.core.array_types import Floats32
from antcli.core.timebase import TimeBase
from antcli.data.joining import finished_rows
from antcli.data.records import FeatureRecipe, leading
from antcli.extraction.motion import MotionRows
from antcli.extraction.pictures import Footage
from antcli.extraction.presets import Request
from antcli.extraction.timing import Timed
from antcli.extraction.workers import LIVE, Workers
lazy from antcli.extraction.backbones import load_backbone
lazy from antcli.extraction.network_rows import NetworkRows
lazy from antcli.runtime.devices import choose_device

type Frames = Iterable[Timed[Any]]


class Part(Protocol):
    """The maker of one preset's rows."""

    @property
    def recipe(self) -> FeatureRecipe: ...
    @property
    def precision(self) -> str: ...
    @property
    def channels(self) -> int: ...
    def taken[T](self, frames: Iterable[Timed[T]], video: Footage) -> Iterator[T | None]: ...
    def rows(self, frames: Frames, video: Footage, workers: Workers) -> Iterator[Floats32]: ...


@dataclass(frozen=True)
class Extractor:
    parts: Sequence[Part]
    device: Any = None  # the networks' `torch.device`, if there are any

    @classmethod
    def load(
        cls,
        request: Request,
        device: str = "auto",
        weights: Sequence[Path] = (),
        precision: str = "auto",
    ) -> Extractor:
        """Load the networks that `request` needs. Without any, torch is not imported."""
        parts, chosen = list[Part](), None
        for each in request.parts or [request]:
            if each.backbone == "motion":
                parts.append(MotionRows(each.completed()))
            else:
                chosen = choose_device(device)
                parts.append(NetworkRows(load_backbone(each, weights, precision, chosen)))
        return cls(parts, chosen)

    @property
    def recipe(self) -> FeatureRecipe:
        return FeatureRecipe.joined([part.recipe for part in self.parts])

    @property
    def precision(self) -> str:
        return "+".join(dict.fromkeys(part.precision for part in self.parts))

    def rows_of(
        self,
        frames: Frames,
        video: Footage,
        workers: Workers = LIVE,
        again: Callable[[], Frames] | None = None,
    ) -> Iterator[Floats32]:
        """Yield each row (channels,) of the `frames` of `video`.

        Without `workers`, nothing is batched or read ahead. A row then comes with the frame after
        its last, which shows that no later one takes that one's place.
        With `workers`, joined presets read ahead by different amounts. `again` gives each of them
        a pass of its own over the frames, so that none have to be held in memory.
        """
        lead, count = leading([part.recipe for part in self.parts]), len(self.parts)
        if again or count == 1:
            passes = [again() if again and n != lead else frames for n in range(count)]
        else:
            passes = [*tee(frames, count)]
        streams = [p.rows(own, video, workers) for p, own in zip(self.parts, passes, strict=True)]
        bases = [part.recipe.time_base_at(float(video.fps)) for part in self.parts]
        if count == 1:
            return streams[0]
        return _joined(streams, bases, lead, [part.channels for part in self.parts])


def _joined(
    streams: Sequence[Iterator[Floats32]],
    bases: Sequence[TimeBase],
    lead: int,
    widths: Sequence[int],
) -> Iterator[Floats32]:
    """Put beside each row of the stream `lead` the latest finished row of every other, or zeros."""
    latest, taken = [np.zeros(width, np.float32) for width in widths], [0] * len(streams)
    for number, row in enumerate(streams[lead]):
        latest[lead] = row
        for n in (n for n in range(len(streams)) if n != lead):
            finished = int(finished_rows(bases[n], bases[lead], np.array(number)))
            for _ in range(taken[n], finished):
                latest[n] = next(streams[n], latest[n])
            taken[n] = finished
        yield np.concatenate(latest)
