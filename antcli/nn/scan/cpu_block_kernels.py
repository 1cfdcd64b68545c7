"""The numba kernel that samples through a block's linear layers, with the products in 16 bits.

Shapes use the letters of `reference.py`. Padding is neither read nor written.
"""

import numpy as np
from numpy.typing import NDArray

from antcli.nn.scan.cpu_kernels import Floats
from antcli.nn.scan.cpu_linear_kernels import CHUNK, Layer, apply_layer, scratch_rows, spare_arrays
from antcli.nn.scan.exponentials import sigmoid
from antcli.nn.scan.operator import NORM_EPSILON
from antcli.nn.scan.simd import LANES, inlined, lane_sum, load, splat, store
from antcli.runtime.kernels import kernel


@inlined
def _normalise(
    h: Floats, place: tuple[int, int, int], weight: Floats, bias: Floats, out: Floats
) -> None:
    (b, first, count), width = place, h.shape[2]
    for i in range(count):
        total, squares = splat(0.0), splat(0.0)
        for c in range(0, width, LANES):
            total += load(h, (b, first + i, c))
        mean = lane_sum(total) / np.float32(width)
        for c in range(0, width, LANES):
            centred = load(h, (b, first + i, c)) - mean
            squares += centred * centred
        variance = lane_sum(squares) / np.float32(width)
        scale = np.float32(1) / np.sqrt(variance + np.float32(NORM_EPSILON))
        for c in range(0, width, LANES):
            normed = (load(h, (b, first + i, c)) - mean) * scale
            store(out, (i, c), normed * load(weight, (c,)) + load(bias, (c,)))


@kernel
def project(
    h: Floats,
    lengths: NDArray[np.int64],
    x_and_gate: Floats,
    y: Floats,
    modulation: Floats,
    output: Layer,
    inputs: tuple[Floats, Floats, Floats, Floats],
    has_next: bool,
    part: int,
    parts: int,
) -> None:
    """Add a block's output to `h` (B, L, W), then write the next one's `x_and_gate` (2, B, L, E).

    `y` (D, B, L, E) holds the block's scans, and is empty before the first block. `inputs` are the
    next block's norm and its two input layers as one. Only one of several `parts` of each
    sequence's rows is done.
    """
    width, channels = h.shape[2], y.shape[3]
    narrow, mixed = scratch_rows(CHUNK, width), scratch_rows(CHUNK, channels)
    wide, spare = scratch_rows(CHUNK, 2 * channels), spare_arrays(channels)
    for b, length in enumerate(lengths):
        stop = length * (part + 1) // parts
        for first in range(length * part // parts, stop, CHUNK):
            count = min(CHUNK, stop - first)
            if len(y):
                for i in range(count):
                    for c in range(0, channels, LANES):
                        total, z = (
                            load(y, (0, b, first + i, c)),
                            load(x_and_gate, (1, b, first + i, c)),
                        )
                        if len(y) > 1:
                            total += load(y, (1, b, first + i, c))
                        store(mixed, (i, c), total * z * sigmoid(z, True))
                apply_layer(output, mixed, count, spare, narrow)
                for i in range(count):
                    for c in range(0, width, LANES):
                        update = load(narrow, (i, c)) * load(modulation, (0, c))
                        shifted = load(h, (b, first + i, c)) + load(modulation, (1, c))
                        store(h, (b, first + i, c), shifted + update)
            if has_next:
                _normalise(h, (b, first, count), inputs[0], inputs[1], narrow)
                apply_layer((inputs[2], inputs[3]), narrow, count, spare, wide)
                for i in range(count):
                    for c in range(0, channels, LANES):
                        store(x_and_gate, (0, b, first + i, c), load(wide, (i, c)))
                        store(x_and_gate, (1, b, first + i, c), load(wide, (i, channels + c)))
