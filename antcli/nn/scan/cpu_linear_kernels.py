"""numba kernels for a linear layer and its gradients, with the products in 16-bit integers.

The layer's inputs and outputs must both be whole vectors.
"""

from typing import Any

import numpy as np

from antcli.nn.scan.cpu_kernels import Floats
from antcli.nn.scan.products import (
    add_packed_product,
    from_integers,
    pack,
    pack_columns,
    packed_width,
)
from antcli.nn.scan.simd import LANES, add_to, inlined, load, scratch, splat, store
from antcli.runtime.kernels import inner_kernel, kernel

# A linear layer's packed weights (output tiles, pairs, LANES), and each output's unit.
Layer = tuple[Floats, Floats]

CHUNK = 32  # rows that go through every stage while they are in the first-level cache
_SUMMED_ROWS = 128  # in one product of a weight's gradient


@inlined
def scratch_rows(count: int, width: int) -> Any:
    return scratch(count, width // LANES).reshape(count, width)


@kernel
def packed_layer(weight: Floats) -> Layer:
    """Pack a linear layer's `weight` (outputs, inputs)."""
    outputs, pairs = len(weight), packed_width(weight.shape[1])
    rows, units = scratch_rows(outputs, pairs), np.empty(outputs, np.float32)
    pack(weight, outputs, rows, units)
    tiled = scratch(outputs // LANES, pairs)
    for output in range(outputs):
        for pair in range(pairs):
            tiled[output // LANES, pair, output % LANES] = rows[output, pair]
    return tiled, units


@inner_kernel
def apply_layer(layer: Layer, rows: Floats, count: int, spare: Any, out: Floats) -> None:
    """Write the `layer` of `count` of the `rows` (any, inputs) to `out` (any, outputs)."""
    (tiled, output_units), (packed, units, sums) = layer, spare
    pack(rows, count, packed, units)
    left = packed[:count, : tiled.shape[1]]
    for tile in range(len(tiled)):
        add_packed_product(sums, left, tiled[tile])
        for i in range(count):
            scale = load(output_units, (tile * LANES,)) * units[i]
            store(out, (i, tile * LANES), from_integers(load(sums, (i, 0))) * scale)
            store(sums, (i, 0), splat(0.0))


@inlined
def spare_arrays(inputs: int) -> Any:
    """Allocate what `apply_layer` needs for a layer with at most this many `inputs`."""
    packed, sums = scratch_rows(CHUNK, packed_width(inputs)), scratch_rows(CHUNK, LANES)
    return packed, np.empty(CHUNK, np.float32), sums


@kernel
def linear(rows: Floats, weight: Floats, out: Floats) -> None:
    """Write `rows` (any, inputs) @ `weight` (outputs, inputs) transposed to `out`."""
    layer, spare = packed_layer(weight), spare_arrays(rows.shape[1])
    for first in range(0, len(rows), CHUNK):
        apply_layer(layer, rows[first:], min(CHUNK, len(rows) - first), spare, out[first:])


@kernel
def add_weight_gradient(rows: Floats, grad_out: Floats, grad_weight: Floats) -> None:
    """Add `grad_out` (any, outputs) transposed @ `rows` (any, inputs) to `grad_weight`."""
    outputs, inputs = grad_weight.shape
    left, right = (
        scratch(outputs // LANES, _SUMMED_ROWS // 2),
        scratch(inputs // LANES, _SUMMED_ROWS // 2),
    )
    left_units, right_units = np.empty(outputs, np.float32), np.empty(inputs, np.float32)
    sums = scratch_rows(LANES, LANES)
    for first in range(0, len(rows), _SUMMED_ROWS):
        last = min(first + _SUMMED_ROWS, len(rows))
        pack_columns(grad_out[first:last], left, left_units)
        pack_columns(rows[first:last], right, right_units)
        for o in range(0, outputs, LANES):
            transposed = left[o // LANES, : (last - first + 1) // 2].T
            for c in range(0, inputs, LANES):
                add_packed_product(sums, transposed, right[c // LANES])
                for i in range(LANES):
                    scaled = from_integers(load(sums, (i, 0))) * left_units[o + i]
                    add_to(grad_weight, (o + i, c), scaled * load(right_units, (c,)))
                    store(sums, (i, 0), splat(0.0))
