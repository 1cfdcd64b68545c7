"""Flat score rows, laid out as tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean, stdev

from antcli.core.tables import Table
from antcli.metrics.grounding import TIOUS
from antcli.workflows.scores import Evaluation, Score

# Title and decimals.
_METRICS = {
    "mean_moc": ("Mean MoC", 1),
    "top1_moc": ("Top-1 MoC", 1),
    "consensus_moc": ("Consensus MoC", 1),
    "diversity": ("Diversity", 1),
    "brier": ("Brier", 3),
    "start_error": ("Start error (s)", 1),
    "start_coverage": ("Range coverage", 1),
}
_MOMENT_METRICS = {
    "r1": "R1",
    "map": "mAP",
    "average_map": "mAP\naverage",
    "mean_iou": "Mean\nIoU",
    "highlight_map": "mAP",
    "hit1": "HIT@1",
}
_RECALLS = {"mean_recall": "Mean", "top1_recall": "Top-1", "consensus_recall": "Consensus"}


def score_tables(result: Evaluation) -> list[Table]:
    if "alpha" in result.rows[0]:
        return _future_tables(result)
    is_grounding = result.rows[0].keys() & {"bucket", "level"}
    return _moment_tables(result.rows) if is_grounding else [_map_table(result.rows)]


def _moment_tables(rows: Sequence[Score]) -> list[Table]:
    """Moments, with the thresholds that papers show unless others were asked for; highlights."""
    tious = sorted({row["tiou"] for row in rows if "tiou" in row})
    shown = {"r1": (0.5, 0.7), "map": (0.5, 0.75)} if tuple(tious) == TIOUS else {}
    moments: dict[str, dict[str, float]] = defaultdict(dict)
    highlights: dict[str, dict[str, float]] = defaultdict(dict)
    for row in rows:
        model, metric, title = row["model"], row["metric"], _MOMENT_METRICS[row["metric"]]
        if "level" in row:
            highlights[model][f"{row['level'].replace('_', ' ')}\n{title}"] = row["value"]
        elif row["bucket"] != "full":
            if metric == "average_map":
                moments[model][f"mAP\n{row['bucket']}"] = row["value"]
        elif "tiou" not in row:
            moments[model][title] = row["value"]
        elif row["tiou"] in shown.get(metric, tious):
            moments[model][f"{title}\n@{row['tiou']:g}"] = row["value"]
    return [_by_model(values) for values in (moments, highlights) if values]


def _by_model(values: Mapping[str, Mapping[str, float]]) -> Table:
    columns = list({column: None for own in values.values() for column in own})
    lines = [[model, *(_number(own.get(c), 1) for c in columns)] for model, own in values.items()]
    return Table(["Model", *columns], [lines], 1)


def _map_table(rows: Sequence[Score]) -> Table:
    """A line for each model, and below them one for each of their classes."""
    tious = sorted({row["tiou"] for row in rows if "tiou" in row})
    lines: dict[tuple[str, str | None], dict[float, float]] = defaultdict(dict)
    for row in (row for row in rows if "tiou" in row):
        lines[row["model"], row.get("label")][row["tiou"]] = row["value"]
    sections: dict[str | None, list[list[str]]] = defaultdict(list)
    for (model, label), values in lines.items():
        numbers = (_number(v, 1) for v in (*map(values.get, tious), fmean(values.values())))
        sections[label and model].append([model, label or "all", *numbers])
    header = ["Model", "Class", *(f"tIoU\n{tiou:g}" for tiou in tious), "Average\nmAP"]
    return Table(header, list(sections.values()), 2)


def _future_tables(result: Evaluation) -> list[Table]:
    """Each α × β cell averaged over folds; then folds, seeds and classes, averaged over cells."""
    scores = [row for row in result.rows if "label" not in row]
    means = sorted(
        (r for r in scores if r["split"] == "mean"), key=lambda r: (r["alpha"], r["beta"])
    )
    tables = [_pivot(means, lambda row: f"α {row['alpha']:g}\nβ {row['beta']:g}")]
    folds = [row for row in scores if row["split"] != "mean"]
    if len({row["split"] for row in folds}) > 1:
        tables.append(_pivot(folds, lambda row: f"Split {row['split']}", spread=True))
    if result.repeats:
        tables.append(_over_seeds([row for row in means if not row["baseline"]], result.repeats))
    if recalls := [r for r in result.rows if "label" in r and r["split"] == "mean"]:
        tables.append(_by_class([row for row in recalls if not row["baseline"]]))
    return tables


def _averaged(rows: Iterable[Score], key: Callable[[Score], object]) -> dict[object, float]:
    values = defaultdict(list)
    for row in rows:
        values[key(row)].append(row["value"])
    return {each: fmean(found) for each, found in values.items()}


def _number(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:.{decimals}f}"


def _pivot(rows: Sequence[Score], column_of: Callable[[Score], str], spread: bool = False) -> Table:
    columns = list(dict.fromkeys(map(column_of, rows)))
    models = sorted(
        dict.fromkeys((r["published"], r["baseline"], r["model"]) for r in rows),
        key=lambda m: m[:2],
    )
    values = _averaged(rows, lambda r: (r["metric"], r["baseline"], r["model"], column_of(r)))
    summaries: dict[str, Callable[[list[float]], float]] = {"Mean": fmean} if columns[1:] else {}
    if spread:
        summaries["SD"] = stdev
    sections = []
    for metric, (title, decimals) in _METRICS.items():
        section: list[list[str]] = []
        for _, baseline, model in models:
            found = [values.get((metric, baseline, model, column)) for column in columns]
            if known := [value for value in found if value is not None]:
                # A mean over fewer columns would not compare.
                found += [
                    f(known) if len(known) == len(columns) else None for f in summaries.values()
                ]
                section.append(
                    ["" if section else title, model, *(_number(v, decimals) for v in found)]
                )
        sections += [section] if section else []
    return Table(["Metric", "Model", *columns, *summaries], sections, 2)


def _over_seeds(rows: Sequence[Score], repeats: Sequence[Sequence[str]]) -> Table:
    values = _averaged(rows, lambda row: (row["model"], row["metric"]))
    metrics = {m: _METRICS[m] for m in _METRICS if all((r[0], m) in values for r in repeats)}
    lines = []
    for models in repeats:
        lines.append([", ".join(models)])
        for metric, (_, decimals) in metrics.items():
            found = [values[model, metric] for model in models]
            lines[-1].append(" ± ".join(_number(f(found), decimals) for f in (fmean, stdev)))
    return Table(["Mean ± SD over seeds", *(title for title, _ in metrics.values())], [lines], 1)


def _by_class(rows: Sequence[Score]) -> Table:
    values = _averaged(rows, lambda row: (row["model"], row["metric"], row["label"]))
    columns = [
        (m, metric) for m in dict.fromkeys(row["model"] for row in rows) for metric in _RECALLS
    ]
    lines = [
        [label, *(_number(values.get((*column, label)), 1) for column in columns)]
        for label in sorted({row["label"] for row in rows})
    ]
    return Table(["Recall", *(f"{m}\n{_RECALLS[metric]}" for m, metric in columns)], [lines], 1)
