"""From a video's features to detections in seconds."""

from collections.abc import Sequence

import numpy as np
import torch

from antcli.core.array_types import Floats
from antcli.core.segments import Detection
from antcli.data.video import Video
from antcli.methods.facnet.config import DecodeSettings, FacnetRecipe
from antcli.methods.facnet.decoding import fused, proposals
from antcli.methods.facnet.network import Facnet, Scores, mean_probabilities
from antcli.tasks.detection.task import Detected


@torch.inference_mode()
def detect(model: Facnet, names: Sequence[str], video: Video, with_curves: bool) -> Detected:
    """A class that no pseudo label has taught the second stage keeps the first's detections."""
    features, decode = video.read(), model.recipe.decode
    outputs: list[Scores] = model(torch.from_numpy(features))
    by_class, curves = _first_stage(outputs, model.recipe), mean_probabilities(outputs)
    if model.second_stage:
        revised = model.second_stage(features, curves)
        chances = np.mean([_chances(scores, model.recipe) for scores in outputs], axis=0)
        for position, short in enumerate(model.second_stage.short_rows.tolist()):
            if short:
                curves[:, position] = revised[:, position]
                by_class.pop(position, None)
                if curves[:, position].max() >= decode.peak_gate:
                    by_class[position] = _proposed(curves, chances, position, decode, short)
    detections = []
    for position, rows in sorted(by_class.items()):
        seconds = video.time_base.edges(rows[:, :2]).clip(0, video.duration)
        spans = zip(seconds.tolist(), rows[:, 2].tolist(), strict=True)
        detections += [Detection(names[position], a, b, score) for (a, b), score in spans if a < b]
    detections.sort(key=lambda detection: -detection.score)
    drawn = (_foreground(outputs), curves[:, :-1]) if with_curves else None
    return Detected(video, detections, drawn)


def _foreground(streams: list[Scores]) -> Floats:
    """Average the foreground (T,) over the streams."""
    own = [
        1 - each.uncertainty.rows[..., -1] if each.uncertainty else each.foreground.sigmoid()
        for each in streams
    ]
    return torch.cat(own).mean(0).cpu().double().numpy()


def _chances(scores: Scores, recipe: FacnetRecipe) -> Floats:
    """Return each class's video-level probability, by UM's or else the class-agnostic branch.

    An ablation without either takes another branch's.
    """
    model = recipe.model
    if scores.uncertainty:
        return scores.uncertainty.action[0].softmax(0).cpu().double().numpy()
    others = scores.multiple_instance if model.multiple_instance else scores.class_wise
    logits = scores.class_agnostic if model.class_agnostic else others
    return logits[0].softmax(0)[:-1].cpu().double().numpy()


def _first_stage(outputs: list[Scores], recipe: FacnetRecipe) -> dict[int, Floats]:
    """Return the proposals of each class that the video seems to hold, with the streams fused."""
    streams = []
    for scores in outputs:
        curves, chances = mean_probabilities([scores]), _chances(scores, recipe)
        likely = np.flatnonzero(chances >= recipe.decode.class_gate).tolist()
        streams.append({each: _proposed(curves, chances, each, recipe.decode) for each in likely})
    if not streams[1:]:
        return streams[0]
    (rgb, flow), none = streams, np.empty((0, 3))
    return {k: fused(rgb.get(k, none), flow.get(k, none), recipe.decode) for k in rgb | flow}


def _proposed(
    curves: Floats, chances: Floats, position: int, decode: DecodeSettings, short_rows: float = 1
) -> Floats:
    thresholds = [threshold / curves.shape[1] for threshold in decode.thresholds]
    found = proposals(curves[:, position], thresholds, decode, short_rows)
    found[:, 2] += decode.video_weight * chances[position]
    return found
