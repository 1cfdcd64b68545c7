"""The keys of an anticipation recipe. The defaults are MANTA's for Breakfast."""

from typing import Literal

from pydantic import Field

from antcli.core.settings import Settings
from antcli.methods.training import TrainSettings

MAX_STEPS = 1000


class DataSettings(Settings):
    features: str = "features"
    stride: int = Field(default=3, ge=1, le=1_000_000)
    rows: int = Field(default=0, ge=0, le=100_000)
    standardise: bool = False
    validation: float = Field(default=0.0, ge=0, lt=1)


class ModelSettings(Settings):
    generator: Literal["manta"] = "manta"
    blocks: int = Field(default=15, ge=1, le=128)
    width: int = Field(default=64, ge=16, le=2048, multiple_of=16)
    dropout: float = Field(default=0.4, ge=0, lt=1)
    initial_gain: float = Field(default=1e-4, ge=-100, le=100)
    observed_flag: bool = False
    self_conditioning: bool = True


class AnticipationTrainSettings(TrainSettings):
    random_cuts: float = Field(default=0.4, ge=0, le=1)
    time_warp: float = Field(default=0.0, ge=0, le=2)
    feature_noise: float = Field(default=0.0, ge=0)
    feature_shift: float = Field(default=0.0, ge=0)
    class_balance: float = Field(default=0.0, ge=0, le=2)


class SampleSettings(Settings):
    steps: int = Field(default=50, ge=1, le=MAX_STEPS)
    spacing: Literal["leading", "trailing"] = "leading"
    temperature: float = Field(default=1.0, ge=0, le=10)


class AnticipationRecipe(Settings):
    method: Literal["anticipation"] = "anticipation"
    description: str = ""
    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    train: AnticipationTrainSettings = AnticipationTrainSettings()
    sample: SampleSettings = SampleSettings()
