"""Choosing the folder that a training goes into, and keeping other trainings out of it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

lazy import filelock

from antcli.core.errors import AntcliError
from antcli.core.files import is_hidden, remove_partials
from antcli.engine.runs import Run, RunRecord, read_run


def check_name(project: Path, name: str, resume: bool) -> None:
    if not re.fullmatch(r"\w[\w.+=, -]{0,99}", name):
        raise AntcliError(f"--name '{name}' cannot name a folder; use letters, digits, - and _.")
    if (project / "runs" / name).exists() and not resume:
        raise AntcliError(
            f"{project / 'runs' / name} exists, and runs are never overwritten; "
            "choose another --name, or give --resume."
        )


def stored_folders(project: Path, name: str, is_exact: bool) -> list[Path]:
    """Return the used folders in which `--resume` looks for its run, the latest first."""
    pattern = re.escape(name) + ("()" if is_exact else "(?:-([0-9]+))?")
    matches = (re.fullmatch(pattern, path.name) for path in (project / "runs").glob("*/"))
    ordered = sorted(filter(None, matches), key=lambda match: -int(match[1] or 1))
    return [f for match in ordered if not _is_unused(f := project / "runs" / match[0])]


@contextmanager
def claimed(
    project: Path, name: str, is_exact: bool, record: RunRecord, resume: bool
) -> Iterator[Run]:
    """Yield the run that has `record` or a new one, and keep other commands out of it meanwhile.

    Unless the name `is_exact`, the folder may also be `<name>-2` and so on.
    """
    (runs := project / "runs").mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with filelock.FileLock(
            runs / ".lock"
        ):  # so that nobody sees a folder before it has its record
            if is_exact:
                check_name(project, name, resume)
            folder = runs / name if is_exact else _numbered(runs, name, resume)
            folder.mkdir(exist_ok=True)
            stack.enter_context(held(folder))
            if _is_unused(folder):
                Run(folder, record).saved_with()
        run = read_run(folder)
        if run.record.model_dump(mode="json") != record.model_dump(mode="json"):
            raise AntcliError(f"Another command has just changed {folder}; repeat this one.")
        yield run


def _numbered(runs: Path, name: str, resume: bool) -> Path:
    """Return the first free folder."""
    folders = (runs / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(f for f in folders if not f.exists() or (resume and f.is_dir() and _is_unused(f)))


def _is_unused(folder: Path) -> bool:
    """Tell whether the folder is new, or its command was killed before it wrote a record."""
    return all(is_hidden(path) for path in folder.iterdir())


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise AntcliError(
            f"Another command is training {folder}; wait for it, or stop it."
        ) from None
    try:
        for place in (folder, *folder.glob("split*")):
            remove_partials(place, older_than=0)
        yield
    finally:
        lock.release()
