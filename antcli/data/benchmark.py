"""The benchmarks' folder layout, read in place: features/ groundTruth/ splits/ mapping.txt."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from os.path import expanduser
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from antcli.core.errors import AntcliError, did_you_mean
from antcli.core.files import is_hidden, read_text
from antcli.core.timebase import TimeBase
from antcli.data.classes import Classes, read_mapping
from antcli.data.folds import Fold
from antcli.data.label_rows import LabelRows
from antcli.data.videos import FeatureSpec, Video, lengths_agree, open_videos

_TEST_LIST = re.compile(r"test\.split([1-9][0-9]*|0)\.bundle")


def features_folder(root: Path, setting: str, split: int) -> Path:
    """`data.features` for a fold. Features fitted per fold are found under `split<k>/`."""
    folder = root / expanduser(setting.replace("{split}", str(split)))  # noqa: PTH111
    per_fold = folder / f"split{split}"
    return per_fold if per_fold.is_dir() else folder


def read_labels(path: Path, known: Classes) -> NDArray[np.int16]:
    """A class on each line -> their positions (frames,)."""
    classes, lengths, number = [], [], 1
    for line, repeats in groupby(read_text(path).splitlines()):
        length = len(list(repeats))
        if name := line.strip().strip('"'):
            position = known.position(name)
            if position is None:
                advice = did_you_mean(name, known.names, "add it there")
                raise AntcliError(
                    f"{path} line {number} has the label '{name[:60]}', which is not in "
                    f"mapping.txt; {advice}"
                )
            classes.append(position)
            lengths.append(length)
        number += length
    if not classes:
        raise AntcliError(f"{path} is empty; write one label for each frame.")
    return np.repeat(np.array(classes, np.int16), lengths)


class Benchmark:
    source: Path | None = None  # the labels, if they are a file or a folder of their own

    def __init__(self, root: Path) -> None:
        if root.name == "groundTruth":
            root = root.parent
        for part in ("mapping.txt", "groundTruth"):
            if not (root / part).exists():
                raise AntcliError(
                    f"{root / part} is missing; name a folder that holds groundTruth/, splits/ "
                    "and mapping.txt with --data (to train) or --truth (to score)."
                )
        self.root = root
        self.classes = read_mapping(root / "mapping.txt")
        self._labels: dict[str, NDArray[np.int16]] = {}

    @cached_property
    def videos(self) -> list[str]:
        files = (self.root / "groundTruth").glob("*.txt")
        return sorted(path.stem for path in files if not is_hidden(path))

    @cached_property
    def splits(self) -> list[int]:
        matches = (_TEST_LIST.fullmatch(path.name) for path in (self.root / "splits").glob("*"))
        return sorted(int(match[1]) for match in matches if match)

    def fold(self, split: int) -> Fold:
        paths = [self.root / "splits" / f"{side}.split{split}.bundle" for side in ("train", "test")]
        train, test = (self._read_list(path) for path in paths)
        if shared := sorted(set(train) & set(test)):
            raise AntcliError(
                f"{shared[0]} is in both {paths[0]} and {paths[1].name}; remove it from one."
            )
        return Fold(train, test)

    def labels_path(self, video: str) -> Path:
        return self.root / "groundTruth" / f"{video}.txt"

    def labels(self, video: str) -> NDArray[np.int16]:
        """The class of each frame (frames,)."""
        if video not in self._labels:
            self._labels[video] = read_labels(self.labels_path(video), self.classes)
        return self._labels[video]

    def with_features(self, setting: str, split: int, videos: Sequence[str]) -> list[str]:
        """Those that are meant to have features."""
        return list(videos)

    def feature_videos(
        self, setting: str, split: int, videos: Sequence[str], spec: FeatureSpec | None = None
    ) -> tuple[dict[str, Video], FeatureSpec]:
        """`setting` is `data.features`. Without `spec`, the files set it."""
        frames = {video: len(self.labels(video)) for video in videos}
        return open_videos(features_folder(self.root, setting, split), frames, spec)

    def labelled_video(self, video: str) -> Video:
        """With its true labels in the place of features."""
        rows = LabelRows(self.labels_path(video), self.labels(video), len(self.classes))
        return Video(video, rows.rows, rows, TimeBase())

    def recognised_video(self, video: str, alpha: float) -> Video:
        """With a recogniser's labels of its first α in the place of features."""
        path = self.root / "recognised" / f"obs{alpha:g}" / f"{video}.txt"
        if not path.is_file():
            raise AntcliError(
                f"{path} is missing; put a recogniser's labels of the first {alpha:g} of each "
                "video there, or choose another --alpha."
            )
        rows = LabelRows(path, read_labels(path, self.classes), len(self.classes))
        frames = len(self.labels(video))
        # A recogniser that was given more of the video has seen the future.
        if not lengths_agree(rows.rows, cut := int(alpha * frames)):
            raise AntcliError(
                f"{path} has {rows.rows} labels, but the first {alpha:g} of {video} is {cut} "
                "frames; write one label for each of those."
            )
        return Video(video, frames, rows, TimeBase())

    def _read_list(self, path: Path) -> list[str]:
        known = set(self.videos)
        videos: dict[str, None] = {}  # an ordered set
        for number, line in enumerate(read_text(path).splitlines(), 1):
            line = line.strip().strip('"')
            if not line or line.startswith("#"):
                continue
            entry = PureWindowsPath(line)  # splits at either kind of slash
            video = entry.name if entry.name in known else entry.stem
            if video not in known:
                advice = did_you_mean(video, known, "add its labels or remove the line")
                raise AntcliError(
                    f"{path} line {number} names '{line[:80]}', which has no file in "
                    f"groundTruth/; {advice}"
                )
            videos[video] = None
        if not videos:
            raise AntcliError(f"{path} is empty; list one video on each line.")
        return list(videos)
