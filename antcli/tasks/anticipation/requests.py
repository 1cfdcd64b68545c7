"""What a method of anticipation is asked, and the recipe keys that the task itself reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, cast

from pydantic import Field

from antcli.core.limits import MAX_FUTURES, MAX_SECONDS, require_range
from antcli.core.settings import Settings
from antcli.data.dataset import DataSettings
from antcli.engine.runs import Run
from antcli.engine.settings import MAX_SEED, Recipe
from antcli.metrics.anticipation import ALPHAS

MAX_STEPS = 1000


class ProtocolSettings(DataSettings):
    observe: Literal["features", "labels", "recognised"] = "features"
    protocol: Literal["shares", "seconds"] = "shares"
    horizon: float = Field(default=0.0, ge=0, le=MAX_SECONDS)  # 0 takes it from the longest video

    @property
    def observes_labels(self) -> bool:
        return self.observe != "features"


class StepSettings(Settings):
    steps: int = Field(default=50, ge=1, le=MAX_STEPS)


class FuturesRecipe(Recipe):
    """The base of the recipes of this task's methods."""

    data: ProtocolSettings = ProtocolSettings()
    sample: StepSettings = StepSettings()

    @property
    def in_seconds(self) -> bool:
        return self.data.protocol == "seconds"

    @property
    def has_step_model(self) -> bool:
        """Whether a request may ask for the futures of a step model alone."""
        return False

    def is_step_model_alone(self, model: Path) -> bool:
        """Whether the stored `model` draws just what its step model does."""
        return False


def recipe_of(run: Run) -> FuturesRecipe:
    return cast(FuturesRecipe, run.record.recipe)


class SamplingOptions(Settings):
    n: int = 25
    steps: int
    seed: int = 0
    alphas: tuple[float, ...] = ALPHAS

    def varied(
        self, n: int | None, steps: int | None, seed: int | None, alphas: Sequence[float]
    ) -> SamplingOptions:
        """Return a copy with the values that are given."""
        given = {"n": n, "steps": steps, "seed": seed, "alphas": tuple(alphas) or None}
        options = self.model_copy(update={k: v for k, v in given.items() if v is not None})
        require_range("--n", options.n, 1, MAX_FUTURES)
        require_range("--steps", options.steps, 1, MAX_STEPS)
        require_range("--seed", options.seed, 0, MAX_SEED)
        return options


class FuturesRequest(NamedTuple):
    """Asks for the labels (futures, frames) from frame 0 to α + 0.5, given the first α."""

    sampling: SamplingOptions
    alpha: float
    step_model: bool = False  # asks for the futures of the step model alone


class ForecastRequest(NamedTuple):
    """Asks for a `Forecast` from a cut. Both times are in seconds."""

    sampling: SamplingOptions
    at: float
    horizon: float
    step_model: bool = False  # asks for the futures of the step model alone


class WatchRequest(NamedTuple):
    """Asks for a video's steps and alerts as they happen, and for forecasts on demand."""

    sampling: SamplingOptions
    horizon: float
    false_alarms: float
