"""Small matrix products inside numba kernels, in float32 or in 16-bit integers.

An x86 CPU multiplies and adds pairs of 16-bit integers twice as fast as floats. A packed array is
stored as float32, but the bits of each entry are such a pair. Every row is scaled to the same
length before it is rounded, so no sum can overflow, and a product's error is about 1e-4.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from antcli.nn.scan.simd import (
    FLOATS,
    INTEGERS,
    LANES,
    ROUNDER,
    as_vectors,
    has_avx512,
    inlined,
    lane_sum,
    load,
    splat,
    store,
    vector,
)

_LENGTH = 32_000  # of a packed row, which is also the most that any of its entries can be
_TINY = 1e-30  # stands in for a squared length of zero


@intrinsic
def _paired(typing_context: Any, low: Any, high: Any) -> Any:
    """Join the low 16 bits of each lane of `low` and of `high`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = (builder.bitcast(argument, INTEGERS) for argument in arguments)
        first = builder.and_(first, INTEGERS([0xFFFF] * LANES))
        pair = builder.or_(first, builder.shl(second, INTEGERS([16] * LANES)))
        return builder.bitcast(pair, FLOATS)

    return vector(vector, vector), emit


@intrinsic
def _add_pair_products(typing_context: Any, total: Any, left: Any, right: Any) -> Any:
    """Add the dot products of pairs to the integers in `total`. LLVM makes this one instruction."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, *packed = as_vectors(context, builder, signature, arguments)
        narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(p, narrow), wide) for p in packed))
        even, odd = (
            builder.shuffle_vector(products, products, INTEGERS([*range(first, 2 * LANES, 2)]))
            for first in range(2)
        )
        sums = builder.add(builder.bitcast(sums, INTEGERS), builder.add(even, odd))
        return builder.bitcast(sums, FLOATS)

    return vector(total, left, right), emit


@intrinsic
def from_integers(typing_context: Any, sums: Any) -> Any:
    """Convert the integers that `add_packed_product` leaves to floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(builder.bitcast(arguments[0], INTEGERS), FLOATS)

    return vector(vector), emit


@inlined
def _add_float_products(total: Any, left: Any, right: Any) -> Any:
    return total + left * right


def _product_with(multiply_add: Callable[..., Any]) -> Any:
    @inlined
    def add_product(out: Any, left: Any, right: Any) -> None:
        """Add `left` (M, K) @ `right` (K, LANES) to `out` (M, LANES), several rows at a time."""
        rows, inner = left.shape
        is_wide = has_avx512()
        for first in range(0, rows, 4 if is_wide else 2):
            # Past the end, the last row is worked out again.
            i, j = np.uint64(first), np.uint64(min(first + 1, rows - 1))
            m, n = np.uint64(min(first + 2, rows - 1)), np.uint64(min(first + 3, rows - 1))
            a, b, c, d = load(out, (i, 0)), load(out, (j, 0)), load(out, (m, 0)), load(out, (n, 0))
            for k in range(inner):
                row = load(right, (k, 0))
                a, b = multiply_add(a, row, left[i, k]), multiply_add(b, row, left[j, k])
                c, d = multiply_add(c, row, left[m, k]), multiply_add(d, row, left[n, k])
            store(out, (i, 0), a)
            store(out, (j, 0), b)
            if is_wide:  # Otherwise the compiler drops these two rows from the loop.
                store(out, (m, 0), c)
                store(out, (n, 0), d)

    return add_product


add_product = _product_with(_add_float_products)
add_packed_product = _product_with(_add_pair_products)


@inlined
def packed_width(width: int) -> int:
    return -(-width // (2 * LANES)) * LANES


@inlined
def pack(rows: Any, count: int, packed: Any, units: Any) -> None:
    """Round `count` of the `rows` (any, K) into `packed`, and the value of 1 into `units`."""
    width = rows.shape[1]
    for i in range(count):
        squares = splat(_TINY)
        for c in range(0, width, LANES):
            squares += load(rows, (i, c)) * load(rows, (i, c))
        units[i] = np.sqrt(lane_sum(squares)) * np.float32(1 / _LENGTH)
    for i in range(count):
        scale = np.float32(1) / units[i]
        for c in range(0, width, 2 * LANES):
            low = load(rows, (i, c))
            high = load(rows, (i, c + LANES)) if c + LANES < width else splat(0.0)
            store(packed, (i, c // 2), _paired(low * scale + ROUNDER, high * scale + ROUNDER))


@inlined
def pack_columns(rows: Any, packed: Any, units: Any) -> None:
    """Like `pack`, but for the columns of `rows`, into `packed` (tiles, pairs of rows, LANES)."""
    for tile in range(len(packed)):
        c, squares = tile * LANES, splat(_TINY)
        for i in range(len(rows)):
            squares += load(rows, (i, c)) * load(rows, (i, c))
        store(units, (c,), squares)
        for lane in range(c, c + LANES):
            units[lane] = np.sqrt(units[lane]) * np.float32(1 / _LENGTH)
        scale = 1.0 / load(units, (c,))
        for i in range(0, len(rows), 2):
            low, high = (
                load(rows, (i, c)),
                load(rows, (i + 1, c)) if i + 1 < len(rows) else splat(0.0),
            )
            store(packed, (tile, i // 2, 0), _paired(low * scale + ROUNDER, high * scale + ROUNDER))
