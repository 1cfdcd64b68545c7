"""Which videos are trained on, and which are held out."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from antcli.core.errors import AntcliError
from antcli.core.names import folded
from antcli.core.progress import log

_FOLDS = 5
_SPELLINGS = {"training": "train", "val": "validation", "testing": "test"}


class Fold(NamedTuple):
    train: list[str]
    test: list[str]


class Placed(Protocol):
    @property
    def video(self) -> str: ...
    @property
    def group(self) -> str: ...
    @property
    def split(self) -> str: ...


def subset_name(text: str) -> str:
    return _SPELLINGS.get(text.strip().lower(), text.strip().lower())


def make_folds(rows: Iterable[Placed], seed: int, source: object) -> dict[int, Fold]:
    """The split that the rows state, or else up to five folds that keep each group on one side."""
    sides, groups = defaultdict(set), defaultdict(set)
    for row in rows:
        sides[row.split].add(row.video)
        groups[(folded(row.group), "") if row.group else ("", row.video)].add(row.video)
    if "" not in sides:
        test = sides["test"] or sides["validation"]
        if not sides["train"]:
            raise AntcliError(f"{source} has no video in the split 'train'; add some.")
        if both := sorted(sides["train"] & test):
            raise AntcliError(f"{source} has {both[0]} on both sides of its split; choose one.")
        if sides["test"] and sides["validation"]:
            log.warning("%s has test videos, so its validation videos are unused.", source)
        return {1: Fold(sorted(sides["train"]), sorted(test))}
    if len(groups) == 1 and len(sides[""]) > 1:
        raise AntcliError(
            f"All videos of {source} are of one group, so none can be held out; "
            "remove the column 'group', or add a column 'split'."
        )
    if len(groups) == 1:
        return {1: Fold(sorted(sides[""]), [])}
    members = sorted(map(sorted, groups.values()))
    shuffled = [members[index] for index in np.random.default_rng(seed).permutation(len(members))]
    tests = shuffled[:_FOLDS]
    for videos in shuffled[_FOLDS:]:
        min(tests, key=len).extend(videos)
    return {k: Fold(sorted(sides[""] - {*test}), sorted(test)) for k, test in enumerate(tests, 1)}
