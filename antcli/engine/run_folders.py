"""Choosing the folder that a training goes into, and keeping other trainings out of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from antcli.core.errors import AntcliError
from antcli.core.files import is_hidden, remove_partials
from antcli.engine.runs import RunRecord, read_run

# What may differ when a run is resumed.
_CHANGEABLE = {"epochs", "updates", "min_epochs", "checkpoint_seconds", "tensorboard"}


def check_name(project: Path, name: str, resume: bool) -> None:
    if not re.fullmatch(r"\w[\w.+=, -]{0,99}", name):
        raise AntcliError(f"--name '{name}' cannot name a folder; use letters, digits, - and _.")
    if (project / "runs" / name).exists() and not resume:
        raise AntcliError(
            f"{project / 'runs' / name} exists, and runs are never overwritten; "
            "choose another --name, or give --resume."
        )


def new_folder(project: Path, name: str) -> Path:
    """`runs/<name>`, or `<name>-2` and so on. Two processes never get the same."""
    (project / "runs").mkdir(parents=True, exist_ok=True)
    numbers = count(2)
    folder = project / "runs" / name
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = folder.with_name(f"{name}-{next(numbers)}")
        else:
            return folder


def folder_to_resume(project: Path, name: str, record: RunRecord, is_exact: bool) -> Path | None:
    """The folder `name`, or unless that `is_exact`, the latest `<name>-N` of the same training."""
    numbers = {}
    for folder in (project / "runs").glob("*/"):
        match = re.fullmatch(rf"{re.escape(name)}(?:-([0-9]+))?", folder.name)
        if match and not (is_exact and match[1]):
            numbers[folder] = int(match[1] or 1)
    for folder in sorted(numbers, key=lambda folder: -numbers[folder]):
        if all(is_hidden(path) or path.name == "recipe.toml" for path in folder.iterdir()):
            return folder  # stopped before it had a record
        with suppress(*[] if is_exact else [AntcliError]):
            require_same(read_run(folder).record, record, folder)
            return folder
    return None


def require_same(stored: RunRecord, wanted: RunRecord, folder: Path) -> None:
    def facts(record: RunRecord) -> dict[str, object]:
        keys = {
            f"{section}.{key}": value
            for section, own in record.recipe.model_dump().items()
            if isinstance(own, dict)
            for key, value in own.items()
            if key not in _CHANGEABLE
        }
        data = {"classes": record.classes, "videos, features or --split": record.folds}
        return {"--seed": record.seed, "--init": record.init, "--data": record.data, **data, **keys}

    before, now = facts(stored), facts(wanted)
    if changed := [key for key in before | now if before.get(key) != now.get(key)]:
        raise AntcliError(
            f"{folder} was started with other {changed[0]}, and --resume may change only the "
            "epochs; repeat its command, or choose another --name."
        )


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise AntcliError(
            f"Another command is training {folder}; wait for it, or stop it."
        ) from None
    try:
        for place in (folder, *folder.glob("split*")):
            remove_partials(place, older_than=0)
        yield
    finally:
        lock.release()
