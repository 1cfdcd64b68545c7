"""Frame labels as segments."""

import numpy as np
from numpy.typing import NDArray


def segment_edges(labels: NDArray[np.int16]) -> NDArray[np.int64]:
    """labels (frames,) -> (segments + 1,): segment i is the frames edges[i] to edges[i + 1]."""
    return np.flatnonzero(np.diff(labels, prepend=-1, append=-1))
