"""MixANT's load balancing: the divergence of each block's use of its experts from an even use."""

from torch import Tensor


def balance_loss(routing: Tensor, recent: Tensor, batch_size: int) -> Tensor:
    """A share's part of Σ over blocks of KL(usage ‖ uniform), for routing (blocks, B, experts).

    A share cannot see the rest of its batch, so the logarithm takes the `recent` sum of routings
    (blocks, experts). Where that is the batch's own, the parts add up to the divergence and to
    its gradient.
    """
    excess = (recent / recent.mean(1, keepdim=True)).clamp(min=1e-6).log()
    return (routing.sum(1) * excess).sum() / batch_size
