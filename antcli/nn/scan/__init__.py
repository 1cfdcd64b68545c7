"""Mamba's selective scan as one operator, over interchangeable back ends."""

from torch import Tensor

from antcli.nn.scan.choice import best_backend
from antcli.nn.scan.operator import CHANNEL_MULTIPLE, Backend, ScanWeights, scan_with

__all__ = ["CHANNEL_MULTIPLE", "Backend", "ScanWeights", "best_backend", "selective_scan"]


def selective_scan(
    x: Tensor, gate: Tensor, lengths: Tensor, weights: ScanWeights, backend: Backend | None = None
) -> Tensor:
    """Convolve, scan and gate: everything between Mamba's input and output projections.

    x and gate (B, L, E), lengths (B,) with values in 1..L -> (B, L, E), summed over directions.
    Rows past a sequence's length are never read, and come out as zeros.
    """
    return scan_with(backend or best_backend(x), x, gate, lengths, weights)
