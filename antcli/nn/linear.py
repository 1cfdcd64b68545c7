"""A linear map without a bias, which training may compute in reduced precision."""

from typing import cast

from torch import Tensor
from torch.nn import functional as F

from antcli.nn.precision import is_precision_reduced
from antcli.nn.scan import CHANNEL_MULTIPLE
from antcli.nn.scan.choice import has_sixteen_bit_products
lazy from antcli.nn.scan.cpu import Linear

_LEAST_PRODUCTS = 2_000_000  # Fewer take less time than calling the kernels.


def linear(rows: Tensor, weight: Tensor) -> Tensor:
    """Apply `weight` (outputs, inputs) to `rows` (..., inputs)."""
    is_large = rows.numel() * len(weight) >= _LEAST_PRODUCTS
    fits = not any(side % CHANNEL_MULTIPLE for side in weight.shape)
    if is_precision_reduced() and is_large and fits and has_sixteen_bit_products(rows.device):
        return cast(Tensor, Linear.apply(rows, weight))
    return F.linear(rows, weight)
