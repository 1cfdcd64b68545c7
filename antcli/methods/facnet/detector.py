"""From a video's features to detections in seconds."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from antcli.core.segments import Detection
from antcli.data.snippets import Snippets
from antcli.methods.facnet.config import FacnetRecipe
from antcli.methods.facnet.decoding import Floats, fused, proposals
from antcli.methods.facnet.network import Facnet, Scores


@torch.inference_mode()
def detect(model: Facnet, names: Sequence[str], video: Snippets) -> list[Detection]:
    """Best first, each within the video."""
    streams = [_by_class(scores, model.recipe) for scores in _scores(model, video)]
    detections = []
    for position in sorted(set().union(*streams)):
        found = [stream.get(position, np.empty((0, 3))) for stream in streams]
        rows = fused(found[0], found[1], model.recipe.decode) if found[1:] else found[0]
        seconds = video.time_base.edges(rows[:, :2]).clip(0, video.duration)
        detections += [
            Detection(names[position], start, end, score)
            for (start, end), score in zip(seconds.tolist(), rows[:, 2].tolist(), strict=True)
            if start < end
        ]
    return sorted(detections, key=lambda detection: -detection.score)


@torch.inference_mode()
def curves(model: Facnet, video: Snippets) -> tuple[Floats, Floats]:
    """From 0 to 1, averaged over streams: the foreground (T,), and each class (T, C)."""
    streams = _scores(model, video)
    foreground = torch.cat([scores.foreground.sigmoid() for scores in streams]).mean(0)
    classes = torch.cat([scores.rows.softmax(2) for scores in streams]).mean(0)[:, :-1]
    return foreground.double().cpu().numpy(), classes.double().cpu().numpy()


def _scores(model: Facnet, video: Snippets) -> list[Scores]:
    pairs = zip(model.streams, model.inputs(torch.from_numpy(video.read())), strict=True)
    return [stream(stream.embed(features), [len(features)]) for stream, features in pairs]


def _video_logits(scores: Scores, recipe: FacnetRecipe) -> Tensor:
    """The class-agnostic branch's, or in an ablation without it, another's."""
    if recipe.model.class_agnostic:
        return scores.class_agnostic[0]
    return (scores.multiple_instance if recipe.model.multiple_instance else scores.class_wise)[0]


def _by_class(scores: Scores, recipe: FacnetRecipe) -> dict[int, Floats]:
    """The proposals of each class that the video seems to hold."""
    decode, chances = recipe.decode, _video_logits(scores, recipe).softmax(0)[:-1].tolist()
    curves = scores.rows[0].double().softmax(1).cpu().numpy()
    thresholds = [threshold / curves.shape[1] for threshold in decode.thresholds]
    return {
        position: proposals(curves[:, position], thresholds, decode)
        + np.array([0, 0, decode.video_weight * chance])
        for position, chance in enumerate(chances)
        if chance >= decode.class_gate
    }
