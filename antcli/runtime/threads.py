"""A thread pool on which each core runs whole jobs.

Small networks gain little from splitting each operation over cores. A core that takes one job
through the whole network keeps its activations in cache, and its result cannot depend on how many
cores there are.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

lazy import torch

_worker = threading.local()  # While a job of `ThreadPool.map` runs, `pool` is its pool.


@dataclass(frozen=True)
class ThreadPool:
    executor: ThreadPoolExecutor
    count: int
    unfinished: set[object] = field(default_factory=set, compare=False)  # the jobs of `map`

    def map[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[Result]:
        """Yield the results in order. Jobs are taken only a little ahead of them."""

        def run(job: Job, token: object) -> Result:
            _worker.pool = self
            try:
                return function(job)
            finally:
                _worker.pool = None
                self.unfinished.discard(token)

        def submit(job: Job) -> Future[Result]:
            self.unfinished.add(token := object())
            return self.executor.submit(run, job, token)

        return (future.result() for future in self.ahead(map(submit, jobs)))

    def alone[Result](self, work: Callable[[], Result]) -> Result:
        """Run a single job on the calling thread, and let each of its operations use all cores."""
        torch.set_num_threads(self.count)
        try:
            return work()
        finally:
            torch.set_num_threads(1)

    def ahead[Job](self, items: Iterable[Job]) -> Iterator[Job]:
        """Yield the same items, but take each early enough to keep the threads busy."""
        pending: deque[Job] = deque()
        for item in items:
            pending.append(item)
            if len(pending) > 2 * self.count:
                yield pending.popleft()
        while pending:
            yield pending.popleft()


def share(work: Callable[[int, int], None], most: int) -> None:
    """Call `work(part, parts)` for each of at most `most` parts, with the help of idle workers.

    The workers are those of the pool whose job calls this. The result must not depend on `parts`.
    """
    pool: ThreadPool | None = getattr(_worker, "pool", None)
    if pool is None or (parts := min(most, pool.count // len(pool.unfinished))) < 2:
        return work(0, 1)
    others = [pool.executor.submit(work, part, parts) for part in range(1, parts)]
    work(0, parts)
    for part, future in enumerate(others, 1):
        # Waiting for a part that no worker has begun could leave every worker waiting.
        if future.cancel():
            work(part, parts)
        else:
            future.result()


@contextmanager
def thread_pool(count: int) -> Iterator[ThreadPool]:
    """Open a pool. While it is open, torch runs each operation on the thread that calls it."""
    threads = torch.get_num_threads()
    executor = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))
    torch.set_num_threads(1)
    try:
        yield ThreadPool(executor, count)
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on the calling thread as a pool's worker would, and so with the same result."""
    if (threads := torch.get_num_threads()) > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


def worker_count(device: torch.device) -> int:
    """A CPU gets a worker for each of torch's threads. A single worker feeds a GPU."""
    return torch.get_num_threads() if device.type == "cpu" else 1


def device_pool(device: torch.device) -> AbstractContextManager[ThreadPool]:
    return thread_pool(worker_count(device))
