"""Mamba's selective scan as one operator, over interchangeable back ends."""

from collections.abc import Sequence
from typing import cast

from torch import Tensor

from antcli.nn.scan.choice import best_backend, block_backend
from antcli.nn.scan.operator import (
    CHANNEL_MULTIPLE,
    Backend,
    BlockWeights,
    FusedBlocks,
    ScanWeights,
    module_of,
    scan_with,
)

__all__ = [
    "CHANNEL_MULTIPLE",
    "Backend",
    "BlockWeights",
    "ScanWeights",
    "best_backend",
    "block_backend",
    "fuse",
    "selective_scan",
]


def selective_scan(
    x: Tensor, gate: Tensor, lengths: Tensor, weights: ScanWeights, backend: Backend | None = None
) -> Tensor:
    """Convolve, scan and gate: everything between Mamba's input and output projections.

    x and gate (B, L, E), lengths (B,) with values in 1..L -> (B, L, E), summed over directions.
    Rows past a sequence's length are never read, and come out as zeros.
    """
    return scan_with(backend or best_backend(x), x, gate, lengths, weights)


def fuse(blocks: Sequence[BlockWeights], backend: Backend) -> FusedBlocks:
    """Prepare `blocks` for sampling in fused kernels. `block_backend` says which back end can."""
    return cast(FusedBlocks, module_of(backend).fuse(blocks))
