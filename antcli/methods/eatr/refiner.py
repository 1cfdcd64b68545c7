"""EaTR in a search: it looks at the window around each peak, and finds the moment's ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
import torch

from antcli.core.array_types import Floats, Floats32
from antcli.data.clips import Clips
from antcli.data.sentences import Sentence
from antcli.methods.eatr.finder import span_ends, windows_over
from antcli.methods.eatr.library_cues import changes
from antcli.methods.eatr.network import Eatr
from antcli.retrieval.index import Peak
from antcli.retrieval.scorer import Scorer

_BATCH = 64
_REACH = 2  # windows on either side of a peak, in which cuts are looked for


@dataclass(frozen=True)
class EatrRefiner:
    model: Eatr

    @property
    def scorer(self) -> Scorer | None:
        return self.model.library.scorer if self.model.library else None

    @torch.inference_mode()
    def refine(self, sentence: Sentence, peaks: Sequence[Peak]) -> Floats:
        found = []
        for batch in batched(map(self._window, peaks), _BATCH, strict=False):
            windows, edges = zip(*batch, strict=True)
            spans, scores, _ = self.model(windows, [sentence])
            lengths = np.array([len(window) for window in windows])
            ends = span_ends(self.model, spans.cpu().double().numpy(), lengths)
            for own, best, times in zip(ends, scores.argmax(1).tolist(), edges, strict=True):
                found.append(np.interp(own[best], np.arange(len(times)), times))
        return np.array(found)

    def _window(self, peak: Peak) -> tuple[Floats32, Floats]:
        """Return the clips and the edges of the window in which the peak lies most centrally."""
        model, data = self.model, self.model.recipe.data
        clips = Clips(peak.video, data.pool)
        edges = clips.edges
        at = min(int(np.searchsorted(edges, peak.at, "right")), len(clips)) - 1
        first = max(0, at - _REACH * data.window)
        rows = clips.read(first, at - first + _REACH * data.window + 1)
        change = changes(rows[:, -model.text_model.channels :]) if model.library else None
        starts, lengths = windows_over(model, len(rows), change)
        best = np.minimum(at - first - starts, starts + lengths - 1 - at + first).argmax()
        start, length = starts[best], lengths[best]
        return rows[start : start + length], edges[first + start :][: length + 1]
