"""Flat score rows, laid out as tables."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from antcli.cli.output import Table
from antcli.workflows.evaluate import Score

# Title and decimals.
_METRICS = {
    "mean_moc": ("Mean MoC", 1),
    "top1_moc": ("Top-1 MoC", 1),
    "diversity": ("Diversity", 1),
    "brier": ("Brier", 3),
}


def score_tables(rows: Sequence[Score]) -> list[Table]:
    """Each α × β cell, averaged over folds; then, if there are several, each fold over cells."""
    means = sorted((r for r in rows if r["split"] == "mean"), key=lambda r: (r["alpha"], r["beta"]))
    tables = [_pivot(means, lambda row: f"α {row['alpha']:g}\nβ {row['beta']:g}")]
    folds = [row for row in rows if row["split"] != "mean"]
    if len({row["split"] for row in folds}) > 1:
        tables.append(_pivot(folds, lambda row: f"Split {row['split']}"))
    return tables


def _pivot(rows: Sequence[Score], column_of: Callable[[Score], str]) -> Table:
    columns = list(dict.fromkeys(map(column_of, rows)))
    models = sorted(dict.fromkeys((r["baseline"], r["model"]) for r in rows), key=lambda m: m[0])
    values = defaultdict(list)
    for row in rows:
        values[row["metric"], (row["baseline"], row["model"]), column_of(row)].append(row["value"])
    sections = []
    for metric, (title, decimals) in _METRICS.items():
        section: list[list[str]] = []
        for model in models:
            found = [fmean(cell) if (cell := values[metric, model, c]) else None for c in columns]
            known = [value for value in found if value is not None]
            if len(columns) > 1:  # a mean over fewer columns would not compare
                found.append(fmean(known) if len(known) == len(columns) else None)
            numbers = ["" if value is None else f"{value:.{decimals}f}" for value in found]
            section.append(["" if section else title, model[1], *numbers])
        sections.append(section)
    return Table(["Metric", "Model", *columns, *["Mean"] * (len(columns) > 1)], sections, 2)
