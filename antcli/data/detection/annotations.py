"""What is known of each video: its tags, and if the format has them, their times."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.core.segments import Segment
from antcli.data.folds import subset_name


@dataclass
class AnnotatedVideo:
    subset: str
    duration: float | None = None
    tags: set[str] = field(default_factory=set)
    segments: list[Segment] = field(default_factory=list)
    ambiguous: list[Segment] = field(default_factory=list)  # THUMOS14's doubtful spans

    def add(self, segment: Segment) -> None:
        self.segments.append(segment)
        self.tags.add(segment.label)


@dataclass(frozen=True)
class Annotations:
    source: Path
    videos: dict[str, AnnotatedVideo]

    def subset(self, name: str, option: str) -> list[str]:
        """Its videos. `option` is where the user gave the name."""
        subsets = self._subsets()
        if subset_name(name) not in subsets:
            raise AntcliError(
                f"{option} '{name}' matches no labelled video in {self.source}; use "
                f"{' or '.join(repr(known) for known in subsets)}."
            )
        return subsets[subset_name(name)]

    def default_training(self) -> str:
        """THUMOS14 trains on its validation videos."""
        name = self.first_of(("train", "validation")) or self._only("data.train_subset")
        if name == "test":
            raise AntcliError(f"{self.source} labels only test videos; add those to train on.")
        return name

    def default_test(self) -> str:
        """ActivityNet is scored on its validation videos, since its test labels are secret."""
        return self.first_of(("test", "validation")) or self._only("--subset")

    def _subsets(self) -> dict[str, list[str]]:
        videos = defaultdict(list)
        for name, video in self.videos.items():
            videos[video.subset].append(name)
        labelled = {video.subset for video in self.videos.values() if video.tags}
        if not labelled:
            raise AntcliError(f"{self.source} labels no video; name another file.")
        return {subset: names for subset, names in videos.items() if subset in labelled}

    def first_of(self, names: Iterable[str]) -> str | None:
        return next((name for name in names if name in self._subsets()), None)

    def _only(self, option: str) -> str:
        first, *others = self._subsets()
        if others:
            listed = ", ".join([first, *others])
            raise AntcliError(f"{self.source} has the subsets {listed}; choose one with {option}.")
        return first
