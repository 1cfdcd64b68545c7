"""A batch's loss and gradient, added up over its shares, cores and processes."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from antcli.methods.training import LossShare, Tallied
from antcli.nn.team import Team
from antcli.nn.workers import Workers


class Totals(NamedTuple):
    loss: float
    gradients: dict[int, Tensor]  # of each parameter that the loss uses, by index
    tally: Tensor | None

    def plus(self, other: "Totals") -> "Totals":
        """In place."""
        own, more = self.gradients, other.gradients
        if both := own.keys() & more.keys():
            torch._foreach_add_([own[index] for index in both], [more[index] for index in both])
        tallies = [tally for tally in (self.tally, other.tally) if tally is not None]
        return Totals(
            self.loss + other.loss, more | own, sum(tallies[1:], tallies[0]) if tallies else None
        )


def batch_totals(
    shares: Sequence[LossShare],
    seeds: Sequence[int],
    parameters: Sequence[Tensor],
    pool: Workers,
    team: Team,
) -> Totals:
    """Each share has its own seed, so its result does not depend on who works it out."""

    def work(index: int) -> Totals:
        result = shares[index](torch.Generator(parameters[0].device).manual_seed(seeds[index]))
        loss, tally = result if isinstance(result, Tallied) else (result, None)
        gradients = torch.autograd.grad(loss, parameters, allow_unused=True)
        # The fused optimiser reads raw memory, so a gradient must be laid out like its parameter.
        used = {i: g.contiguous() for i, g in enumerate(gradients) if g is not None}
        return Totals(loss.item(), used, tally)

    totals = Totals(0, {}, None)
    # In a fixed order, so that runs repeat exactly.
    for own in pool.map(work, range(team.rank, len(shares), team.size)):
        totals = totals.plus(own)
    return _over_team(totals, parameters, team) if team.size > 1 else totals


def _over_team(own: Totals, parameters: Sequence[Tensor], team: Team) -> Totals:
    """One all-reduce of all gradients, as in DDP, whose hooks cannot follow our threads."""
    flat = [
        own.gradients[i].flatten() if i in own.gradients else p.new_zeros(p.numel())
        for i, p in enumerate(parameters)
    ]
    sums = team.summed(torch.cat(flat)).split([parameter.numel() for parameter in parameters])
    tally = None if own.tally is None else own.tally.cpu()
    totals, used = Totals(0, {}, None), set()
    for loss, indices, counted in team.gathered((own.loss, list(own.gradients), tally)):
        totals = totals.plus(
            Totals(loss, {}, None if counted is None else counted.to(flat[0].device))
        )
        used.update(indices)
    return totals._replace(gradients={i: sums[i].view_as(parameters[i]) for i in used})
