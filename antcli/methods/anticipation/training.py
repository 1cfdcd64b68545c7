"""Training: batches and the diffusion loss."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from antcli.core.array_types import Floats, LabelArray
from antcli.core.progress import track
from antcli.data.feature_cache import FeatureCache
from antcli.engine.graphed_loss import GraphedLoss
from antcli.engine.training_module import LossOutput, MicroBatchLoss, TrainingModule
from antcli.methods.anticipation.balance import with_balance
from antcli.methods.anticipation.examples import Example, Examples, LabelledVideos
from antcli.methods.anticipation.generator import Inputs
from antcli.methods.anticipation.grid import ObservedFeatures, TimeGrid
from antcli.methods.anticipation.model import AnticipationModel
from antcli.methods.anticipation.seconds import TimedExamples
from antcli.metrics.anticipation import ALPHAS, REACH, frame_at
from antcli.nn.cuda_graphs import bucket, is_graphed
from antcli.nn.diffusion import TIMES, add_noise
from antcli.nn.dropout import Dropout
from antcli.nn.precision import reduced_precision
from antcli.runtime.micro_batches import split_by_length

_RAREST = 0.2  # classes rarer than this fraction of a uniform frequency gain no more weight
_NOISY_CHANNELS = 64  # features with fewer channels cannot average noise out, so they get less
_LENGTH_NOISE = 0.2  # without this noise, a video's exact length would give its labels away


def _class_weights(videos: Sequence[LabelArray], classes: int, balance: float) -> Floats:
    """Weight rare classes up, since MoC counts all alike. The weights average 1 over frames."""
    start, end = min(ALPHAS), max(ALPHAS) + REACH
    scored = [each[frame_at(start, len(each)) : frame_at(end, len(each))] for each in videos]
    counts = np.bincount(np.concatenate(scored), minlength=classes) + 1e-9
    frequencies = counts / counts.sum()
    weights = np.maximum(frequencies, _RAREST / classes) ** -balance
    return np.asarray(weights / (weights @ frequencies))


def _device_cache(device: torch.device) -> FeatureCache[ObservedFeatures, Tensor]:
    """A GPU keeps features in a quarter of its free memory, as sending them would starve it."""

    def read(features: ObservedFeatures) -> Tensor:
        return torch.from_numpy(features.read()).to(device)

    if device.type == "cuda":
        return FeatureCache(read, torch.cuda.mem_get_info(device)[0] // 4)
    return FeatureCache(read)


def _denoising_error(
    model: AnticipationModel,
    generator: torch.Generator,
    condition: Tensor,
    noisy: Tensor,
    lengths: Tensor,
    cuts: Tensor,
    times: Tensor,
    clean: Tensor,
    weights: Tensor,
    routing_counts: Tensor | None,
    self_condition: bool,
) -> Tensor | LossOutput:
    denoise = model.at_time(times, Dropout(model.recipe.model.dropout, generator))
    inputs = Inputs(noisy, torch.zeros_like(clean), condition, lengths, cuts)
    if self_condition:
        with torch.no_grad():
            inputs = inputs._replace(previous=model.labels(denoise(inputs)))
    estimate = denoise(inputs)
    loss = (model.errors(estimate, clean) * weights).sum()
    return with_balance(loss, estimate.routing, routing_counts, model.recipe.train)


class DiffusionTraining(TrainingModule[AnticipationModel]):
    def __init__(self, model: AnticipationModel, videos: LabelledVideos) -> None:
        self.model = model
        data, train = model.recipe.data, model.recipe.train
        self.examples: Examples | TimedExamples
        if data.protocol == "seconds":
            self.examples = TimedExamples(model.recipe, videos, model.classes)
        else:
            self.examples = Examples(model.recipe, videos)
        self._error = GraphedLoss(_denoising_error, model)
        self._cache, observed = _device_cache(model.device), self.examples.features
        read = (self._cache[each] for each in track(observed, "Reading features"))
        model.fit_standardisation(observed, read)
        if model.recipe.model.output == "posterior":
            model.fit_transitions(e.labels for e in self.examples.epoch(np.random.default_rng(0)))
        self.steps_per_epoch = -(-len(self.examples) // train.batch_size)
        # MANTA divides the loss by the batch's padded length. A constant of the same size keeps
        # long videos weighing more, but no video's weight depends on the rest of its batch.
        rows = np.mean([TimeGrid.at(1 - REACH, video.frames, data).rows for video, _ in videos])
        frame_labels = [labels for _, labels in videos]
        weights = _class_weights(frame_labels, model.classes, train.class_balance)
        self._weights = torch.tensor(weights / (rows * model.classes)).float().to(model.device)

    def epoch(self, random: np.random.Generator) -> Iterator[list[MicroBatchLoss]]:
        recipe, examples = self.model.recipe, self.examples.epoch(random)
        for first in range(0, len(examples), recipe.train.batch_size):
            self_condition = recipe.model.self_conditioning and random.random() < 0.5
            batch = examples[first : first + recipe.train.batch_size]
            yield self.micro_batches(batch, self_condition)

    def micro_batches(self, batch: Sequence[Example], self_condition: bool) -> list[MicroBatchLoss]:
        groups = split_by_length([len(example.labels) for example in batch], self.model.device)
        return [partial(self._loss, [batch[i] for i in group], self_condition) for group in groups]

    @reduced_precision()
    def _loss(
        self, examples: Sequence[Example], self_condition: bool, generator: torch.Generator
    ) -> Tensor | LossOutput:
        """Return the error of the estimated clean labels, over observed and future rows."""
        model, train, device = self.model, self.model.recipe.train, self.model.device
        targets = [torch.from_numpy(example.labels).long() for example in examples]
        lengths = torch.tensor([len(target) for target in targets], device=device)
        labels = pad_sequence(targets, batch_first=True).to(device)
        if is_graphed(device):
            labels = F.pad(labels, (0, bucket(labels.shape[1]) - labels.shape[1]))
        clean = F.one_hot(labels, model.classes).float()
        position = torch.arange(clean.shape[1], device=device)

        encoded, cuts = self._encode(examples, generator)
        is_observed = position < cuts[:, None]
        condition = encoded.new_zeros(*clean.shape[:2], encoded.shape[1])
        condition[is_observed] = encoded
        grid_cuts = cuts.new_tensor([example.grid.observed for example in examples])
        condition = model.add_positions(condition, grid_cuts)

        least = train.least_noise
        times = torch.randint(least, TIMES, lengths.shape, generator=generator, device=device)
        noise = torch.randn(clean.shape, generator=generator, device=device)
        noisy = add_noise(clean, noise, times)
        weights = torch.where(is_observed, train.past_weight, position < lengths[:, None])
        targets = [clean, self._weights[labels] * weights]
        inputs = condition, noisy, lengths, cuts, times
        return self._error(generator, *inputs, *targets, self.routing_counts, self_condition)

    def _encode(
        self, examples: Sequence[Example], generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Return the observed rows' conditions, concatenated, and each example's row count."""
        train, device = self.model.recipe.train, self.model.device
        randn = partial(torch.randn, generator=generator, device=device)
        features = [e.features.observe(e.grid, self._cache[e.features]) for e in examples]
        observed = torch.cat(features)
        cuts = torch.tensor([len(rows) for rows in features], device=device)
        frames = torch.tensor([example.frames for example in examples], device=device)
        frames = frames * (_LENGTH_NOISE * randn(len(examples))).exp()
        noise = None
        has_features = self.model.recipe.data.observe == "features"
        if has_features and (train.feature_noise or train.feature_shift):
            shifts = train.feature_shift * randn(len(features), observed.shape[1])
            noise = shifts.repeat_interleave(cuts, dim=0)
            noise.add_(randn(observed.shape), alpha=train.feature_noise)
            noise *= min(1, observed.shape[1] / _NOISY_CHANNELS) ** 0.5
        return self.model.encode(observed, frames.repeat_interleave(cuts), noise), cuts
