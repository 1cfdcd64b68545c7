"""The one trainer: Adam, a rate schedule, averaged weights and a log."""

import csv
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from antcli.core.errors import AntcliError
from antcli.core.progress import progress
from antcli.methods.training import LossShare, Task, TrainSettings
from antcli.nn.workers import Workers, workers

_WARMUP_SHARE = 0.03


def average_decay(step: int, ceiling: float) -> float:
    """MANTA's warm-up: the average copies the weights for 101 steps, then forgets ever less."""
    return min(ceiling, 1 - math.pow(1 + max(0, step - 101), -2 / 3))


class Trainer:
    def __init__(self, task: Task, settings: TrainSettings, seed: int) -> None:
        self._task, self._settings, self._seed = task, settings, seed
        self._parameters: list[Tensor] = list(task.model.parameters())
        self._device = self._parameters[0].device
        self._average = [parameter.detach().clone() for parameter in self._parameters]
        enough = max(settings.min_epochs, math.ceil(settings.updates / task.steps_per_epoch))
        self._epochs = settings.epochs or enough
        self._total_steps = self._epochs * task.steps_per_epoch
        self._step = 0
        decaying = {id(m.weight) for m in task.model.modules() if isinstance(m, torch.nn.Linear)}
        if settings.coupled_decay:
            decaying = set(map(id, self._parameters))
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self._parameters if id(p) in decaying]},
            {"params": [p for p in self._parameters if id(p) not in decaying], "weight_decay": 0.0},
        ]
        self._optimiser = torch.optim.Adam(
            groups,
            settings.learning_rate,
            betas=(0.9, settings.beta2),
            weight_decay=settings.weight_decay,
            decoupled_weight_decay=not settings.coupled_decay,
            fused=True,
        )
        self._plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self._optimiser, factor=0.5, patience=10
        )

    def fit(self, log_path: Path, description: str) -> None:
        """Train the task's model, and leave the averaged weights in it."""
        log_path.parent.mkdir(parents=True, exist_ok=True)
        started = time.perf_counter()
        with (
            log_path.open("w", newline="", buffering=1) as log_file,
            workers(self._device) as pool,
            progress(description, self._total_steps) as advance,
        ):
            log = csv.writer(log_file)
            log.writerow(["epoch", "loss", "learning_rate", "seconds"])
            for epoch in range(1, self._epochs + 1):
                losses = []
                for batch in self._task.epoch(np.random.default_rng([0, epoch, self._seed])):
                    losses.append(self.step(batch, pool))
                    advance(1)
                loss, rate = float(np.mean(losses)), self._optimiser.param_groups[0]["lr"]
                log.writerow([epoch, loss, rate, round(time.perf_counter() - started, 2)])
                if self._settings.schedule == "plateau":
                    self._plateau.step(loss)
        with torch.no_grad():
            torch._foreach_copy_(self._parameters, self._average)

    def step(self, batch: Sequence[LossShare], pool: Workers) -> float:
        """One update from the shares of a batch's loss. Returns that loss."""
        self._step += 1
        seeds = np.random.SeedSequence([1, self._step, self._seed]).generate_state(len(batch))
        results = pool.map(lambda job: self._gradients(*job), zip(batch, seeds, strict=True))
        loss, sums = next(results)
        for more_loss, more in results:  # in a fixed order, so that runs repeat exactly
            loss += more_loss
            if both := more.keys() & sums.keys():
                torch._foreach_add_([sums[i] for i in both], [more[i] for i in both])
            sums = more | sums
        if not math.isfinite(loss):
            raise AntcliError(
                f"The loss is {loss} at step {self._step}; lower train.learning_rate, "
                "or set data.standardise=true for features with large values."
            )
        for index, parameter in enumerate(self._parameters):
            parameter.grad = sums.get(index)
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
        return loss

    def _gradients(self, share: LossShare, seed: int) -> tuple[float, dict[int, Tensor]]:
        """The share's loss, and the gradient of each parameter that it uses, by index."""
        loss = share(torch.Generator(self._device).manual_seed(int(seed)))
        gradients = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        # The fused optimiser reads raw memory, so a gradient must be laid out like its parameter.
        return loss.item(), {i: g.contiguous() for i, g in enumerate(gradients) if g is not None}

    def _scheduled_rate(self) -> float:
        if self._settings.schedule == "steps":
            drops = (self._step - 1) // (self._task.steps_per_epoch * self._settings.drop_every)
            return self._settings.learning_rate * 0.1**drops
        warmup = min(1.0, self._step / (_WARMUP_SHARE * self._total_steps))
        decay = (1 + math.cos(math.pi * (self._step - 1) / self._total_steps)) / 2
        return self._settings.learning_rate * warmup * decay
