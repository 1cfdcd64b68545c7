"""The stored model: the recogniser and step model, and a denoiser that builds on both.

The step model proposes futures. Under that prior, Bayes' rule gives the ideal denoiser: it weighs
each proposal by how well it explains the noisy labels. The generator adds a correction to those
weights, from the recogniser's latest output. A future is therefore always a whole timeline in
seconds, however coarse the generator's rows are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from antcli.core.array_types import Floats, Floats32, LabelArray
from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.methods.anticipation.generator import Inputs
from antcli.methods.anticipation.guided.known_end import ending_at
from antcli.methods.anticipation.model import AnticipationModel
from antcli.metrics.anticipation import REACH
from antcli.nn.diffusion import ddim_sample, ddim_times
from antcli.nn.dropout import NO_DROPOUT, Dropout
from antcli.steps.calibration import Calibration
from antcli.steps.model import StepsModel
from antcli.steps.rollouts import Rollouts
from antcli.steps.tracker import RECENT_ROWS

_ROWS_POOLED = 5  # of the recogniser's rows, in one row of the generator
# Another recogniser's labels are often wrong for long stretches, so they count for little.
_RECOGNISED_DOUBT, _RECOGNISED = 0.5, Calibration(live_exponent=0.1, live_power=0.5)
_PAST_ROWS = RECENT_ROWS // _ROWS_POOLED


class Situation(NamedTuple):
    """What the denoiser is given at a cut. In a batch, each field has a first axis more."""

    past: Tensor  # (past rows, classes): the recogniser's probabilities
    proposals: Tensor  # (future rows, proposals): the step model's futures

    @classmethod
    def of(cls, recent: Floats32, proposals: LabelArray) -> Situation:
        """Make one from the recogniser's `recent` rows, and `proposals` (proposals, rows)."""
        padded = np.pad(recent[-RECENT_ROWS:], ((max(0, RECENT_ROWS - len(recent)), 0), (0, 1)))
        past = padded.reshape(_PAST_ROWS, _ROWS_POOLED, -1).mean(1)
        return cls(torch.from_numpy(past), torch.from_numpy(proposals.T.copy()))


class Denoised(NamedTuple):
    weights: Tensor  # (B, proposals)
    labels: Tensor  # (B, future rows, classes): the weighted mean of the proposals
    routing: list[Tensor]


class GuidedDenoiser(nn.Module):
    def __init__(self, recipe: AnticipationRecipe, classes: int) -> None:
        super().__init__()
        plain = recipe.updated("data", protocol="seconds").updated("model", length_input=False)
        self.network = AnticipationModel(plain, classes, classes)
        self.gain = nn.Parameter(torch.tensor(0.1))  # It starts close to the step model.

    def mean_labels(self, proposals: Tensor, weights: Tensor | None = None) -> Tensor:
        """Average the one-hot `proposals` (B, rows, proposals) to (B, rows, classes)."""
        if weights is None:
            weights = torch.full_like(proposals[:, 0], 1 / proposals.shape[2], dtype=torch.float32)
        empty = weights.new_zeros(*proposals.shape[:2], self.network.classes)
        return empty.scatter_add(2, proposals, weights[:, None].expand(proposals.shape))

    def condition(self, batch: Situation) -> Tensor:
        """Encode the past rows, followed by the step model's probabilities for the future rows."""
        rows = torch.cat([batch.past, self.mean_labels(batch.proposals)], dim=1)
        encoded = self.network.encode(rows.flatten(0, 1), rows.new_ones(1))
        cuts = batch.proposals.new_tensor([_PAST_ROWS])
        return self.network.add_positions(encoded.unflatten(0, rows.shape[:2]), cuts)

    def forward(
        self,
        noisy: Tensor,
        times: Tensor,
        condition: Tensor,
        proposals: Tensor,
        dropout: Dropout = NO_DROPOUT,
    ) -> Denoised:
        """Denoise the future rows `noisy` (B, rows, classes). The rest may have a B of 1."""
        alpha_bar = self.network.alphas_cumprod[times, None, None]
        scaled = noisy * alpha_bar.sqrt()
        padded = F.pad(scaled, (0, 0, _PAST_ROWS, 0))
        lengths = proposals.new_full((len(noisy),), padded.shape[1])
        observed = torch.full_like(lengths, _PAST_ROWS)
        inputs = Inputs(padded, torch.zeros_like(padded), condition, lengths, observed)
        estimate = self.network.generator(inputs, times, dropout)
        correction = estimate.stages[-1][:, _PAST_ROWS:] * (self.gain * 4 / noisy.shape[1])
        proposals = proposals.expand(len(noisy), -1, -1)
        weights = (scaled / (1 - alpha_bar) + correction).gather(2, proposals).sum(1).softmax(1)
        return Denoised(weights, self.mean_labels(proposals, weights), estimate.routing)

    @torch.inference_mode()
    def sample(self, situation: Situation, steps: int, random: np.random.Generator) -> Floats:
        """Run DDIM from several draws of noise, and return the proposals' mean final weights."""
        network, recipe = self.network, self.network.recipe
        past, proposals = (each[None].to(network.device) for each in situation)
        condition = self.condition(Situation(past, proposals := proposals.long()))
        times = ddim_times(steps, recipe.sample.spacing, recipe.train.least_noise)
        shape = recipe.sample.draws // 2, proposals.shape[1], network.classes
        half = torch.from_numpy(random.standard_normal(shape, np.float32)).to(network.device)
        results: list[Denoised] = []

        def denoise(step: int, noisy: Tensor, previous: Tensor) -> Tensor:
            results[:] = [self(noisy, proposals.new_tensor([times[step]]), condition, proposals)]
            return results[0].labels

        # Opposite draws cancel most of each other's sampling error.
        ddim_sample(denoise, torch.cat([half, -half]), times)
        return results[0].weights.mean(0).cpu().double().numpy()


class GuidedModel(nn.Module):
    """In seconds, `classes` includes "finished". The denoiser always has it, and steps never."""

    def __init__(self, recipe: AnticipationRecipe, channels: int, classes: int) -> None:
        super().__init__()
        self.recipe, observes_labels = recipe, recipe.data.observes_labels
        classes -= recipe.in_seconds
        self.steps = StepsModel(recipe.recogniser, channels, classes, observes_labels)
        self.denoiser = GuidedDenoiser(recipe, classes + 1)
        if recipe.data.observe == "recognised":
            self.steps.label_doubt.fill_(_RECOGNISED_DOUBT)
            self.steps.calibration.put(_RECOGNISED)
        self.network_share = nn.Buffer(torch.zeros(()))  # in the mixture with the step model

    def propose(
        self,
        roll_out: Callable[[float, int], Rollouts],
        now: float,
        until: float,
        length: float,
        count: int,
        random: np.random.Generator,
    ) -> tuple[Rollouts, Floats]:
        """Return `count` futures from `now` to at least `until`, and the times of the future rows.

        The video's `length` is used only under the benchmarks' protocol, which gives it away.
        """
        middles = np.arange(self.recipe.data.rows) + 0.5
        if self.recipe.in_seconds:
            rows = now + middles * _ROWS_POOLED * float(self.steps.row_duration)
            return roll_out(max(until, rows[-1]), count), rows
        proposals = ending_at(roll_out, now, length, self.steps.classes, count, random)
        return proposals, now + middles * REACH * length / len(middles)

    def forward(self, situation: Situation, steps: int, random: np.random.Generator) -> Floats:
        """Return the weight of each proposal under the mixture."""
        share, count = float(self.network_share), situation.proposals.shape[1]
        drawn = self.denoiser.sample(situation, steps, random) if share else np.zeros(count)
        return share * drawn + (1 - share) / count
