"""A video's feature rows and their times, from one file, a file for each stream, or a bundle."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from antcli.core.errors import AntcliError, did_you_mean, first_and_more
from antcli.core.files import files_under
from antcli.core.names import Names
from antcli.core.progress import log
from antcli.core.timebase import TimeBase
from antcli.data.detection.wtalc import read_array, video_names
from antcli.data.features import SUFFIXES, BundledFeatures, FeatureFile
from antcli.data.videos import FeatureSpec

Parts = Sequence[FeatureFile]  # RGB, then flow; or one file with all channels
_DOUBTFUL_GAP, _WRONG_GAP = 0.02, 0.1  # between the features' duration and the stated one
_STREAMS = ("rgb", "flow")
_STREAM_SUFFIX = re.compile(r"(.+)[_-](rgb|flow)")


@dataclass(frozen=True)
class Snippets:
    parts: Parts
    time_base: TimeBase  # in seconds
    duration: float

    @property
    def rows(self) -> int:
        return min(part.rows for part in self.parts)

    def read(self) -> NDArray[np.float32]:
        """(rows, channels)."""
        return np.concatenate([part.read(slice(self.rows)) for part in self.parts], axis=1)


def group_streams(files: Iterable[Path]) -> dict[str, list[Path]]:
    """By video. `x_rgb.npy` goes with `x_flow.npy`, and `rgb/x.npy` with `flow/x.npy`."""
    found: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    files = list(files)
    stems = {file.stem for file in files}
    for file in files:
        name, stream = file.stem, file.parent.name.lower()
        match = _STREAM_SUFFIX.fullmatch(name)
        # A lone `x_rgb` may be the video's own name.
        if match and all(f"{name[: match.start(2)]}{each}" in stems for each in _STREAMS):
            name, stream = match.groups()
        found[name].append((stream, file))
    for parts in found.values():
        parts.sort(reverse=True)
        if parts[1:] and tuple(stream for stream, _ in parts) != _STREAMS:
            raise AntcliError(f"{parts[0][1]} and {parts[1][1]} share a name; rename one.")
    return {name: [file for _, file in parts] for name, parts in found.items()}


def index_features(folder: Path) -> dict[str, list[Path]]:
    """By video, from anywhere under `folder`."""
    files = files_under(folder) if folder.is_dir() else ()
    return group_streams(file for file in files if file.suffix in SUFFIXES)


def find_parts(folder: Path, videos: Sequence[str], labels: Path) -> dict[str, Parts]:
    """The features of `videos`, from anywhere under `folder`, or else from W-TALC's bundle."""
    stem = labels.resolve().name.removesuffix("-Annotations")
    bundle = labels.resolve().parent / f"{stem}-I3D-JOINTFeatures.npy"
    bundle = folder if folder.is_file() else bundle
    if (labels / "videoname.npy").is_file() and bundle.is_file():
        return _bundled(bundle, video_names(labels), videos)
    index = index_features(folder)
    known = Names(index)
    names = {video: name for video in videos if (name := known.find(video))}
    if missing := [video for video in videos if video not in names]:
        advice = "run `antcli extract`, or point `--set data.features=FOLDER` at them"
        which = first_and_more([f"'{video}'" for video in missing])
        raise AntcliError(
            f"{folder} has no features for {which}; {did_you_mean(missing[0], index, advice)}"
        )
    owners: dict[str, str] = {}
    for video, name in names.items():
        if owners.setdefault(name, video) != video:
            raise AntcliError(
                f"'{owners[name]}' and '{video}' in {labels} both mean {index[name][0]}; "
                "give each video one name."
            )
    return {
        video: [FeatureFile.open(file) for file in index[name]] for name, video in owners.items()
    }


def _bundled(bundle: Path, names: Sequence[str], videos: Sequence[str]) -> dict[str, Parts]:
    arrays: Any = read_array(bundle)
    if arrays.shape[:1] != (len(names),) or any(np.ndim(array) != 2 for array in arrays):
        raise AntcliError(f"{bundle} does not hold an array for each of the {len(names)} videos.")
    by_name = dict(zip(names, map(np.asarray, arrays), strict=True))
    return {
        v: [BundledFeatures(bundle / v, by_name[v].shape, None, array=by_name[v])] for v in videos
    }


def common_spec(videos: Iterable[Parts]) -> FeatureSpec:
    """As most videos have it. The channels are the axis whose size the files agree on."""
    votes: Counter[FeatureSpec] = Counter()
    videos = list(videos)
    for axis in (1, 0):  # a tie goes to rows × channels
        for parts in videos:
            spec = FeatureSpec.plain(sum(part.stored_shape[axis] for part in parts), axis == 0)
            if not (record := parts[0].record):
                votes[spec] += 1
            elif axis:
                votes[spec.model_copy(update={"recipe": record.recipe})] += 1
    return votes.most_common(1)[0][0]


def _oriented(name: str, parts: Parts, spec: FeatureSpec) -> Parts:
    widths = [part.stored_shape[not spec.channels_first] for part in parts]
    if sum(widths) != spec.channels:  # the other way round, or wrong
        widths = [spec.channels // len(parts)] * len(parts)
    specs = (spec.model_copy(update={"channels": width}) for width in widths)
    parts = [each.fitted(part) for each, part in zip(specs, parts, strict=True)]
    if abs(parts[0].rows - parts[-1].rows) > 2:
        raise AntcliError(
            f"{parts[0].path} has {parts[0].rows} rows, but {parts[-1].path} has "
            f"{parts[-1].rows}; use both streams of {name} at one rate."
        )
    return parts


def row_seconds(
    videos: Mapping[str, Parts], durations: Mapping[str, float | None], spec: FeatureSpec
) -> float:
    """For features without a record: the step that best explains the stated durations."""
    known = [(_oriented(v, videos[v], spec)[0].rows, d) for v in videos if (d := durations[v])]
    if not known:
        raise AntcliError(
            f"{next(iter(videos.values()))[0].path} has no record of its rate, and the labels "
            "state no durations; give `--set data.seconds_per_row=SECONDS`."
        )
    longest = sorted(known)[len(known) // 2 :]  # where a dropped tail matters least
    step = median(duration / rows for rows, duration in longest)
    if all(abs(duration / step - rows) < 0.02 for rows, duration in longest):
        return round(step, 6)
    # Row counts were rounded one way, which biases the ratio; real rates are simple fractions.
    slack = step / median(rows for rows, _ in longest)
    fractions = (Fraction(step).limit_denominator(most) for most in range(1, 1000))
    return float(next((each for each in fractions if each and abs(each - step) <= slack), step))


def open_snippets(
    name: str, parts: Parts, spec: FeatureSpec, seconds_per_row: float, stated: float | None = None
) -> Snippets:
    """`stated` is the duration that the labels give, if any."""
    parts = _oriented(name, parts, spec)
    if record := parts[0].record:
        snippets = Snippets(parts, record.time_base, record.duration)
    else:
        rows = min(part.rows for part in parts)
        snippets = Snippets(parts, TimeBase().scaled(seconds_per_row), rows * seconds_per_row)
    gap = abs(snippets.duration - stated) if stated else 0
    if stated and gap > max(3 * snippets.time_base.step, 1, _DOUBTFUL_GAP * stated):
        message = (
            f"{parts[0].path} covers {snippets.duration:.1f} s in {snippets.rows} rows, but the "
            f"labels say that {name} lasts {stated:.1f} s; correct "
            f"{'the duration' if record else 'that or data.seconds_per_row'}."
        )
        if gap > _WRONG_GAP * stated:
            raise AntcliError(message)
        log.warning("%s", message)
    return replace(snippets, duration=stated or snippets.duration)
