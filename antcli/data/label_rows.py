"""Frame labels in the place of features, for a model that observes labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class LabelRows:
    """Reads like a `FeatureFile`, with a one-hot row for each frame."""

    path: Path
    labels: NDArray[np.int16]  # (frames,)
    channels: int

    @property
    def rows(self) -> int:
        return len(self.labels)

    def read(self, rows: NDArray[np.int64] | slice = slice(None)) -> NDArray[np.float32]:
        one_hot = self.labels[rows, None] == np.arange(self.channels)
        return np.asarray(one_hot, np.float32)
