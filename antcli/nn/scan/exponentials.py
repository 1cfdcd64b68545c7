"""Powers of two on the vectors of `simd.py`, and the activations that are made from them."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from antcli.nn.scan.simd import (
    FLOATS,
    INTEGERS,
    LANES,
    ROUNDER,
    has_avx512,
    inlined,
    is_for_avx512,
    maximum,
    vector,
)

LOG2_E = np.float32(math.log2(math.e))
_INTEGER = ir.IntType(32)


def _avx512(context: Any, builder: Any, instruction: str, vectors: Any, *options: Any) -> Any:
    """Apply an `instruction` to both registers of the `vectors`. Other CPUs must not get here."""
    if not is_for_avx512(context):
        return FLOATS(ir.Undefined)
    register, halves = ir.VectorType(ir.FloatType(), 16), []
    for first in (0, 16):
        lanes = ir.VectorType(_INTEGER, 16)([*range(first, first + 16)])
        registers = [builder.shuffle_vector(each, each, lanes) for each in vectors]
        arguments = *registers, *options, register(None), ir.IntType(16)(-1), _INTEGER(4)  # no mask
        kind = ir.FunctionType(register, [argument.type for argument in arguments])
        name = f"llvm.x86.avx512.mask.{instruction}.ps.512"
        halves.append(
            builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
        )
    return builder.shuffle_vector(*halves, INTEGERS([*range(LANES)]))


@intrinsic
def _fraction(typing_context: Any, x: Any) -> Any:
    """Return x - floor(x)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _avx512(context, builder, "reduce", arguments, _INTEGER(0b1001))  # down, quietly

    return vector(vector), emit


@intrinsic
def _scaled(typing_context: Any, value: Any, x: Any) -> Any:
    """Return value * 2**floor(x)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _avx512(context, builder, "scalef", arguments)

    return vector(vector, vector), emit


@intrinsic
def _add_to_exponent(typing_context: Any, value: Any, shifted: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits, whole = (builder.bitcast(argument, INTEGERS) for argument in arguments)
        exponent = builder.shl(whole, INTEGERS([23] * LANES))
        return builder.bitcast(builder.add(bits, exponent), FLOATS)

    return vector(vector, vector), emit


@inlined
def exp2_of_product(a: Any, b: Any, is_rough: bool) -> Any:
    """Return 2**(a b) within 2e-7, or 1.1e-4 if `is_rough`, for -1e9 < a b < 127."""
    if is_rough and has_avx512():
        # With this offset, the cubic fit has a leading coefficient of 1, which saves a product.
        x = a * b - 3.68158893
        f = _fraction(x)
        return _scaled(((f + 2.89961894) * f + 8.9305372) * f + 12.8301561, x)
    shifted = a * b + ROUNDER
    f = a * b - (shifted - ROUNDER)
    # Minimax fits on [-1/2, 1/2] that are exact at 0, where slow decays are most sensitive.
    if is_rough:
        series = (0.0550095 * f + 0.2422110) * f + 0.6932828
    else:
        series = (0.00132647274 * f + 0.00967151297) * f + 0.0555073375
        series = (series * f + 0.240222421) * f + 0.693146978
    # A floor near 2**-60 avoids denormals.
    return _add_to_exponent(series * f + 1.0, maximum(shifted, ROUNDER - 60))


@inlined
def sigmoid(x: Any, is_rough: bool) -> Any:
    return 1.0 / (1.0 + exp2_of_product(maximum(x, -40.0), -LOG2_E, is_rough))


@inlined
def silu_slope(x: Any, sigmoid_of_x: Any) -> Any:
    return sigmoid_of_x * (1.0 + x * (1.0 - sigmoid_of_x))


@inlined
def softplus(x: Any, is_rough: bool) -> Any:
    """Return max(x, 0) + log(1 + e), where e = exp(-|x|) and the log is 2 atanh(e / (2 + e))."""
    e = exp2_of_product(maximum(x, 0.0 - x), -LOG2_E, is_rough)
    s = e / (2.0 + e)
    q = s * s
    last = 2 / 5 + 0.32 * q if is_rough else ((2 / 11 * q + 2 / 9) * q + 2 / 7) * q + 2 / 5
    series = (last * q + 2 / 3) * q + 2.0
    return maximum(x, 0.0) + s * series
