"""Inception-I3D layer by layer, as the usual extractors run it: a baseline, and a test oracle."""

import math

import torch
from torch.nn import functional as F


def _pad_same(x, kernel, stride):
    pads = []
    for length, size, step in zip(x.shape[:1:-1], kernel[::-1], stride[::-1], strict=True):
        total = max((math.ceil(length / step) - 1) * step + size - length, 0)
        pads += [total // 2, total - total // 2]
    return F.pad(x, pads)


def _pool(x, kernel, stride):
    return F.max_pool3d(_pad_same(x, kernel, stride), kernel, stride)


@torch.inference_mode()
def plain_i3d(tensors, x):
    """x (B, channels, T, H, W) -> (B, 1024)."""

    def unit(name, x, stride=(1, 1, 1)):
        weight = tensors[f"{name}.conv3d.weight"]
        x = F.conv3d(_pad_same(x, weight.shape[2:], stride), weight, stride=stride)
        leaves = ("running_mean", "running_var", "weight", "bias")
        return F.relu(F.batch_norm(x, *(tensors[f"{name}.bn.{leaf}"] for leaf in leaves), eps=1e-3))

    def mixed(x, *blocks):
        for name in (f"Mixed_{block}" for block in blocks):
            branches = [
                unit(f"{name}.b0", x),
                unit(f"{name}.b1b", unit(f"{name}.b1a", x)),
                unit(f"{name}.b2b", unit(f"{name}.b2a", x)),
                unit(f"{name}.b3b", _pool(x, (3, 3, 3), (1, 1, 1))),
            ]
            x = torch.cat(branches, dim=1)
        return x

    x = _pool(unit("Conv3d_1a_7x7", x, (2, 2, 2)), (1, 3, 3), (1, 2, 2))
    x = _pool(unit("Conv3d_2c_3x3", unit("Conv3d_2b_1x1", x)), (1, 3, 3), (1, 2, 2))
    x = _pool(mixed(x, "3b", "3c"), (3, 3, 3), (2, 2, 2))
    x = _pool(mixed(x, "4b", "4c", "4d", "4e", "4f"), (2, 2, 2), (2, 2, 2))
    x = mixed(x, "5b", "5c")
    return F.avg_pool3d(x, (2, *x.shape[3:]), stride=1).mean(dim=(2, 3, 4))
