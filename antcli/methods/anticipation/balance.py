"""MixANT's load balancing: the divergence of each block's use of its experts from an even use."""

from collections.abc import Iterable

import torch
from torch import Tensor


def usage(routings: Iterable[Tensor]) -> Tensor:
    """The shares of a batch, each (blocks, B, experts) -> the batch's mean (blocks, experts)."""
    return torch.cat(list(routings), dim=1).mean(1)


def balance_loss(routing: Tensor, recent_usage: Tensor, batch_size: int) -> Tensor:
    """A share's part of Σ over blocks of KL(usage ‖ uniform), for routing (blocks, B, experts).

    A share cannot see the rest of its batch, so the logarithm takes `recent_usage`. Where that is
    the batch's own, the parts add up to the divergence and to its gradient.
    """
    excess = (recent_usage * recent_usage.shape[1]).clamp(min=1e-6).log()
    return (routing.sum(1) * excess).sum() / batch_size
