"""Scores of sampled futures under the α/β protocol of GTDA and MANTA.

MoC is recall per class, pooled over videos, then averaged over the classes that occur.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

METRICS = ("mean_moc", "top1_moc", "diversity", "brier")
ALPHAS = (0.2, 0.3)
BETAS = (0.1, 0.2, 0.3, 0.5)
REACH = 0.5  # futures cover this share of the video past the cut


def frame_at(share: float, frames: int) -> int:
    """Truncates in float64 like the published evaluator, where (0.2 + 0.5) * 90 gives 62."""
    return min(int(share * frames), frames)


class AnticipationScorer:
    """Totals over the videos of one fold at one α, for every β at once."""

    def __init__(self, classes: int, alpha: float, betas: Sequence[float]) -> None:
        self._classes, self._alpha, self._betas = classes, alpha, betas
        self._frames, self._mean_hits, self._top1_hits = np.zeros((3, len(betas), classes))
        self._videos, self._diversity, self._brier = np.zeros((3, len(betas)))

    def add(self, futures: NDArray[np.int16], truth: NDArray[np.int16]) -> None:
        """futures (samples, frames) and truth (frames,), both counted from frame 0.

        Futures that end early shorten the window, as in the published evaluator.
        """
        cut = frame_at(self._alpha, len(truth))
        ends = np.array([frame_at(self._alpha + beta, len(truth)) for beta in self._betas])
        ends = np.minimum(ends, futures.shape[1])
        if ends.max() <= cut:
            return
        futures, truth = futures[:, cut : ends.max()], truth[cut : ends.max()]

        # Score each stretch in which nothing changes once, weighted by its frames in each window.
        changes = (futures[:, 1:] != futures[:, :-1]).any(axis=0) | (truth[1:] != truth[:-1])
        edges = np.flatnonzero(np.concatenate([[True], changes, [True]]))
        futures, truth = futures[:, edges[:-1]], truth[edges[:-1]]
        weights = np.diff(np.minimum(edges, (ends - cut)[:, None])).astype(np.float64)

        samples, stretches = futures.shape
        right = futures == truth
        present = np.flatnonzero(np.bincount(truth))
        class_weights = weights[:, :, None] * (truth[:, None] == present)  # (β, stretch, class)
        frames = class_weights.sum(axis=1)
        hits = right.astype(np.float64) @ class_weights  # (β, sample, class)
        recalls = (hits / np.maximum(frames, 1)[:, None]).sum(axis=2)
        best = recalls.round(12).argmax(axis=1)  # the first wins a tie, whatever the rounding
        self._frames[:, present] += frames
        self._mean_hits[:, present] += hits.mean(axis=1)
        self._top1_hits[:, present] += hits[np.arange(len(ends)), best]

        cells = futures + np.arange(stretches) * self._classes
        agreeing = np.bincount(cells.ravel())[cells].sum(axis=0)  # ordered pairs, self included
        differing = (samples**2 - agreeing) / max(samples * (samples - 1), 1)
        brier = agreeing / samples**2 - 2 * right.mean(axis=0) + 1
        window = weights.sum(axis=1)
        self._videos += window > 0
        self._diversity += weights @ differing / np.maximum(window, 1)
        self._brier += weights @ brier / np.maximum(window, 1)

    def scores(self) -> dict[str, NDArray[np.float64]]:
        """Each metric for each β; NaN where no video has a frame in the window."""
        occurring = (self._frames > 0).sum(axis=1)
        frames = np.maximum(self._frames, 1)
        with np.errstate(invalid="ignore"):
            return {
                "mean_moc": 100 * (self._mean_hits / frames).sum(axis=1) / occurring,
                "top1_moc": 100 * (self._top1_hits / frames).sum(axis=1) / occurring,
                "diversity": 100 * self._diversity / self._videos,
                "brier": self._brier / self._videos,
            }
