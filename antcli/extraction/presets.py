"""What to extract: the presets, and the options that vary them."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from antcli.core.errors import AntcliError, did_you_mean
from antcli.data.records import FeatureRecipe

_LIMITS = {"fps": (0.001, 1000), "window": (1, 512), "stride": (1, 1_000_000), "size": (32, 1024)}
_I3D_MIN_FRAMES = 9


@dataclass(frozen=True)
class Request:
    """A feature recipe, of which `weights` and `size` may still be left to the backbone."""

    backbone: str
    streams: tuple[Literal["rgb"], ...] = ("rgb",)
    fps: float | None = None
    window: int = 1
    stride: int = 1
    size: int | None = None
    weights: str | None = None

    @classmethod
    def of(cls, recipe: FeatureRecipe) -> "Request":
        return cls(**recipe.model_dump())

    def varied(self, **options: Any) -> "Request":
        """With the options that are not None."""
        given = {key: value for key, value in options.items() if value is not None}
        for key, value in given.items():
            low, high = _LIMITS[key]
            if not low <= value <= high:
                raise AntcliError(f"--{key} {value} is out of range; use {low} to {high}.")
        request = replace(self, **given)
        if request.backbone == "i3d" and request.window < _I3D_MIN_FRAMES:
            raise AntcliError(f"--window {request.window} is too short for I3D; use 9 or more.")
        return request

    def completed(self, size: int, weights: str) -> FeatureRecipe:
        return FeatureRecipe(**asdict(replace(self, size=size, weights=weights)))


PRESETS = {"i3d": Request("i3d", fps=25.0, window=16, stride=16, size=224)}


def preset(name: str) -> Request:
    if name.startswith("timm:"):
        return Request(name)
    if name not in PRESETS:
        advice = did_you_mean(name, PRESETS, f"use {', '.join(PRESETS)} or timm:NAME")
        raise AntcliError(f"--preset {name} is unknown; {advice}")
    return PRESETS[name]
