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
from antcli.data.videos import Video
from antcli.methods.anticipation.grid import Grid, Past
from antcli.methods.anticipation.model import AnticipationModel
from antcli.methods.anticipation.shares import split_by_length
from antcli.methods.training import LossShare
from antcli.metrics.anticipation import REACH
from antcli.nn.diffusion import TIMES, add_noise
from antcli.nn.dropout import Dropout

# Each video appears once at each of these cuts in an epoch, or at a random cut in their place.
_ALPHAS = (0.2, 0.3, 0.5)
_RANDOM_ALPHA = (0.15, 0.4)


@dataclass(frozen=True)
class Example:
    past: Past
    labels: NDArray[np.int16]  # (frames,)
    grid: Grid


class AnticipationTask:
    def __init__(
        self, model: AnticipationModel, videos: Sequence[tuple[Video, NDArray[np.int16]]]
    ) -> None:
        self.model = model
        data, train = model.recipe.data, model.recipe.train
        self._videos = [
            (Past(video, max(_ALPHAS), data), labels)
            for video, labels in track(videos, "Reading features")
        ]
        if data.standardise:
            model.fit_standardisation([past.values for past, _ in self._videos])
        self.steps_per_epoch = -(-len(videos) * len(_ALPHAS) // train.batch_size)
        # MANTA divides the loss by the batch's padded length. A constant of the same size keeps
        # long videos weighing more, without making a video's weight depend on its batch mates.
        rows = np.mean([Grid.at(1 - REACH, video.frames, data).rows for video, _ in videos])
        self._loss_scale = 1 / (float(rows) * model.classes)

    def epoch(self, random: np.random.Generator) -> list[list[LossShare]]:
        recipe = self.model.recipe
        examples = []
        for index in random.permutation(len(self._videos) * len(_ALPHAS)):
            past, labels = self._videos[index // len(_ALPHAS)]
            alpha = _ALPHAS[index % len(_ALPHAS)]
            if random.random() < recipe.train.random_cuts:
                alpha = random.uniform(*_RANDOM_ALPHA)
            examples.append(Example(past, labels, Grid.at(alpha, len(labels), recipe.data)))
        batches: list[list[LossShare]] = []
        for first in range(0, len(examples), recipe.train.batch_size):
            batch = examples[first : first + recipe.train.batch_size]
            self_condition = recipe.model.self_conditioning and random.random() < 0.5
            shares = split_by_length([example.grid.rows for example in batch], self.model.device)
            batches.append(
                [partial(self.loss, [batch[i] for i in share], self_condition) for share in shares]
            )
        return batches

    def loss(
        self, examples: Sequence[Example], self_condition: bool, generator: torch.Generator
    ) -> Tensor:
        """Squared error between the estimate and the one-hot labels, over past and future rows."""
        model, recipe, device = self.model, self.model.recipe, self.model.device
        randn = partial(torch.randn, generator=generator, device=device)
        targets = [torch.from_numpy(e.labels[e.grid.label_frames]).long() for e in examples]
        lengths = torch.tensor([len(target) for target in targets], device=device)
        clean = F.one_hot(pad_sequence(targets, batch_first=True), model.classes).float().to(device)
        position = torch.arange(clean.shape[1], device=device)

        pasts = [example.past.observe(example.grid) for example in examples]
        observed = torch.cat(pasts)
        spread = recipe.train.feature_noise
        encoded = model.encode(observed, spread * randn(observed.shape) if spread else None)
        condition = encoded.new_zeros(*clean.shape[:2], encoded.shape[1])
        cuts = torch.tensor([len(past) for past in pasts], device=device)
        condition[position < cuts[:, None]] = encoded

        times = torch.randint(TIMES, (len(examples),), generator=generator, device=device)
        noisy = add_noise(clean, randn(clean.shape), times)
        denoise = model.generator.at_time(times, Dropout(recipe.model.dropout, generator))
        previous = torch.zeros_like(clean)
        if self_condition:
            with torch.no_grad():
                previous = denoise(noisy, previous, condition, lengths)
        errors = (denoise(noisy, previous, condition, lengths) - clean).square().sum(-1)
        return (errors * (position < lengths[:, None])).sum() * self._loss_scale
