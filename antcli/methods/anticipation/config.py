"""The keys of an anticipation recipe. The defaults are MANTA's for Breakfast."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    SerializeAsAny,
    model_validator,
)

from antcli.core.settings import Settings
from antcli.engine.idle_keys import HasIdleKeys, Idle
from antcli.engine.model_files import stored_number
from antcli.engine.settings import TrainSettings
from antcli.methods.anticipation import plug_ins
from antcli.steps.settings import RecogniserSettings
from antcli.tasks.anticipation import requests
from antcli.tasks.anticipation.requests import FuturesRecipe, ProtocolSettings

_WITHOUT_A_PRIOR = (
    "data.standardise model.output model.self_conditioning train.time_warp train.past_weight "
    "train.feature_noise train.feature_shift"
)


class AnticipationDataSettings(ProtocolSettings):
    stride: int = Field(default=3, ge=1, le=1_000_000)
    rows: int = Field(default=0, ge=0, le=100_000)
    standardise: bool = False


class ModelSettings(Settings):
    generator: Annotated[str, AfterValidator(plug_ins.known_generator)] = "manta"
    prior: Literal["none", "steps"] = "none"
    blocks: int = Field(default=15, ge=1, le=128)
    width: int = Field(default=64, ge=16, le=2048, multiple_of=16)
    dropout: float = Field(default=0.4, ge=0, lt=1)
    initial_gain: float = Field(default=1e-4, ge=-100, le=100)
    output: Literal["linear", "softmax", "posterior"] = "linear"
    observed_flag: bool = False
    length_input: bool = False
    self_conditioning: bool = True
    mixer: Literal["selective", "time-invariant", "attention"] = "selective"
    bidirectional: NonNegativeInt | Literal["all"] = "all"
    layers: int = Field(default=9, ge=1, le=32)
    stages: int = Field(default=5, ge=1, le=32)
    experts: int = Field(default=5, ge=1, le=64)
    plain_blocks: int = Field(default=3, ge=0)

    @classmethod
    def variant(cls, fields: object) -> Any:
        name = fields.get("generator") if isinstance(fields, dict) else None
        return plug_ins.plugged_in(name).settings_class if plug_ins.is_plugged_in(name) else cls

    @model_validator(mode="after")
    def _every_part_exists(self) -> Self:
        """An ablation that changed nothing would be reported as one that did not matter."""
        if self.generator == "gtan" and (self.mixer, self.bidirectional) != ("selective", "all"):
            raise ValueError("model.mixer and model.bidirectional are not for gtan; leave them out")
        if self.generator == "mixant" and self.mixer == "attention":
            raise ValueError("attention has no experts; use model.generator=manta")
        if self.generator == "mixant" and self.plain_blocks >= self.blocks:
            raise ValueError("no block has experts; set model.plain_blocks below model.blocks")
        if self.bidirectional != "all" and self.bidirectional > self.blocks:
            raise ValueError("model.bidirectional is more than model.blocks; lower it")
        return self


class AnticipationTrainSettings(TrainSettings):
    least_noise: int = Field(default=0, ge=0, lt=requests.MAX_STEPS)
    random_cuts: float = Field(default=0.4, ge=0, le=1)
    time_warp: float = Field(default=0.0, ge=0, le=2)
    boundary_noise: float = Field(default=0.0, ge=0, le=2)
    confusion: float = Field(default=0.0, ge=0, le=1)
    feature_noise: float = Field(default=0.0, ge=0)
    feature_shift: float = Field(default=0.0, ge=0)
    class_balance: float = Field(default=0.0, ge=0, le=2)
    past_weight: float = Field(default=1.0, ge=0)
    expert_balance: float = Field(default=0.15, ge=0, lt=1)


class SampleSettings(requests.StepSettings):
    spacing: Literal["leading", "trailing"] = "leading"
    temperature: float = Field(default=1.0, ge=0, le=10)
    draws: int = Field(default=16, ge=2, le=1024, multiple_of=2)  # with the prior "steps"


class AnticipationRecipe(FuturesRecipe, HasIdleKeys):
    method: Literal["anticipation"] = "anticipation"
    data: AnticipationDataSettings = AnticipationDataSettings()
    model: Annotated[
        SerializeAsAny[ModelSettings],
        BeforeValidator(lambda fields: ModelSettings.variant(fields).model_validate(fields)),
    ] = ModelSettings()
    recogniser: RecogniserSettings = RecogniserSettings()
    train: AnticipationTrainSettings = AnticipationTrainSettings()
    sample: SampleSettings = SampleSettings()

    @property
    def has_step_model(self) -> bool:
        return self.model.prior == "steps"

    def is_step_model_alone(self, model: Path) -> bool:
        return self.has_step_model and not stored_number(model, "network_share")

    @model_validator(mode="after")
    def _fits_the_protocol(self) -> Self:
        if self.has_step_model and not self.data.rows:
            raise ValueError("model.prior=steps needs data.rows; set it, as in manta-fast")
        if self.data.protocol == "shares":
            if self.data.horizon:
                raise ValueError(
                    "data.horizon is for recipes in seconds, such as manta; leave it out"
                )
        elif self.data.observe == "recognised":
            raise ValueError("recognised labels are cut at α; use the recipe manta-fast")
        elif self.model.length_input or self.train.class_balance or not self.data.rows:
            raise ValueError(
                "forecasts in seconds need data.rows, and neither model.length_input nor "
                "train.class_balance; leave those as they are"
            )
        return self

    def idle_keys(self) -> Iterator[Idle]:
        data, model = self.data, self.model
        generator = f"model.generator is {model.generator}"
        if model.generator == "gtan":
            yield Idle(f"{generator}, which has no blocks", "model.blocks model.initial_gain")
        elif plug_ins.is_plugged_in(model.generator):
            yield Idle(f"{generator}, which does not declare it", plug_ins.unused_keys(model))
        else:
            yield Idle(f"{generator}, not gtan", "model.stages model.layers")
        routing = "model.plain_blocks train.expert_balance"
        if model.generator != "mixant":
            yield Idle(f"{generator}, and only mixant has experts", f"model.experts {routing}")
        elif model.experts == 1:
            yield Idle("model.experts is 1", routing)
        if data.rows:
            yield Idle("data.rows sets the length of a row", "data.stride")
        if self.in_seconds:
            yield Idle("data.protocol is seconds, which always cuts at random", "train.random_cuts")
        recogniser = " ".join(f"recogniser.{key}" for key in RecogniserSettings.model_fields)
        if not self.has_step_model:
            yield Idle("this recipe has no step model", f"{recogniser} sample.draws model.prior")
        else:
            yield Idle("model.prior is steps", _WITHOUT_A_PRIOR)
        observed = f"data.observe is {data.observe}"
        if data.observe != "recognised":
            yield Idle(f"{observed}, not recognised", "train.boundary_noise train.confusion")
        if data.observes_labels:
            yield Idle(f"{observed}, not features", "train.feature_noise train.feature_shift")
