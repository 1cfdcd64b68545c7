"""A CUDA back end on the `mamba-ssm` package, with the signatures of `reference.py`."""

from mamba_ssm.ops.selective_scan_interface import selective_scan_fn
from torch import Tensor

from antcli.nn.scan.reference import convolve, gated_sum, in_scan_order

__all__ = ["convolve", "scan"]


def scan(
    v: Tensor,
    selection: Tensor,
    gate: Tensor,
    lengths: Tensor,
    step_weight: Tensor,
    step_bias: Tensor,
    rates: Tensor,
    skip: Tensor,
) -> Tensor:
    """mamba-ssm scans forwards only, so each direction is reordered and is a group of channels."""

    def rows_last(rows: Tensor) -> Tensor:
        """(D, B, L, X) -> (B, D, X, L)."""
        return rows.permute(1, 0, 3, 2).contiguous()

    rank, states = step_weight.shape[1], rates.shape[1]
    low_rank, entries, exits = in_scan_order(selection, lengths).split([rank, states, states], -1)
    y = selective_scan_fn(
        rows_last(in_scan_order(v, lengths)).flatten(1, 2),
        rows_last(low_rank @ step_weight[:, None]).flatten(1, 2),
        rates.transpose(1, 2).flatten(0, 1).contiguous(),
        rows_last(entries),
        rows_last(exits),
        skip.flatten(),
        delta_bias=step_bias.flatten(),
        delta_softplus=True,
    )
    return gated_sum(y.unflatten(1, skip.shape).permute(1, 0, 3, 2), gate, lengths)
