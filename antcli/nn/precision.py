"""Whether the CPU's kernels may trade precision for speed."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_reduced = ContextVar("is_reduced", default=False)


@contextmanager
def reduced_precision() -> Iterator[None]:
    """Allow Mamba's products and decays on this thread, and their gradients, an error of 1e-4."""
    token = _is_reduced.set(True)
    try:
        yield
    finally:
        _is_reduced.reset(token)


def is_precision_reduced() -> bool:
    return _is_reduced.get()
