"""Scoring detections, of a run or from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from antcli.core.errors import AntcliError, did_you_mean, first_and_more
from antcli.core.names import Names
from antcli.core.segments import Detection, Segment
from antcli.data.detection.activitynet import read_results
from antcli.data.detection.annotations import Annotations
from antcli.data.detection.formats import read_annotations
from antcli.engine.runs import Run
from antcli.methods.facnet.config import FacnetRecipe
from antcli.metrics.detection import TIOUS, average_precisions
from antcli.workflows.detection.videos import ByFold, detect_all, held_out
from antcli.workflows.scores import Evaluation, Score

Detections = Mapping[str, Sequence[Detection]]
_PAPER_ROW_SECONDS = 16 / 25


@dataclass(frozen=True)
class DetectionOptions:
    tious: Sequence[float]
    protocol: str  # "seconds" or "grid"
    per_class: bool


def evaluate_runs(runs: Mapping[str, Run], options: DetectionOptions, device: str) -> Evaluation:
    result = Evaluation([], [])
    for label, run in runs.items():
        annotations, folds = held_out(run)
        _require_times(annotations)
        scored = score_run(label, run, annotations, folds, detect_all(run, folds, device), options)
        result.rows.extend(scored.rows)
        result.notes.extend(note for note in scored.notes if note not in result.notes)
    return result


def score_run(
    label: str,
    run: Run,
    annotations: Annotations,
    folds: ByFold,
    detections: Detections,
    options: DetectionOptions,
) -> Evaluation:
    recipe = run.recipe(FacnetRecipe)
    videos = {name: video for own in folds.values() for name, video in own.items()}
    subset = annotations.videos[min(videos)].subset.replace("train", "held-out")
    return _score(
        label,
        detections,
        Annotations(annotations.source, {name: annotations.videos[name] for name in videos}),
        "validation" if recipe.data.validation else subset,
        options,
        options.tious or recipe.decode.tious,
        next(iter(videos.values())).time_base.step,
    )


def evaluate_file(
    path: Path, truth: Path, subset: str | None, options: DetectionOptions
) -> Evaluation:
    predictions, annotations = read_results(path), read_annotations(truth)
    _require_times(annotations)
    subset = annotations.default_test() if subset is None else subset
    videos = {name: annotations.videos[name] for name in annotations.subset(subset, "--subset")}
    if not predictions.keys() & annotations.videos.keys():
        known = Names(annotations.videos)
        renamed = {known.find(v) or v: d for v, d in predictions.items()}
        predictions = renamed if len(renamed) == len(predictions) else predictions
    if any(predictions.values()) and not predictions.keys() & videos.keys():
        first = next(iter(predictions))
        raise AntcliError(
            f"No video of {path}, such as '{first}', is in the subset '{subset}' of "
            f"{annotations.source}; "
            + (
                "give its --subset."
                if first in annotations.videos
                else did_you_mean(first, videos, "check --truth")
            )
        )
    chosen = Annotations(annotations.source, videos)
    tious = options.tious or TIOUS
    return _score(path.stem, predictions, chosen, subset, options, tious, _PAPER_ROW_SECONDS)


def _require_times(annotations: Annotations) -> None:
    if not any(video.segments for video in annotations.videos.values()):
        raise AntcliError(
            f"mAP needs times, and antcli reads none from {annotations.source}; write detections "
            "with `antcli localize --out`, and score them with --predictions and a timed --truth."
        )


def _score(
    model: str,
    predictions: Detections,
    annotations: Annotations,
    subset: str,
    options: DetectionOptions,
    tious: Sequence[float],
    row_seconds: float,
) -> Evaluation:
    truth = {name: video.segments for name, video in annotations.videos.items()}
    if not any(truth.values()):
        raise AntcliError(f"The {subset} videos of {annotations.source} hold no action to find.")
    notes = [_describe(model, predictions, truth, subset), *_oddities(model, predictions, truth)]
    protocol = "in seconds, by ActivityNet's rules"
    if options.protocol == "grid":
        truth, predictions = _as_in_facnet(annotations, predictions, row_seconds)
        protocol = f"as in FAC-Net's paper, with true segments rounded to rows of {row_seconds:g} s"
        if any(video.ambiguous for video in annotations.videos.values()):
            protocol += ", and without the detections that touch an Ambiguous span"
    notes.append(
        f"Protocol: {protocol}; the average is over tIoU {', '.join(f'{t:g}' for t in tious)}."
    )

    by_label = average_precisions(truth, predictions, tious)
    means = np.mean(list(by_label.values()), axis=0)
    row = Score(model=model, baseline=False, published=False, split="mean", metric="map", value=0)
    rows = [row | {"tiou": t, "value": 100 * float(v)} for t, v in zip(tious, means, strict=True)]
    rows.append(row | {"metric": "average_map", "value": 100 * float(means.mean())})
    if options.per_class:
        rows += [
            row | {"metric": "ap", "tiou": tiou, "label": label, "value": 100 * float(value)}
            for label, values in by_label.items()
            for tiou, value in zip(tious, values, strict=True)
        ]
    return Evaluation(rows, notes)


def _describe(
    model: str, predictions: Detections, truth: Mapping[str, Sequence[Segment]], subset: str
) -> str:
    found, true = (sum(map(len, side.values())) for side in (predictions, truth))
    return f"{model}: {found} detections, against {true} segments in {len(truth)} {subset} videos."


def _oddities(
    model: str, predictions: Detections, truth: Mapping[str, Sequence[Segment]]
) -> list[str]:
    found, true = ({s.label for v in side.values() for s in v} for side in (predictions, truth))
    predicted = {video for video in predictions if predictions[video]}
    cases = {
        "labels that the truth lacks, which are ignored": found - true,
        "labels with no detection, which score 0": true - found,
        "videos with no detection": {video for video in truth if truth[video]} - predicted,
        "videos outside those, whose detections count as false": predicted - truth.keys(),
    }
    return [
        f"{model} has {what}: {first_and_more(sorted(names))}."
        for what, names in cases.items()
        if names
    ]


def _as_in_facnet(
    annotations: Annotations, predictions: Detections, step: float
) -> tuple[dict[str, list[Segment]], Detections]:
    """In rows, where a tIoU that equals a threshold is not lost to rounding."""

    def rounded(segments: Sequence[Segment]) -> list[Segment]:
        return [
            Segment(s.label, round(s.start / step, 0), round(s.end / step, 0)) for s in segments
        ]

    doubtful = {name: rounded(video.ambiguous) for name, video in annotations.videos.items()}
    kept = {}
    for name, found in predictions.items():
        rows = (
            d._replace(start=round(d.start / step, 3), end=round(d.end / step, 3)) for d in found
        )
        spans = doubtful.get(name, ())
        kept[name] = [
            d for d in rows if not any(d.start < s.end and s.start < d.end for s in spans)
        ]
    return {name: rounded(video.segments) for name, video in annotations.videos.items()}, kept
