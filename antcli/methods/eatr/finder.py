"""From a video of any length and its sentences to moments in seconds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from antcli.core.array_types import Floats, Floats32, Integers
from antcli.core.segments import best_apart
from antcli.data.clips import Clips
from antcli.data.features import BLOCK_ROWS
from antcli.data.predictions import Answer
from antcli.data.sentences import Sentence, unit_rows
from antcli.data.video import Video
from antcli.methods.eatr.library_cues import SIDE, LibraryCues, changes
from antcli.methods.eatr.network import Eatr
from antcli.retrieval.rows import smoothed
from antcli.tasks.grounding.clips import window_length, window_starts

_BATCH_ROWS = 4096
_WINDOW_OVERLAP = 0.5  # neighbouring windows find the same moment; only the better is kept
_COSINE_WEIGHT = 50  # between windows, CLIP's similarity is better evidence than learned saliency
_SCORER_WEIGHT = 20
_SCENES_PER_WINDOW = 3  # at most


class Windows(NamedTuple):
    starts: Integers
    lengths: Integers


def windows_over(model: Eatr, count: int, change: Floats32 | None) -> Windows:
    """Cover `count` clips. Given their `changes`, no window of a long video crosses a cut."""
    window, edges = model.recipe.data.window, np.array([0, count])
    if model.library and change is not None and window_length(count, window) < count:
        edges = model.library(change, max(1, window // _SCENES_PER_WINDOW))
    starts, lengths = list[int](), list[int]()
    for first, end in pairwise(edges.tolist()):
        length = window_length(end - first, window)
        starts += (own := (first + window_starts(end - first, length)).tolist())
        lengths += [length] * len(own)
    return Windows(np.array(starts), np.array(lengths))


@torch.inference_mode()
def find(model: Eatr, video: Video, sentences: Sequence[Sentence], top: int) -> list[Answer]:
    """The video is projected once, however many sentences there are."""
    clips, change, fits = Clips(video, model.recipe.data.pool), None, None
    if model.library and window_length(len(clips), model.recipe.data.window) < len(clips):
        change, fits = _survey(model.library, clips, sentences)
    windows = starts, lengths = windows_over(model, len(clips), change)
    longest = int(lengths.max())
    outputs: list[list[list[torch.Tensor]]] = [[] for _ in sentences]
    for batch in np.array_split(np.column_stack(windows), -(-len(starts) * longest // _BATCH_ROWS)):
        rows = clips.read(first := batch[0, 0], batch[-1].sum() - first)
        encoding = model.encode_video([rows[at - first :][:length] for at, length in batch])
        for sentence, own in zip(sentences, outputs, strict=True):
            encoded = model.encode(encoding, [sentence])
            evidence = encoded.saliency
            if model.similarity:
                evidence = _COSINE_WEIGHT * model.cosines(encoding, sentence)
            curves = (F.pad(c, (0, longest - c.shape[1])) for c in (encoded.saliency, evidence))
            own.append([*model.candidates(encoding, encoded), *curves])
    answers = []
    for number, own in enumerate(outputs):
        parts = [torch.cat(part).cpu().double().numpy() for part in zip(*own, strict=True)]
        if fits is not None:
            covered = starts[:, None] + np.arange(longest)
            parts[-1] = _SCORER_WEIGHT * fits[number].take(covered, mode="clip").astype(np.float64)
        answers.append(_merged(model, clips, windows, top, parts))
    return answers


def _survey(
    library: LibraryCues, clips: Clips, sentences: Sequence[Sentence]
) -> tuple[Floats32, Floats32]:
    """Return the video's `changes` (clips - 1,), and its scores (sentences, clips)."""
    scorer, change, fits = library.scorer, [], []
    directions = scorer.directions(unit_rows(np.stack([each.pooled for each in sentences])))
    for first in range(0, len(clips), BLOCK_ROWS):
        before = min(first, SIDE)  # A block is read with the clips that its ends depend on.
        rows = clips.read(first - before, before + BLOCK_ROWS + SIDE)[:, -len(scorer.centre) :]
        change.append(changes(rows)[before:][:BLOCK_ROWS])
        terms = scorer.terms(rows := smoothed(rows)[before:][:BLOCK_ROWS])
        fits.append([scorer.scores(rows, terms, direction) for direction in directions])
    return np.concatenate(change), np.hstack(fits)


def span_ends(model: Eatr, spans: Floats, lengths: Integers) -> Floats:
    """Convert spans (W, N, 2) to their starts and ends, in clips of windows of `lengths` (W,)."""
    ends = lengths[:, None, None] * (spans[..., :1] + spans[..., 1:] * (-0.5, 0.5)).clip(0, 1)
    return np.asarray(ends.round() if model.recipe.decode.snap else ends)


def _merged(
    model: Eatr, clips: Clips, windows: Windows, top: int, parts: Sequence[Floats]
) -> Answer:
    """Merge the windows' spans (W, N, 2), scores (W, N), saliency and evidence (W, L)."""
    spans, scores, saliency, evidence = parts
    starts, lengths = windows.starts[:, None], windows.lengths[:, None]
    ends, steps = span_ends(model, spans, windows.lengths), np.arange(saliency.shape[1])
    is_real = steps < lengths
    # A window counts most at its middle, where it has seen both sides.
    weights, rows = np.minimum(steps + 1, lengths - steps)[is_real], (starts + steps)[is_real]
    curve = np.bincount(rows, weights * saliency[is_real]) / np.bincount(rows, weights)
    overlap = model.recipe.decode.overlap
    if len(starts) > 1:
        overlap = min(overlap, _WINDOW_OVERLAP)
        # Every window has a best moment; the evidence says which windows hold a true one.
        evidence = np.where(is_real, evidence, -np.inf)
        odds = np.exp(evidence - evidence.max())
        relevance = odds.mean(1, where=is_real, keepdims=True)
        if model.library:  # Its evidence is sharp enough to count within a window too.
            relevance = np.sqrt(relevance * _means(odds, ends))
        scores = scores * relevance / relevance.max()
        goes_on = (starts + lengths)[:-1] > starts[1:]
        is_cut = (ends[..., 0] < 1) & np.vstack([[False], goes_on])
        is_cut |= (ends[..., 1] > lengths - 1) & np.vstack([goes_on, [False]])
        # A neighbour sees such a moment whole.
        scores = np.where(is_cut & (np.diff(ends)[..., 0] <= lengths / 2), scores / 2, scores)
    seconds = np.interp(ends + starts[..., None], np.arange(len(clips) + 1), clips.edges)
    found = np.column_stack([seconds.reshape(-1, 2), scores.ravel()])
    return Answer.of(best_apart(found, overlap, top), clips.edges, curve)


def _means(curves: Floats, ends: Floats) -> Floats:
    """Average each window's curve (W, L) over the clips that its spans (W, N, 2) touch."""
    totals = np.pad(curves.cumsum(1), ((0, 0), (1, 0)))
    first, last = np.floor(ends[..., 0]).astype(np.int64), np.ceil(ends[..., 1]).astype(np.int64)
    sums = np.take_along_axis(totals, last, 1) - np.take_along_axis(totals, first, 1)
    return np.asarray(sums / np.maximum(last - first, 1))
