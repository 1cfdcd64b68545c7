"""The plain table of tags: `video,label[,split]`, with a row for each tag."""

from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.data.detection.annotations import Annotated, subset_name
from antcli.data.tables import read_table


def read_tags(path: Path) -> dict[str, Annotated]:
    """A row with an empty label adds a video in which no action occurs."""
    videos: dict[str, Annotated] = {}
    spellings: dict[str, str] = {}
    for line, row in read_table(path, ("video", "label")):
        name, label, subset = row["video"], row["label"], subset_name(row.get("split", "train"))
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
    return videos
