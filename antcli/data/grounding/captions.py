"""Charades-STA's text files, and ActivityNet Captions' JSON. Queries are numbered from 0."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, RootModel

from antcli.core.errors import AntcliError, first_and_more
from antcli.core.files import read_text
from antcli.core.progress import log
from antcli.data.grounding.queries import Query
from antcli.data.json_files import parse_json

_NUMBER = r"(-?[0-9]{1,9}(?:\.[0-9]*)?)"
_CHARADES_LINE = re.compile(rf"(\S+)\s+{_NUMBER}\s+{_NUMBER}\s*##(.*)")


class _Captions(BaseModel):
    duration: FiniteFloat = Field(gt=0)
    timestamps: list[tuple[FiniteFloat, FiniteFloat]]
    sentences: list[str]


def read_charades(path: Path) -> list[Query]:
    queries: list[Query] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        if not (match := _CHARADES_LINE.fullmatch(line.strip())):
            raise AntcliError(
                f"{path} line {number} reads '{line[:60]}'; write `VIDEO START END##sentence`."
            )
        video, start, end, text = match.groups()
        window = np.array([[float(start), float(end)]])
        queries.append(Query(len(queries), video, text.strip(), window, f"{path} line {number}"))
    return _forwards(queries)


def read_activitynet_captions(path: Path) -> list[Query]:
    queries: list[Query] = []
    videos = parse_json(
        read_text(path), RootModel[dict[str, _Captions]], path, "ActivityNet Captions"
    )
    for video, entry in videos.root.items():
        place = f"{path} at {video}"
        if len(entry.timestamps) != len(entry.sentences):
            raise AntcliError(f"{place} has unequally many timestamps and sentences; pair them.")
        for window, text in zip(entry.timestamps, entry.sentences, strict=True):
            queries.append(
                Query(len(queries), video, text.strip(), np.array([window]), place, entry.duration)
            )
    return _forwards(queries)


def _forwards(queries: Iterable[Query]) -> list[Query]:
    """Both published training sets have a few windows that end before they start."""
    kept: list[Query] = []
    dropped: list[Query] = []
    for query in queries:
        (kept if query.windows[0, 0] < query.windows[0, 1] else dropped).append(query)
    if dropped:
        places = first_and_more([query.place for query in dropped])
        log.warning("Leaving out %s: the window does not end after it starts.", places)
    return kept
