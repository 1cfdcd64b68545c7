"""A float32 vector type for numba, with its basic operations.

numba's auto-vectoriser gives up on `exp` and on loops over arrays that may alias. With explicit
vectors the kernels read like scalar code, and LLVM maps them to AVX2, AVX-512 or NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Several registers wide, so that independent chains hide the latency of `exp2_of_product`.
LANES = 32
# Adding this rounds a float32 to an integer, and leaves that integer in the low mantissa bits.
ROUNDER = 1.5 * 2**23

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)

inlined = njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def as_vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Return the `arguments` of a call as vectors, repeating each scalar across the lanes."""
    vectors = []
    for value, kind in zip(arguments, signature.args, strict=True):
        if kind != vector:
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, INTEGERS(None))
        vectors.append(value)
    return vectors


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @type_callable(function)
    def result_type(context: Any) -> Any:
        return lambda left, right: vector if vector in (left, right) else None

    @lower_builtin(function, _VectorType, _VectorType)
    @lower_builtin(function, _VectorType, types.Number)
    @lower_builtin(function, types.Number, _VectorType)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Fused multiply-add only: reassociation would undo the rounding trick in `exp2_of_product`.
        operands = as_vectors(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, FLOATS.as_pointer())


def _is_float_array(array: Any, index: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C" and array.ndim == len(index))


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """Read `LANES` values along a contiguous `array`'s last axis. `index` is not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (vector(array, index), emit) if _is_float_array(array, index) else None


@intrinsic
def store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the vector `value` into `array` at `index`, where `load` would read it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.none(array, index, vector), emit) if _is_float_array(array, index) else None


@intrinsic
def splat(typing_context: Any, scalar: Any) -> Any:
    """Repeat `scalar` in every lane."""
    return vector(scalar), lambda *call: as_vectors(*call)[0]


@intrinsic
def maximum(typing_context: Any, value: Any, floor: Any) -> Any:
    """Return the larger of `value` and `floor` in each lane, keeping any NaN in `value`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = as_vectors(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered("<", left, right), right, left)

    return vector(value, floor), emit


@intrinsic
def lane_sum(typing_context: Any, value: Any) -> Any:
    """Sum the lanes of `value` into a scalar."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, width = arguments[0], LANES
        while width := width // 2:
            mask = ir.VectorType(ir.IntType(32), width)
            low = builder.shuffle_vector(total, total, mask(list(range(width))))
            high = builder.shuffle_vector(total, total, mask(list(range(width, 2 * width))))
            total = builder.fadd(low, high)
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float32(vector), emit


def is_for_avx512(context: Any) -> bool:
    return "+avx512dq" in context.codegen().magic_tuple()[2]


@intrinsic
def has_avx512(typing_context: Any) -> Any:
    """Say whether the code is compiled for AVX-512, which has four times the room in registers."""
    return types.boolean(), lambda context, *call: ir.IntType(1)(is_for_avx512(context))


@inlined
def add_to(array: Any, index: Any, value: Any) -> None:
    store(array, index, load(array, index) + value)


@inlined
def scratch(planes: int, rows: int) -> Any:
    """Allocate zeros (planes, rows, LANES), aligned so that no vector straddles a cache line."""
    size = planes * rows * LANES
    memory = np.zeros(size + 16, np.float32)
    start = (-np.int64(memory.ctypes.data) % 64) // 4
    return memory[start : start + size].reshape(planes, rows, LANES)
