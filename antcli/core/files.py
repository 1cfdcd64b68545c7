"""Reading text, and writing files so that no reader ever sees half of one."""

import errno
import hashlib
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.core.limits import MAX_TEXT_BYTES, require_at_most


def read_text(path: Path) -> str:
    try:
        require_at_most(path.stat().st_size, MAX_TEXT_BYTES, "bytes", path, "divide it")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise AntcliError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise AntcliError(f"{path} cannot be read ({error.strerror}); check the path.") from None


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A hidden sibling to write to. It replaces `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or error.filename == str(
            partial
        ):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_durably(path: Path, content: bytes) -> None:
    """On the disk before it replaces the old file, so that a power cut leaves one or the other."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def remove_partials(folder: Path, older_than: float = 86_400) -> None:
    """What a killed process left of its files, and has not touched for that many seconds."""
    for path in folder.glob(f".{'[0-9a-f]' * 16}.partial"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime >= older_than:
                path.unlink()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_hidden(path: Path) -> bool:
    """True for dot files, such as the `._name` twins that macOS leaves in copied folders."""
    return path.name.startswith(".")


def files_under(folder: Path) -> Iterator[Path]:
    """Those that are not hidden. Linked folders are followed, each once."""

    def refuse(error: OSError) -> None:
        raise error

    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(Path(name)))
        paths = (Path(parent, name) for name in files)
        yield from (p for p in paths if not is_hidden(p))
