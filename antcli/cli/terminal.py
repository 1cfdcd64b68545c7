"""Messages and progress bars, on stderr."""

import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
lazy from rich.progress import Progress, TimeElapsedColumn

from antcli.core.progress import Advance, display, log
from antcli.runtime.ranks import is_rank_zero

# Users' text stays text: nothing in it is read as markup or as an emoji code.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)
stdout = Console(markup=False, emoji=False, highlight=False)
_FIRST_LINE_SECONDS, _LINE_SECONDS = 5, 20


def printable(text: str) -> str:
    """Replace control characters, which a terminal would obey, and bytes that are not text."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def say(message: str) -> None:
    stderr.print(printable(message), soft_wrap=True)


class _Messages(logging.Handler):
    def __init__(self, console: Console = stderr) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(printable(record.getMessage()), soft_wrap=True)


@contextmanager
def messages_on(console: Console) -> Iterator[None]:
    """Print messages through the console of a live view, if they would otherwise run into it."""
    before = log.handlers
    if stderr.is_terminal:
        log.handlers = [_Messages(console)]
    try:
        yield
    finally:
        log.handlers = before


class _ProgressLines:
    """Says now and then how far a task has come, where a bar cannot be drawn."""

    def __init__(self, description: str, total: float) -> None:
        self._description, self._total, self._done = description, total, 0.0
        self._started, self._due = time.monotonic(), float(_FIRST_LINE_SECONDS)
        self._lock = threading.Lock()

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount
            elapsed = time.monotonic() - self._started
            if elapsed < self._due or log.level > logging.INFO:
                return
            self._due = elapsed + _LINE_SECONDS
            if self._total and self._done:
                share = min(1, self._done / self._total)
                left = timedelta(seconds=round(elapsed * (1 / share - 1)))
                say(f"{self._description}: {share:.0%} done, about {left} to go.")
            else:
                say(f"{self._description}: {timedelta(seconds=round(elapsed))} so far.")


@contextmanager
def _bar(description: str, total: float) -> Iterator[Advance]:
    if not stderr.is_terminal or stderr.is_dumb_terminal:
        yield _ProgressLines(description, total).advance
        return
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(
        *columns,
        console=stderr,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not is_rank_zero(),
    ) as bar:
        task = bar.add_task(description, total=total or None)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def messages_and_progress() -> Iterator[None]:
    before = log.handlers, log.level, log.propagate
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)
    token = display.set(_bar)
    try:
        yield
    finally:
        display.reset(token)
        log.handlers, level, log.propagate = before
        log.setLevel(level)
