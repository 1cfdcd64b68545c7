"""What `evaluate` returns, for any task."""

from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict


class Score(TypedDict):
    model: str
    baseline: bool  # true on all rows that are there for comparison
    published: bool  # a paper's figure, which antcli did not measure
    split: int | Literal["mean"]
    alpha: NotRequired[float]
    beta: NotRequired[float]
    tiou: NotRequired[float]
    bucket: NotRequired[str]
    level: NotRequired[str]
    metric: str
    value: float
    label: NotRequired[str]  # the class, on a score of one class


@dataclass(frozen=True)
class Evaluation:
    rows: list[Score]  # flat, ready for `pandas.DataFrame`
    notes: list[str]  # what was scored, and how
    repeats: list[list[str]] = field(default_factory=list)  # models that differ only in their seed
