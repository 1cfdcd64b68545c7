"""Compiling numba kernels."""

import logging
from collections.abc import Callable

from numba import njit
from numba.core import event

from antcli.core.progress import log


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the wait is long. numba sends no event for a kernel that it finds on disk."""

    def __init__(self) -> None:
        self.outlooks: dict[object, str] = {}  # for each kernel
        self._has_spoken = False

    def on_start(self, started: event.Event) -> None:
        outlook = self.outlooks.get(started.data["dispatcher"])
        if outlook and not self._has_spoken and log.isEnabledFor(logging.INFO):
            self._has_spoken = True
            log.info("Compiling kernels for this CPU, which can take half a minute; %s.", outlook)

    def on_end(self, ended: event.Event) -> None:
        pass


_announcer = _Announcer()
event.register("numba:compile", _announcer)


def kernel[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile `function` to run serially without the GIL, as callers bring their own threads."""
    compiled: Callable[..., Result]
    try:
        compiled = njit(function, nogil=True, cache=True, error_model="numpy")
        outlook = "they are kept for later commands"
    except RuntimeError:  # neither the install nor the home folder can hold a cache
        compiled = njit(function, nogil=True, error_model="numpy")
        outlook = "to keep them for later commands, set NUMBA_CACHE_DIR to a writable folder"
    _announcer.outlooks[compiled] = outlook
    return compiled


def inner_kernel[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile a `function` that only kernels call, and that makes no array.

    It then needs no wrapper for Python, and counts no references to its arguments.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    compiled: Callable[..., Result] = njit(function, error_model="numpy", **options)
    return compiled
