"""I3D on RGB in 8-bit integers, for CPUs. `i3d.py` defines what it approximates."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor
from torch.nn import functional as F

from antcli.core.errors import cause_of
from antcli.core.progress import log
from antcli.extraction.i3d import (
    I3D,
    ONEDNN,
    STAGES,
    Triple,
    features_of,
    folded,
    max_pool,
    same_padding,
)
from antcli.extraction.int8 import Bytes, Convolution, rectified
from antcli.extraction.presets import I3D_MIN_FRAMES
from antcli.extraction.trials import is_close, trial_clip

_GREY = 127.5  # the pixel value that the network takes as 0
_RUN = 7 * 3  # bytes of one row of one frame under the first kernel
_PATCH = 7 * _RUN + 1  # the runs of seven frames, padded to a multiple of four
_TRIAL_SIDE = 64
_TOLERANCE = 0.1  # the relative error at a cosine of 0.995


def _pooled(x: Bytes, kernel: Triple, stride: Triple) -> Bytes:
    return Bytes(max_pool(x.values, kernel, stride), x.scale)


class _Stem:
    """Runs the first unit and its pool, but not its ReLU, on the pixels' own bytes.

    Three channels would leave the SIMD vectors idle, so the kernel's frames and columns become
    channels too, and only its rows are convolved.
    """

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        weight, bias = folded(tensors, "Conv3d_1a_7x7")
        by_row = F.pad(weight.permute(0, 3, 2, 4, 1).flatten(2), (0, 1))  # (64, 7, _PATCH)
        self._rows = rows = Convolution(by_row.mT[..., None], bias, stride=2)
        rows.bias = bias - rows.scales * rows.weight.sum(dim=(1, 2, 3))  # Inputs are 1 too high.

    def __call__(self, clip: Tensor) -> Tensor:
        """Map `clip` (T, H, W, 3) to (1, 64, T / 2, H / 4, W / 4)."""
        time, rows, columns = (same_padding(length, 7, 2) for length in clip.shape[:3])
        padded = F.pad(clip, (0, 0, *columns, *rows, *time), value=round(_GREY)).flatten(2)
        # NumPy copies a run several times as fast when it is one item.
        item = np.dtype((np.void, _RUN))
        runs = sliding_window_view(padded.numpy(), _RUN, axis=2)[:, :, ::6].view(item)[..., 0]
        patches = np.zeros((1, *runs.shape[1:], _PATCH), np.uint8)
        x, steps = Bytes(torch.from_numpy(patches).movedim(-1, 1), 1 / _GREY), []
        for frames in sliding_window_view(runs, 7, axis=0)[::2]:
            patches[0, ..., :-1].view(item)[:] = frames
            steps.append(max_pool(self._rows(x)[:, :, None], (1, 3, 3), (1, 2, 2)))
        return torch.cat(steps, dim=2)


class _Mixed:
    def __init__(self, tensors: Mapping[str, Tensor], name: str) -> None:
        self._plain, self._to_wide, self._wide, self._to_narrow, self._narrow, self._pooled = (
            Convolution(*folded(tensors, f"{name}.{branch}"))
            for branch in ("b0", "b1a", "b1b", "b2a", "b2b", "b3b")
        )

    def __call__(self, x: Bytes) -> list[Tensor]:
        """Return the four branches before their ReLU."""
        return [
            self._plain(x),
            self._wide(rectified(self._to_wide(x))),
            self._narrow(rectified(self._to_narrow(x))),
            self._pooled(_pooled(x, (3, 3, 3), (1, 1, 1))),
        ]


class Int8I3D:
    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._first = _Stem(tensors)
        self._second = Convolution(*folded(tensors, "Conv3d_2b_1x1"))
        self._third = Convolution(*folded(tensors, "Conv3d_2c_3x3"))
        self._stages = [
            [_Mixed(tensors, f"Mixed_{block}") for block in blocks] for _, _, blocks in STAGES
        ]

    def __call__(self, clips: Tensor) -> Tensor:
        """Map uint8 `clips` (B, T >= 9, H, W, 3) to features (B, 1024), each clip on its own."""
        return torch.cat([self._features(clip) for clip in clips])

    def _features(self, clip: Tensor) -> Tensor:
        parts = [self._third(rectified(self._second(rectified(self._first(clip)))))]
        for (kernel, stride, _), (first, *others) in zip(STAGES, self._stages, strict=True):
            parts = first(_pooled(rectified(*parts), kernel, stride))
            for block in others:
                parts = block(rectified(*parts))
        return features_of(torch.cat(parts, dim=1).relu_())


@torch.inference_mode()
def tried_int8(tensors: Mapping[str, Tensor]) -> Int8I3D | None:
    """Return the network if this CPU runs it, and if it is close to float32 on a generated clip."""
    if not ONEDNN:
        return None
    clip = trial_clip(I3D_MIN_FRAMES, _TRIAL_SIDE)
    expected = I3D(tensors)(clip / _GREY - 1)
    try:
        network = Int8I3D(tensors)
        found = network(clip)
    except (AttributeError, RuntimeError) as failure:
        log.info("I3D runs in floating point, as int8 fails here (%s).", cause_of(failure))
        return None
    if is_close(found, expected, _TOLERANCE):
        return network
    log.info("I3D runs in floating point, as these weights lose too much accuracy in int8.")
    return None
