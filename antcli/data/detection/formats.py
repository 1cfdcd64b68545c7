"""Finding a dataset's annotations, in whichever format it has them."""

from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.data.detection.activitynet import read_ground_truth
from antcli.data.detection.annotations import Annotations
from antcli.data.detection.tags import read_tags
from antcli.data.detection.thumos import annotation_files, read_thumos
from antcli.data.detection.wtalc import read_wtalc

_USUAL_NAMES = ("ground_truth.json", "gt.json", "labels.csv", "labels.tsv")


def read_annotations(path: Path) -> Annotations:
    """`path` is a file, or a folder that holds them."""
    if not path.exists():
        raise AntcliError(f"{path} does not exist; name the labels, or a folder that holds them.")
    if path.is_file():
        read = read_ground_truth if path.suffix.lower() == ".json" else read_tags
        return Annotations(path, read(path))
    bundles = [*path.glob("videoname.npy"), *sorted(path.glob("*/videoname.npy"))]
    found = [path / name for name in _USUAL_NAMES if (path / name).is_file()]
    found += [file.parent for file in bundles]
    if len(found) > 1:
        raise AntcliError(f"{found[0]} and {found[1]} both hold labels; name one of them.")
    if bundles:
        return Annotations(found[0], read_wtalc(found[0]))
    if found:
        return read_annotations(found[0])
    if files := annotation_files(path):
        return Annotations(path, read_thumos(files))
    raise AntcliError(
        f"{path} has no labels.csv, ground_truth.json, THUMOS14 text files or W-TALC arrays; "
        "name the labels' file."
    )
