"""Convolutions with 8-bit products, which a CPU does twice as fast as floating-point ones.

An activation is scaled by its own largest value, so nothing is clipped and nothing needs
calibrating. Sums of integers are exact, so the number of threads cannot change a result.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

TINY = 1e-30  # stands in for a largest value of zero
# Rounding may add 1 to these. Without VNNI, two products share 16 bits, which hold 2 × 255 × 64.
_WIDE_LIMIT, _NARROW_LIMIT = 126, 63


class Bytes(NamedTuple):
    """The activations `values` × `scale` of one window."""

    values: Tensor  # uint8 (1, C, ...), stored channels last
    scale: float


def rectified(*parts: Tensor) -> Bytes:
    """Apply ReLU to `parts`, join their channels and round to bytes. This overwrites `parts`."""
    scale = torch.stack([part.amax() for part in parts]).amax().clamp(min=TINY).item() / 255
    widths = [part.shape[1] for part in parts]
    values = torch.empty(1, *parts[0].shape[2:], sum(widths), dtype=torch.uint8).movedim(-1, 1)
    for part, place in zip(parts, values.split(widths, dim=1), strict=True):
        place.copy_(part.relu_().mul_(1 / scale).round_())
    return Bytes(values, scale)


class Convolution:
    """Maps `Bytes` to float32. `stride` is along the first axis, and a strided one does not pad."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1, limit: int = 0) -> None:
        filters, kernel = weight.flatten(1), weight.shape[2:]
        self.scales = filters.abs().amax(dim=1).clamp(min=TINY) / (limit or weight_limit())
        # Rounding the running sum passes each weight's error on to the next. The errors then cancel
        # wherever the input is even, and after a ReLU much of it is.
        sums = (filters / self.scales[:, None]).cumsum(dim=1).round_()
        self.weight = F.pad(sums, (1, 0)).diff().to(torch.int8).view(weight.shape)
        self.bias, self._zero_points = bias, torch.zeros(len(bias), dtype=torch.int64)
        padding, ones = [size // 2 if stride == 1 else 0 for size in kernel], [1] * len(kernel)
        self._geometry = [stride, *ones[1:]], padding, ones, 1
        self._packed: dict[tuple[torch.Size, int], Tensor] = {}

    def __call__(self, x: Bytes) -> Tensor:
        # oneDNN chooses a layout for each case, and would reorder other weights at every call.
        case = x.values.shape, torch.get_num_threads()
        if case not in self._packed:
            self._packed[case] = torch.ops.onednn.qconv_prepack(
                self.weight, self.scales, 1.0, 0, *self._geometry, x.values.shape
            )
        weights = self._packed[case], self.scales, self._zero_points, self.bias
        plain_floats = 1.0, 0, torch.float32, "none", list[float](), ""
        y: Tensor = torch.ops.onednn.qconv_pointwise(
            x.values, x.scale, 0, *weights, *self._geometry, *plain_floats
        )
        return y


@cache
def weight_limit() -> int:
    """Give the weights all 8 bits if this CPU sums the largest products without saturating."""
    weight = torch.ones(64, 64, 3, 3, 3)
    convolution = Convolution(weight, torch.zeros(64), limit=_WIDE_LIMIT)
    largest = convolution(rectified(torch.ones(1, 64, 4, 14, 14))).amax()
    return _WIDE_LIMIT if largest > 0.99 * weight[0].numel() else _NARROW_LIMIT
