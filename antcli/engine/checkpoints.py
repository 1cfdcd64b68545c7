"""A training's state on disk, and stopping only where that state is whole."""

import io
import pickle
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from antcli.core.errors import AntcliError, require_format
from antcli.core.files import write_durably
from antcli.core.ranks import process_count

FORMAT_VERSION = 1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    torch.save(state | {"format_version": FORMAT_VERSION}, stream := io.BytesIO())
    write_durably(path, stream.getvalue())


@contextmanager
def reading_checkpoint(path: Path, device: torch.device) -> Iterator[dict[str, Any]]:
    """It can hold only tensors and plain values. A block that finds it unfitting gets a message."""
    try:
        state = torch.load(path, device, weights_only=True)
        require_format(state["format_version"], FORMAT_VERSION, path)
        yield state
    except (
        pickle.UnpicklingError,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
        OSError,
    ):
        raise AntcliError(
            f"{path} is damaged; delete it to train that fold from its start."
        ) from None


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM are only listed, for the block to act on. A second Ctrl-C acts at once."""
    caught: list[int] = []

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in caught and is_alone:
            raise KeyboardInterrupt
        caught.append(number)

    is_alone = process_count() == 1  # torchrun repeats the signals that it gets
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, note) for number in _SIGNALS if is_main}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
