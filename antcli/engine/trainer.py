"""The one trainer: Adam, a rate schedule, averaged weights, a log and checkpoints.

All randomness follows from the seed and the numbers of the epoch and the step, so a checkpoint
needs no random state to carry on exactly.
"""

import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from antcli.core.errors import AntcliError
from antcli.core.progress import log, progress
from antcli.engine.checkpoints import reading_checkpoint, save_checkpoint
from antcli.engine.gradients import batch_totals
from antcli.engine.settings import TrainSettings
from antcli.engine.training_log import TrainingLog
from antcli.engine.training_module import MicroBatchLoss, TrainingModule
from antcli.runtime.distributed import DistributedContext
from antcli.runtime.optimisers import Adam
from antcli.runtime.ranks import process_count
from antcli.runtime.threads import ThreadPool, device_pool

_WARMUP_FRACTION = 0.03
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def average_decay(step: int, ceiling: float) -> float:
    """MANTA's warm-up: the average copies the weights for 101 steps, then forgets ever less."""
    return min(ceiling, 1 - math.pow(1 + max(0, step - 101), -2 / 3))


class Trainer:
    def __init__(
        self,
        module: TrainingModule[Any],
        settings: TrainSettings,
        seed: int,
        processes: DistributedContext,
    ) -> None:
        self._module, self._settings = module, settings
        self._seed, self._processes = seed, processes
        self._parameters: list[Tensor] = list(module.model.parameters())
        self._device = self._parameters[0].device
        self._average = [parameter.detach().clone() for parameter in self._parameters]
        self._total_steps = settings.total_epochs(module.steps_per_epoch) * module.steps_per_epoch
        self._step, self._seconds = 0, 0.0
        self._losses: list[float] = []  # of this epoch
        self._rows: list[list[float]] = []  # of the log
        decaying = {id(m.weight) for m in module.model.modules() if isinstance(m, torch.nn.Linear)}
        if settings.coupled_decay:
            decaying = set(map(id, self._parameters))
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self._parameters if id(p) in decaying]},
            {"params": [p for p in self._parameters if id(p) not in decaying], "weight_decay": 0.0},
        ]
        self._optimiser = Adam(
            groups,
            settings.learning_rate,
            betas=(0.9, settings.beta2),
            weight_decay=settings.weight_decay,
            decoupled_weight_decay=not settings.coupled_decay,
            fused=True,
        )
        self._plateau = ReduceLROnPlateau(self._optimiser, factor=0.5, patience=10)

    def fit(self, checkpoint: Path, log_path: Path, description: str) -> None:
        """Train the module's model from `checkpoint` on, and leave the averaged weights in it."""
        if checkpoint.exists():
            self._restore(checkpoint)
            log.info("Resuming at step %d of %d.", self._step, self._total_steps)
        self._processes.wait()  # until all have read the checkpoint
        with ExitStack() as stack:
            pool = stack.enter_context(device_pool(self._device))
            advance = stack.enter_context(progress(description, self._total_steps - self._step))
            caught, training_log = stack.enter_context(_deferred_signals()), None
            if self._processes.rank == 0:
                training_log = TrainingLog(log_path, self._rows, self._settings.tensorboard)
                stack.enter_context(closing(training_log))
            saved = time.perf_counter()
            started = saved - self._seconds
            for batch in self._batches():
                self._losses.append(self.step(batch, pool))
                self._seconds = (now := time.perf_counter()) - started
                if len(self._losses) == self._module.steps_per_epoch:
                    self._end_epoch(training_log)
                advance(1)
                is_due = now - saved >= self._settings.checkpoint_seconds
                is_stopping = any(self._processes.gathered(bool(caught)))
                if is_stopping or is_due or self._step == self._total_steps:
                    self._save(checkpoint)
                    saved = time.perf_counter()
                if is_stopping:
                    break
        if stop := max(self._processes.gathered(max(caught, default=0))):
            log.warning("Stopped and saved; to go on, repeat the command with --resume.")
            raise KeyboardInterrupt if stop == signal.SIGINT else SystemExit(128 + stop)
        with torch.no_grad():
            torch._foreach_copy_(self._parameters, self._average)

    def _batches(self) -> Iterator[Sequence[MicroBatchLoss]]:
        """Yield the batches that are still to do."""
        while self._step < self._total_steps:
            before, done = divmod(self._step, self._module.steps_per_epoch)
            random = np.random.default_rng([0, before + 1, self._seed])
            yield from islice(self._module.epoch(random), done, None)

    def _end_epoch(self, training_log: TrainingLog | None) -> None:
        loss, rate = float(np.mean(self._losses)), self._optimiser.param_groups[0]["lr"]
        self._rows.append([len(self._rows) + 1, loss, rate, round(self._seconds, 2)])
        self._losses = []
        if training_log:
            training_log.add(self._rows[-1])
        if self._settings.schedule == "plateau":
            self._plateau.step(loss)

    def _save(self, checkpoint: Path) -> None:
        if not all(parameter.isfinite().all() for parameter in self._parameters):
            raise self._diverged("A weight")
        state = {
            "model": self._module.model.state_dict(),
            "average": self._average,
            "optimiser": self._optimiser.state_dict(),
            "plateau": self._plateau.state_dict(),
            "steps_per_epoch": self._module.steps_per_epoch,
            "tally": self._module.routing_counts,
            "progress": (self._step, self._seconds, self._losses, self._rows),
        }
        if self._processes.rank == 0:
            save_checkpoint(checkpoint, state)

    def _restore(self, checkpoint: Path) -> None:
        with reading_checkpoint(checkpoint) as state:
            if state["steps_per_epoch"] != self._module.steps_per_epoch:
                raise AntcliError(
                    f"The labels have changed since {checkpoint} was saved; restore them, or start "
                    "a new run."
                )
            self._module.model.load_state_dict(state["model"])
            for average, saved in zip(self._average, state["average"], strict=True):
                average.copy_(saved)
            self._optimiser.load_state_dict(state["optimiser"])
            self._plateau.load_state_dict(state["plateau"])
            counts = state["tally"]
            self._module.routing_counts = None if counts is None else counts.to(self._device)
            self._step, self._seconds, self._losses, self._rows = state["progress"]

    def _diverged(self, what: str) -> AntcliError:
        return AntcliError(
            f"{what} is not finite at step {self._step}, so nothing more is saved; start a new run "
            "with a lower train.learning_rate, or with features of smaller values."
        )

    def step(self, batch: Sequence[MicroBatchLoss], pool: ThreadPool) -> float:
        """Make one update from the micro-batches of a batch, and return the batch's loss."""
        self._step += 1
        seeds = np.random.SeedSequence([1, self._step, self._seed]).generate_state(len(batch))
        totals = batch_totals(batch, seeds.tolist(), self._parameters, pool, self._processes)
        if not math.isfinite(totals.loss):
            raise self._diverged("The loss")
        self._module.routing_counts = totals.routing_counts
        for index, parameter in enumerate(self._parameters):
            parameter.grad = totals.gradients.get(index)
        if self._settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self._parameters, self._settings.clip_norm, foreach=True)
        if self._settings.schedule in ("cosine", "steps"):
            for group in self._optimiser.param_groups:
                group["lr"] = self._scheduled_rate()
        self._optimiser.step()
        if self._step % self._settings.ema_every == 0 or self._step == self._total_steps:
            with torch.no_grad():
                weight = 1 - average_decay(self._step, self._settings.ema_decay)
                torch._foreach_lerp_(self._average, self._parameters, weight)
        return totals.loss

    def _scheduled_rate(self) -> float:
        if self._settings.schedule == "steps":
            drops = (self._step - 1) // (self._module.steps_per_epoch * self._settings.drop_every)
            return self._settings.learning_rate * 0.1**drops
        warmup = min(1.0, self._step / (_WARMUP_FRACTION * self._total_steps))
        decay = (1 + math.cos(math.pi * (self._step - 1) / self._total_steps)) / 2
        return self._settings.learning_rate * warmup * decay


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM are only listed, for the block to act on. A second Ctrl-C acts at once."""
    caught: list[int] = []

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in caught and is_alone:
            raise KeyboardInterrupt
        caught.append(number)

    is_alone = process_count() == 1  # torchrun repeats the signals that it gets
    is_main = threading.current_thread() is threading.main_thread()
    before = {each: signal.signal(each, note) for each in _STOP_SIGNALS if is_main}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
