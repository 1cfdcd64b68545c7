"""Compiling numba kernels."""

import logging
import time
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from antcli.core.progress import log

_SECONDS_BETWEEN_MESSAGES = 3


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says why the wait is long, and how far it has come.

    numba sends no event for a kernel that it finds on disk.
    """

    def __init__(self) -> None:
        self.outlooks: dict[object, str] = {}  # for each kernel
        self._has_spoken, self._done = False, 0
        self._started, self._untold = 0.0, 0.0  # the seconds of compiling since the last message

    def on_start(self, started: event.Event) -> None:
        outlook = self.outlooks.get(started.data["dispatcher"])
        if outlook:
            self._started = time.monotonic()
        if outlook and not self._has_spoken and log.isEnabledFor(logging.INFO):
            self._has_spoken = True
            log.info("Compiling kernels for this CPU, which can take half a minute; %s.", outlook)

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] in self.outlooks:
            self._done, now = self._done + 1, time.monotonic()
            self._untold, self._started = self._untold + now - self._started, now
            if self._untold >= _SECONDS_BETWEEN_MESSAGES:
                self._untold = 0
                log.info("Compiling kernels: %d done.", self._done)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing all that numba needs to compile one."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


_announcer = _Announcer()
event.register("numba:compile", _announcer)


def kernel[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile `function` to run serially without the GIL, as callers bring their own threads."""
    compiled: Callable[..., Result] = njit(function, nogil=True, error_model="numpy")
    try:
        vars(compiled)["_cache"] = _Cache(function)
        outlook = "they are kept for later commands"
    except RuntimeError:  # neither the install nor the home folder can hold a cache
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
