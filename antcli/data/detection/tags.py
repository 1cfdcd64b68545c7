"""The plain table of tags: `video,label[,split]`, with a row for each tag."""

import re
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.data.detection.annotations import Annotated, subset_name
from antcli.data.tables import read_table


def read_tags(path: Path) -> dict[str, Annotated]:
    """A row with an empty label adds a video in which no action occurs."""
    videos: dict[str, Annotated] = {}
    spellings: dict[str, str] = {}
    for line, row in read_table(path, ("video", "label")):
        side = row.get("split", row.get("subset", "train"))
        name, label, subset = row["video"], row["label"], subset_name(side)
        if not name or subset not in ("train", "validation", "test"):
            raise AntcliError(
                f"{path} line {line} has "
                + (f"the split '{subset}'; write train or test." if name else "no video; name one.")
            )
        video = videos.setdefault(name, Annotated(subset))
        if video.subset != subset:
            raise AntcliError(
                f"{path} line {line} puts {name} in {subset}, and an earlier line in "
                f"{video.subset}; choose one."
            )
        if label:
            video.tags.add(spellings.setdefault(label.casefold(), label))
    for label in spellings:
        if (parts := re.split(r"\s*[,;|]\s*", label))[1:] and spellings.keys() & parts:
            raise AntcliError(
                f"{path} has the label '{spellings[label]}', which seems to hold several; "
                "write a row for each tag."
            )
    return videos
