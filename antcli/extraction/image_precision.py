"""Cheaper arithmetic for image models on a CPU: int8 for CLIP and SigLIP, bfloat16 for timm's."""

from collections.abc import Callable
from functools import cache, reduce

import torch
from torch import Tensor, nn

from antcli.core.errors import cause_of
from antcli.core.progress import log
from antcli.extraction.i3d import ONEDNN
from antcli.extraction.int8 import TINY, weight_limit
from antcli.extraction.trials import is_close, trial_clip

_BLOCK = 64  # channels that are mixed with one another
_ZERO = 128  # the byte that stands for 0
_LAYER_TOLERANCE = 0.05
# Real frames have had up to 2.4 times the trial's error, and 0.1 is a cosine of 0.995.
_BFLOAT16_TOLERANCE = 0.03


@cache
def _hadamard() -> Tensor:
    step = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
    return reduce(torch.kron, [step] * (_BLOCK.bit_length() - 1)).div(_BLOCK**0.5)


def _rotated(x: Tensor) -> Tensor:
    """Spread each channel of `x` (..., C) over its block, as (N, C). Dot products are kept."""
    return (x.reshape(-1, _BLOCK) @ _hadamard()).view(-1, x.shape[-1])


class Int8Linear:
    """Stands in for a linear layer. Each token has its own scale, so none depends on another.

    A transformer has a few channels far larger than the rest, which would leave those few bits.
    Tokens and weights are therefore rotated alike before they are rounded.
    """

    def __init__(self, layer: nn.Linear) -> None:
        weight = _rotated(layer.weight.detach())
        scales = _largest(weight) / weight_limit()
        rounded = weight.div_(scales).round_().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self._weights = packed, scales[:, 0], torch.zeros(len(scales), dtype=torch.int64), None
        self._bias = torch.zeros(len(scales)) if layer.bias is None else layer.bias.detach()

    def __call__(self, x: Tensor) -> Tensor:
        tokens = _rotated(x)
        scales = _largest(tokens) / (_ZERO - 1)
        values = tokens.mul_(1 / scales).add_(_ZERO + 0.5).to(torch.uint8)
        plain_floats = 1.0, 0, torch.float32, "none", list[float](), ""
        y = torch.ops.onednn.qlinear_pointwise(values, 1.0, _ZERO, *self._weights, *plain_floats)
        return torch.addcmul(self._bias, y, scales, out=y).view(*x.shape[:-1], -1)


def _largest(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_(min=TINY)


@torch.no_grad()
def use_int8(network: nn.Module) -> bool:
    """Run the linear layers of `network` in int8 if this CPU gets the first of them right."""
    layers = [m for m in network.modules() if type(m) is nn.Linear and not m.in_features % _BLOCK]
    if not (ONEDNN and layers):
        return False
    x = torch.randn(8, layers[0].in_features, generator=torch.Generator().manual_seed(0))
    try:
        if not is_close(Int8Linear(layers[0])(x), layers[0](x), _LAYER_TOLERANCE):
            return False
    except (AttributeError, RuntimeError) as failure:
        log.info("The network runs in float32, as int8 fails here (%s).", cause_of(failure))
        return False
    for layer in layers:
        vars(layer)["forward"] = Int8Linear(layer)
    return True


@torch.inference_mode()
def tried_bfloat16(
    encode: Callable[[Tensor], Tensor], size: int
) -> Callable[[Tensor], Tensor] | None:
    """Return `encode` with its products in bfloat16, if that is close on generated pictures."""

    def in_bfloat16(windows: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return encode(windows)

    pictures = trial_clip(1, size)
    expected = encode(pictures)
    try:
        found = in_bfloat16(pictures)
    except RuntimeError:  # Some operations take no mixed types.
        return None
    return in_bfloat16 if is_close(found, expected, _BFLOAT16_TOLERANCE) else None
