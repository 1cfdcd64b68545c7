"""The data of an anticipation run: a benchmark's folder, or a user's own labels made to look so."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from antcli.core.errors import AntcliError
from antcli.core.names import folded
from antcli.core.segments import Segment
from antcli.data.assembly101 import Assembly101
from antcli.data.benchmark import Benchmark
from antcli.data.classes import Classes
from antcli.data.features import FeatureFile
from antcli.data.folds import Fold, make_folds
from antcli.data.labels.formats import find_labels
from antcli.data.labels.timelines import BACKGROUND, flattened
from antcli.data.snippets import common_spec
from antcli.data.videos import FeatureSpec, Video
from antcli.methods.training import DataSettings
from antcli.workflows.own_labels import OwnLabels, own_labels


def open_dataset(
    root: Path, labels: Path | None, data: DataSettings, seed: int | None, report: bool = False
) -> Benchmark:
    """`seed` draws the folds of labels that state none; `report` logs what is odd in them."""
    if not labels and (root.name == "groundTruth" or (root / "groundTruth").is_dir()):
        return Benchmark(root)
    if not labels and (root / "actions.csv").is_file():
        return Assembly101(root)
    if not (source := labels or find_labels(root)):
        raise AntcliError(
            f"{root.resolve()} has neither labels.csv nor groundTruth/; write a table of video, "
            "start, end and label there, "
            "name another folder, or train another recipe, as eatr."
        )
    own = own_labels(source, root, data)
    own.reported() if report else own.sound()
    return OwnDataset(root, source, own, data.seconds_per_row, seed)


class OwnDataset(Benchmark):
    """Frames are the video's own, or for features without a record, the rows."""

    def __init__(
        self, root: Path, source: Path, own: OwnLabels, seconds_per_row: float, seed: int | None
    ) -> None:
        self.root, self.source, self._marks, self._seed = root, source, own.marks, seed
        if paired := [video.parts for video in own.videos.values() if video.parts[1:]]:
            raise AntcliError(
                f"Anticipation takes one file a video; join {paired[0][0].path} and its flow."
            )
        spec = common_spec(video.parts for video in own.videos.values())
        self._spec = spec.model_copy(update={"labels_per": "video frame" if spec.recipe else "row"})
        self._videos = {
            name: self._spec.video(name, video.parts[0]).timed(seconds_per_row)
            for name, video in own.videos.items()
        }
        segments: dict[str, list[Segment]] = defaultdict(list)
        timed = {mark.video for mark in own.marks if mark.start is not None}
        # A tag on a whole video says nothing of when, but it may stand beside labels that do.
        for mark in (
            m for m in own.marks if m.label and (m.start is not None or m.video not in timed)
        ):
            label = BACKGROUND if folded(mark.label) == BACKGROUND else mark.label
            segments[mark.video].append(Segment(label, *mark.span()))
        if not segments:
            raise AntcliError(f"{source} labels no action; add some.")
        # A frame has the label of its middle, so a gap shorter than a frame may vanish.
        self._runs = {}
        for name, video in self._videos.items():
            timeline = flattened(segments[name], own.videos[name].duration)
            starts = np.ceil(np.array([s.start for s in timeline]) * video.rate - 0.5 - 1e-6)
            counts = np.diff(starts.clip(0, video.frames), append=video.frames).astype(int)
            self._runs[name] = [(s.label, n) for s, n in zip(timeline, counts, strict=True) if n]
        names = {label for runs in self._runs.values() for label, _ in runs}
        names |= {segment.label for found in segments.values() for segment in found}
        self.classes = Classes(ids=tuple(range(len(names))), names=tuple(sorted(names)))

    @cached_property
    def videos(self) -> list[str]:
        return sorted(self._videos)

    @cached_property
    def _folds(self) -> dict[int, Fold]:
        if self._seed is None and not self._marks[0].split:
            return {}
        return make_folds(self._marks, self._seed or 0, self.source)

    @cached_property
    def splits(self) -> list[int]:
        return list(self._folds)

    def fold(self, split: int) -> Fold:
        return self._folds[split]

    def labels_path(self, video: str) -> Path:
        return self.source or self.root

    def labels(self, video: str) -> NDArray[np.int16]:
        names, counts = zip(*self._runs[video], strict=True)
        return np.repeat(np.array([*map(self.classes.position, names)], np.int16), counts)

    def labelled_video(self, video: str) -> Video:
        return replace(super().labelled_video(video), rate=self._videos[video].rate)

    def feature_videos(
        self, setting: str, split: int, videos: Sequence[str], spec: FeatureSpec | None = None
    ) -> tuple[dict[str, Video], FeatureSpec]:
        opened = {name: self._videos[name] for name in videos}
        for file in (v.features for v in opened.values() if isinstance(v.features, FeatureFile)):
            (spec or self._spec).fitted(file)
        return opened, spec or self._spec
