"""Opening NumPy files that may be damaged, and never through pickle."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from antcli.core.errors import AntcliError

_DAMAGE = (ValueError, EOFError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)


@contextmanager
def reading_arrays(path: Path, fix: str) -> Iterator[None]:
    """Turn NumPy's many ways of failing to read `path` into one message."""
    try:
        yield
    except FileNotFoundError:
        raise AntcliError(f"{path} does not exist; {fix}.") from None
    except OSError as error:
        raise AntcliError(f"{path} cannot be read ({error.strerror}); {fix}.") from None
    except _DAMAGE:
        raise AntcliError(f"{path} is damaged or is not a NumPy file of numbers; {fix}.") from None
