"""Training the denoiser, after the recogniser, and choosing its share of the mixture.

Every example comes from a recogniser and a step model that never saw its video. The first inner
fold is kept from the denoiser too, and decides how far it is trusted.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from antcli.core.progress import log, track
from antcli.engine.graphed_loss import GraphedLoss
from antcli.engine.runs import FoldRecord
from antcli.engine.setup import TrainingSetup
from antcli.engine.training_module import LossOutput, MicroBatchLoss, Stage, TrainingModule
from antcli.methods.anticipation.balance import with_balance
from antcli.methods.anticipation.guided.model import GuidedDenoiser, GuidedModel, Situation
from antcli.nn.diffusion import TIMES, add_noise
from antcli.nn.dropout import Dropout
from antcli.runtime.micro_batches import split_by_length
from antcli.runtime.threads import ThreadPool, thread_pool
from antcli.steps.calibration import likelihoods
from antcli.steps.particles import ParticleFilter
from antcli.steps.rows import labels_before
from antcli.steps.settings import RecogniserTrainSettings
from antcli.steps.training import STEPS_PER_EPOCH, StepsTraining

_PROPOSALS = 100  # of each example
_LEAST_UPDATES, _ROWS_PER_UPDATE = 120, 6  # of the recogniser
_CUTS, _CUTS_PER_VIDEO = 1200, 2  # The greater number of examples is made.
_BENCHMARK_CUTS = 0.15, 0.4  # as fractions of a video
_MOST_CHECKS = 120  # the examples on which the mixture is chosen
_LEAST_VIDEOS, _LEAST_SHARE = 3, 0.05


class Example(NamedTuple):
    situation: Situation
    truth: Tensor  # (future rows,)
    video: int


def _denoising_error(
    model: GuidedDenoiser,
    generator: torch.Generator,
    condition: Tensor,
    noisy: Tensor,
    times: Tensor,
    proposals: Tensor,
    clean: Tensor,
    routing_counts: Tensor | None,
) -> Tensor | LossOutput:
    recipe = model.network.recipe
    dropout = Dropout(recipe.model.dropout, generator)
    denoised = model(noisy, times, condition, proposals, dropout)
    loss = (denoised.labels - clean).square().sum(2).mean(1).sum() / recipe.train.batch_size
    return with_balance(loss, denoised.routing, routing_counts, recipe.train)


class GuidedTraining(TrainingModule[GuidedDenoiser]):
    steps_per_epoch = STEPS_PER_EPOCH

    def __init__(self, whole: GuidedModel, setup: TrainingSetup[Any], fold: FoldRecord) -> None:
        self._whole, self.model, self._train = whole, whole.denoiser, whole.recipe.train
        self._error = GraphedLoss(_denoising_error, self.model)
        self._cut_range = (0, 1) if whole.recipe.in_seconds else _BENCHMARK_CUTS
        usual = RecogniserTrainSettings(checkpoint_seconds=self._train.checkpoint_seconds)
        self._steps = StepsTraining(whole.steps, setup, fold, usual.batch_size)
        # The recogniser's length follows the data alone, so that epochs can be added to a run.
        updates = max(_LEAST_UPDATES, sum(self._steps.row_counts) // _ROWS_PER_UPDATE)
        updates = 1 if whole.steps.observes_labels else min(updates, usual.updates)
        settings = usual.model_copy(update={"updates": updates})
        self.earlier = [Stage("recogniser", self._steps, settings)]
        self._examples: list[Example] = []

    def begin(self) -> None:
        rows = int(sum(self._steps.row_counts) * np.ptp(self._cut_range))
        cuts = max(_CUTS, _CUTS_PER_VIDEO * len(self._steps.videos))
        videos = track(range(len(self._steps.videos)), "Following the training videos")
        with thread_pool(self._steps.workers) as pool:
            found = pool.map(partial(self._examples_of, every=max(1, rows // cuts)), videos)
            self._examples = [example for own in found for example in own]

    def _examples_of(self, index: int, every: int) -> list[Example]:
        steps, random, examples = self._steps, np.random.default_rng(index), []
        calibration, (video, labels) = steps.steps.calibration.get(), steps.videos[index]
        model, seen = steps.step_models[steps.folds[index]], steps.out_of_fold(index)
        evidence = likelihoods(seen, model.shares, calibration.live_exponent)
        ends = steps.poolings[index].ends(np.arange(len(seen)))
        length = len(labels) / (video.fps or 1)
        particles, done = ParticleFilter(model), 0
        first, last = (int(share * len(seen)) for share in self._cut_range)
        for cut in range(
            first + 1 + int(random.integers(min(every, max(1, last - first)))),
            max(first + 1, last) + 1,
            every,
        ):
            now, _ = particles.update(ends[done:cut], evidence[done:cut])
            roll_out = partial(
                particles.roll_out, calibration.live(now[-1], seen[cut - 1]), lost=0, random=random
            )
            drawn, times = self._whole.propose(
                roll_out, particles.time, 0, length, _PROPOSALS, random
            )
            proposals, truth = drawn.at(times), labels_before(times, labels, video)
            if self._whole.recipe.in_seconds:
                truth[times > length] = steps.steps.classes
            examples.append(
                Example(Situation.of(seen[:cut], proposals), torch.tensor(truth), index)
            )
            done = cut
        return examples

    def _part(self, is_checked: bool) -> list[Example]:
        folds = self._steps.folds
        return [each for each in self._examples if (folds[each.video] == 0) == is_checked]

    def epoch(self, random: np.random.Generator) -> Iterator[list[MicroBatchLoss]]:
        examples, size = self._part(is_checked=False) or self._examples, self._train.batch_size
        example = examples[0].situation
        rows = len(example.past) + len(example.proposals)
        groups = split_by_length([rows] * size, self.model.network.device)
        for _ in range(self.steps_per_epoch):
            chosen = random.integers(len(examples), size=size)
            yield [partial(self._loss, [examples[chosen[i]] for i in own]) for own in groups]

    def _loss(self, examples: Sequence[Example], generator: torch.Generator) -> Tensor | LossOutput:
        """Return the Brier score of the denoised labels, which stays finite if no proposal fits."""
        network, device = self.model.network, self.model.network.device
        fields = zip(*((*each.situation, each.truth) for each in examples), strict=True)
        past, proposals, truth = (torch.stack(own).to(device) for own in fields)
        clean, proposals = F.one_hot(truth, network.classes).float(), proposals.long()
        least = self._train.least_noise
        times = torch.randint(least, TIMES, (len(clean),), generator=generator, device=device)
        noisy = add_noise(
            clean, torch.randn(clean.shape, generator=generator, device=device), times
        )
        condition = self.model.condition(Situation(past, proposals))
        return self._error(
            generator, condition, noisy, times, proposals, clean, self.routing_counts
        )

    def finish(self, pool: ThreadPool) -> None:
        """Take the share with the best Brier score, less its standard error over the videos."""
        if self._whole.recipe.data.observe == "recognised":
            log.info("Recognised labels are forecast from the step model alone.")
            return
        checked = self._part(is_checked=True)
        checked = checked[:: max(1, -(-len(checked) // _MOST_CHECKS))]
        sums = np.zeros((len(self._steps.videos), 2))
        for example, terms in zip(checked, pool.map(self._share_terms, checked), strict=True):
            sums[example.video] += terms
        (gains, sizes), share = sums[sums[:, 1] > 0].T, 0.0
        if len(gains) >= _LEAST_VIDEOS:
            best = gains.sum() / sizes.sum()
            error = (gains - best * sizes).std(ddof=1) * len(gains) ** 0.5 / sizes.sum()
            share = min(float(best - error), 1) if best - error >= _LEAST_SHARE else 0
        self._whole.network_share.fill_(share)
        if share:
            message = "By videos that it did not see, the network gets %.0f%% of the forecast, and "
            log.info(message + "the step model the rest.", 100 * share)
        else:
            log.info(
                "With these %d videos, the network %s on the step model, so forecasts lean on the "
                "step model alone.",
                len(sums),
                "does not improve" if len(gains) >= _LEAST_VIDEOS else "cannot be shown to improve",
            )

    def _share_terms(self, example: Example) -> tuple[float, float]:
        """Return the numerator and the denominator of the least-squares share of the network."""
        model, random = self.model, np.random.default_rng(example.video)
        steps = self._whole.recipe.sample.steps
        weights = torch.from_numpy(model.sample(example.situation, steps, random)).float()[None]
        proposals = example.situation.proposals[None].long()
        prior = model.mean_labels(proposals)
        change = model.mean_labels(proposals, weights) - prior
        error = F.one_hot(example.truth, model.network.classes) - prior
        return float((change * error).sum()), float(change.square().sum())
