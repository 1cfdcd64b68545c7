"""Trying cheaper arithmetic against float32 on generated footage, so that it needs no data."""

import torch
from torch import Tensor
from torch.nn import functional as F


def trial_clip(frames: int, side: int) -> Tensor:
    """Generate slowly changing blotches of several sizes, as uint8 (1, frames, side, side, 3)."""
    generator, shape = torch.Generator().manual_seed(0), (frames, side, side)
    clip = torch.full((1, 3, *shape), 127.5)
    for cells in (3, 9, 27):
        light = torch.randn(1, 1, 1, cells, cells, generator=generator)
        colour = torch.randn(1, 3, 3, cells, cells, generator=generator)
        clip += F.interpolate(40 * light + 16 * colour, shape, mode="trilinear")
    return clip.clamp(0, 255).to(torch.uint8).movedim(1, -1).contiguous()


def is_close(found: Tensor, expected: Tensor, tolerance: float) -> bool:
    """Tell whether the error's length is within `tolerance` times the length of `expected`."""
    return bool((found - expected).norm() <= tolerance * expected.norm())
