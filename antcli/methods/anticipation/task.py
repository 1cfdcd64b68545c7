"""Training: cuts, batches and the diffusion loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from antcli.core.progress import track
from antcli.core.segments import segment_edges
from antcli.data.videos import Video
from antcli.methods.anticipation.grid import Grid, Past
from antcli.methods.anticipation.model import AnticipationModel
from antcli.methods.anticipation.shares import split_by_length
from antcli.methods.training import LossShare
from antcli.metrics.anticipation import ALPHAS, REACH, frame_at
from antcli.nn.diffusion import TIMES, add_noise
from antcli.nn.dropout import Dropout

# Each video appears once at each of these cuts in an epoch, or at a random cut in their place.
_ALPHAS = (0.2, 0.3, 0.5)
_RANDOM_ALPHA = (0.15, 0.4)
_RAREST = 0.2  # of an even share; rarer classes weigh no more than this one


@dataclass(frozen=True)
class Example:
    past: Past
    labels: NDArray[np.int16]  # (frames,)
    grid: Grid


def _class_weights(
    videos: Sequence[NDArray[np.int16]], classes: int, balance: float
) -> NDArray[np.float64]:
    """MoC counts rare classes as much as common ones; these weights average 1 over frames."""
    reach = min(ALPHAS), max(ALPHAS) + REACH
    scored = [
        labels[slice(*(frame_at(share, len(labels)) for share in reach))] for labels in videos
    ]
    counts = np.bincount(np.concatenate(scored), minlength=classes) + 1e-9
    shares = counts / counts.sum()
    weights = np.maximum(shares, _RAREST / classes) ** -balance
    return np.asarray(weights / (weights @ shares))


class AnticipationTask:
    def __init__(
        self, model: AnticipationModel, videos: Sequence[tuple[Video, NDArray[np.int16]]]
    ) -> None:
        self.model = model
        data, train = model.recipe.data, model.recipe.train
        self._videos = [
            (Past(video, max(_ALPHAS), data), labels, segment_edges(labels))
            for video, labels in track(videos, "Reading features")
        ]
        if data.standardise:
            model.fit_standardisation([past.values for past, _, _ in self._videos])
        self.steps_per_epoch = -(-len(videos) * len(_ALPHAS) // train.batch_size)
        # MANTA divides the loss by the batch's padded length. A constant of the same size keeps
        # long videos weighing more, without making a video's weight depend on its batch mates.
        rows = np.mean([Grid.at(1 - REACH, video.frames, data).rows for video, _ in videos])
        weights = _class_weights(
            [labels for _, labels in videos], model.classes, train.class_balance
        )
        self._weights = torch.tensor(weights / (rows * model.classes)).float().to(model.device)

    def epoch(self, random: np.random.Generator) -> list[list[LossShare]]:
        recipe = self.model.recipe
        examples = []
        for index in random.permutation(len(self._videos) * len(_ALPHAS)):
            past, labels, segments = self._videos[index // len(_ALPHAS)]
            alpha = _ALPHAS[index % len(_ALPHAS)]
            if random.random() < recipe.train.random_cuts:
                alpha = random.uniform(*_RANDOM_ALPHA)
            grid = Grid.at(alpha, len(labels), recipe.data)
            if spread := recipe.train.time_warp:
                warped = grid.warped(segments, random.lognormal(0, spread, len(segments) - 1))
                if warped.cut <= frame_at(max(_ALPHAS), len(labels)):  # no later row was read
                    grid = warped
            examples.append(Example(past, labels, grid))
        batches: list[list[LossShare]] = []
        for first in range(0, len(examples), recipe.train.batch_size):
            batch = examples[first : first + recipe.train.batch_size]
            self_condition = recipe.model.self_conditioning and random.random() < 0.5
            batches.append(self.shares(batch, self_condition))
        return batches

    def shares(self, batch: Sequence[Example], self_condition: bool) -> list[LossShare]:
        shares = split_by_length([example.grid.rows for example in batch], self.model.device)
        return [partial(self.loss, [batch[i] for i in share], self_condition) for share in shares]

    def loss(
        self, examples: Sequence[Example], self_condition: bool, generator: torch.Generator
    ) -> Tensor:
        """Squared error between the estimate and the one-hot labels, over past and future rows."""
        model, recipe, device = self.model, self.model.recipe, self.model.device
        randn = partial(torch.randn, generator=generator, device=device)
        targets = [torch.from_numpy(e.labels[e.grid.label_frames]).long() for e in examples]
        lengths = torch.tensor([len(target) for target in targets], device=device)
        labels = pad_sequence(targets, batch_first=True).to(device)
        clean = F.one_hot(labels, model.classes).float()
        position = torch.arange(clean.shape[1], device=device)

        pasts = [example.past.observe(example.grid) for example in examples]
        observed = torch.cat(pasts)
        cuts = torch.tensor([len(past) for past in pasts], device=device)
        noise = None
        if recipe.train.feature_noise or recipe.train.feature_shift:
            shifts = recipe.train.feature_shift * randn(len(pasts), observed.shape[1])
            noise = shifts.repeat_interleave(cuts, dim=0)
            noise.add_(randn(observed.shape), alpha=recipe.train.feature_noise)
        encoded = model.encode(observed, noise)
        condition = encoded.new_zeros(*clean.shape[:2], encoded.shape[1])
        condition[position < cuts[:, None]] = encoded

        times = torch.randint(TIMES, (len(examples),), generator=generator, device=device)
        noisy = add_noise(clean, randn(clean.shape), times)
        denoise = model.generator.at_time(times, Dropout(recipe.model.dropout, generator))
        previous = torch.zeros_like(clean)
        if self_condition:
            with torch.no_grad():
                previous = denoise(noisy, previous, condition, lengths)
        errors = (denoise(noisy, previous, condition, lengths) - clean).square().sum(-1)
        return (errors * self._weights[labels] * (position < lengths[:, None])).sum()
