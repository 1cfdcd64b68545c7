"""`antcli check`."""

import antcli
from antcli.cli.options import Format, FormatOption


def check(form: FormatOption = Format.TABLE) -> None:
    """Say which devices there are, and which scan back end runs on each and why."""
    from antcli.cli.output import Table, show

    reports = antcli.check()
    rows = [
        [f"{r['device']} ({r['hardware']})", r["backend"], "yes" if r["used"] else "", r["reason"]]
        for r in reports
    ]
    notes = ["On each device, the first back end that works is used."]
    if all(report["device"] == "cpu" for report in reports):
        notes.append("torch finds no CUDA device.")
    show(form, reports, [Table(["Device", "Back end", "Used", "Trial"], [rows], 4)], notes)
