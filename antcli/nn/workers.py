"""Devices, and a thread pool on which each core runs whole jobs.

Small networks gain little from splitting each operation over cores. A core that takes one job
through the whole network keeps its activations in cache, and its result cannot depend on how many
cores there are.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch

from antcli.core.errors import AntcliError

Job = TypeVar("Job")
Result = TypeVar("Result")


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError):
        raise AntcliError(f"--device {name} is not available here; use auto or cpu.") from None
    return device


@dataclass(frozen=True)
class Workers:
    executor: ThreadPoolExecutor
    count: int

    def map(self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Results in order. Jobs are drawn only a little ahead, so a stream stays a stream."""
        pending: deque[Future[Result]] = deque()
        for job in jobs:
            pending.append(self.executor.submit(function, job))
            if len(pending) > 2 * self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def workers(device: torch.device) -> Iterator[Workers]:
    """One single-threaded worker for each of torch's threads; a single one feeds a GPU."""
    threads = torch.get_num_threads()
    count = threads if device.type == "cpu" else 1
    executor = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))
    torch.set_num_threads(1)
    try:
        yield Workers(executor, count)
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
