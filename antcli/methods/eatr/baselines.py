"""Two rules that need no network: one window for every video, and CLIP's own similarity."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from antcli.core.segments import best_apart, overlaps
from antcli.data.grounding.answers import Answer
from antcli.data.grounding.sentences import CLIP_CHANNELS, Sentence, unit_rows
from antcli.data.snippets import Snippets
from antcli.methods.eatr.clips import Clips

_CLIP_SECONDS = 0.5  # finer rows are pooled to about this
_LENGTHS = np.geomspace(2, 128, 13)  # seconds


def constant_window(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """True moments (M, 2), as shares of their videos -> the window (2,) that hits the most."""
    windows = np.column_stack(np.triu_indices(21, 1)) / 20
    iou = overlaps(windows, shares)
    return np.asarray(windows[((iou >= 0.5) + 1e-3 * iou).sum(1).argmax()])


def by_similarity(video: Snippets, sentences: Sequence[Sentence], top: int) -> list[Answer]:
    """The stretches whose likeness to the sentence stands out most from the rest of the video."""
    clips = Clips(video, max(1, round(_CLIP_SECONDS / video.time_base.step)))
    edges, count = clips.edges, len(clips)
    directions = unit_rows(np.stack([sentence.pooled for sentence in sentences]))
    lengths = np.unique((_LENGTHS * count / video.duration).round().clip(1, count).astype(int))
    first = np.concatenate([np.arange(count - length + 1) for length in lengths])
    last = first + np.repeat(lengths, count - lengths + 1)
    answers = []
    for curve in (directions @ clips.read()[:, -CLIP_CHANNELS:].T).astype(np.float64):
        totals = np.append(0, np.cumsum((curve - curve.mean()) / (curve.std() + 1e-9)))
        contrast = (totals[last] - totals[first]) / np.sqrt(last - first)
        found = np.column_stack([edges[first], edges[last], contrast / (2 + np.abs(contrast))])
        best = best_apart(found, 0.2, top)
        answers.append(Answer.of(best[: max(1, (best[:, 2] > 0).sum())].clip(min=0), edges, curve))
    return answers
