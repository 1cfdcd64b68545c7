"""The JSON record beside each feature file: how its rows were made, and from what."""

import json
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from antcli.core.errors import AntcliError, require_format
from antcli.core.files import read_text
from antcli.core.settings import Settings
from antcli.core.timebase import TimeBase

FORMAT_VERSION = 1


class FeatureRecipe(Settings):
    """All that decides the rows of a video. Features go together only if their recipes agree."""

    backbone: str
    weights: str  # SHA-256 of the tensors, whatever file they came in
    streams: tuple[Literal["rgb"], ...]
    fps: float | None = Field(gt=0)  # None keeps each video's own rate
    window: int = Field(ge=1)
    stride: int = Field(ge=1)
    size: int = Field(ge=1)  # the side of the square that the network sees

    def differences(self, other: "FeatureRecipe") -> str:
        """Such as "fps 15.0 against 25.0"; empty if there are none."""
        return ", ".join(
            f"{key} {_brief(key, mine)} against {_brief(key, theirs)}"
            for key in FeatureRecipe.model_fields
            if (mine := getattr(self, key)) != (theirs := getattr(other, key))
        )


def _brief(key: str, value: object) -> str:
    if isinstance(value, tuple):
        return "+".join(value)
    if key == "fps" and value is None:
        return "native"
    return str(value)[:12] if key == "weights" else str(value)


class Source(Settings):
    """The video behind a feature file."""

    path: str  # relative to the features folder
    sha256: str
    size: int
    modified_ns: int  # with `size`, spares hashing a file that nobody has touched
    fps: float = Field(gt=0)


class FeatureRecord(FeatureRecipe):
    format_version: int = FORMAT_VERSION
    fps: float = Field(gt=0)
    native_fps: bool
    duration: float = Field(gt=0)
    rows: int
    channels: int
    source: Source

    @property
    def recipe(self) -> FeatureRecipe:
        fields = self.model_dump(include=set(FeatureRecipe.model_fields))
        return FeatureRecipe.model_validate(fields | ({"fps": None} if self.native_fps else {}))

    @property
    def time_base(self) -> TimeBase:
        """The rows in seconds."""
        return TimeBase(step=self.stride, span=self.window).scaled(1 / self.fps)


def record_path(features: Path) -> Path:
    return features.with_suffix(".json")


def read_record(features: Path) -> FeatureRecord | None:
    """The record beside a feature file, or None for features that antcli did not make."""
    path = record_path(features)
    if not path.exists():
        return None
    try:
        fields = json.loads(read_text(path))
        if not isinstance(fields, dict) or not {"format_version", "backbone"} & fields.keys():
            return None
        require_format(fields.get("format_version"), FORMAT_VERSION, path)
        return FeatureRecord(**fields)
    except (json.JSONDecodeError, ValidationError):
        raise AntcliError(
            f"{path} is not a valid feature record; extract that video again with --force."
        ) from None
