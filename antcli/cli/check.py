"""`antcli check`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import antcli
from antcli.cli import options
from antcli.cli.options import Format, overrides_from
from antcli.core.tables import Table
lazy from antcli.cli.output import show
lazy from antcli.data.validation import Finding
lazy from antcli.runtime.drivers import may_have_gpu

_TERMINAL_FINDINGS = {"error": 20, "warning": 20, "note": 3}  # of each kind


def check(
    recipe: Annotated[
        str | None, typer.Argument(help="Check for this recipe. By default as the data suggests.")
    ] = None,
    data: options.DataOption = Path(),
    labels: options.LabelsOption = None,
    assignments: options.SetOption = None,
    tries: Annotated[
        bool | None,
        typer.Option(
            "--backends/--no-backends",
            help="Try the scan back ends. The table of a labels check does so only beside a GPU.",
        ),
    ] = None,
    form: options.FormatOption = Format.TABLE,
) -> None:
    """Check labels and features, and say which scan back end runs on each device."""
    result = antcli.check(recipe, data=data, labels=labels, overrides=overrides_from(assignments))
    is_obvious = tries is None and form is Format.TABLE and result.has_labels and not may_have_gpu()
    reports = [] if is_obvious or tries is False else result.backends
    backends = [
        [f"{r['device']} ({r['hardware']})", r["backend"], "yes" if r["used"] else "", r["reason"]]
        for r in reports
    ]
    notes, counts = [], Counter[tuple[str, str]]()
    for level, kind, place, message in result.findings:
        counts[level, kind] += 1
        if counts[level, kind] <= _TERMINAL_FINDINGS[level]:
            notes.append(f"{level}: {place}: {message}")
    totals = ", ".join(f"{count} × {kind}" for (_, kind), count in counts.items())
    more = " --format csv lists all." if len(notes) < len(result.findings) else ""
    notes.append(f"{result.summary} Found: {totals}.{more}" if totals else result.summary)
    if is_obvious:
        notes.insert(0, "There is no GPU driver, so the back end is cpu; --backends tries it.")
    rows = [*(finding._asdict() for finding in result.findings), *reports]
    table = Table(["Device", "Back end", "Used", "Trial"], [backends], 4)
    show(form, rows, [table] if reports else [], notes, () if rows else Finding._fields)
    if any(finding.level == "error" for finding in result.findings):
        raise typer.Exit(2)
