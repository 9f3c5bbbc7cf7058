"""A vector of 16 float32 lanes for functions that `dyckbench.compiled` compiles, and a matrix product built on it.

numba vectorises few loops of a network's layers by itself, because it cannot rule out overlapping arrays and has no
vector `exp`. Vectors support `+`, `-`, `*` and `/`, with each other and with scalars. These functions can be called
only from compiled code, and do not check bounds.

numba's cache does not detect an edit to this file. After one, delete the `*.nbi` files of every module that uses it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

LANES = 16
"""The number of elements in a vector."""

_TILE_ROWS = 8
_TILE_DEPTH, _BLOCK_ROWS = 128, 32  # so that what consecutive tiles read stays in the L1 cache
_INT32, _VECTOR = ir.IntType(32), ir.VectorType(ir.FloatType(), LANES)
_INT_VECTOR = ir.VectorType(_INT32, LANES)
_FUSE = ("contract",)  # allows fused multiply-add, but not reordering


def supports_tensors(*tensors: torch.Tensor) -> bool:
    """Return whether vector kernels apply to `tensors`: all are non-empty float32 tensors on a CPU with AVX2."""
    return _HAS_MASKED_LOADS and all(t.dtype is torch.float32 and t.is_cpu and t.numel() for t in tensors)


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """Return `tensor` as an array whose last axis is contiguous, as `load` requires. It is copied only if necessary."""
    return (tensor if tensor.stride(-1) == 1 else tensor.contiguous()).numpy(force=True)


def allocate_vectors(*shape: int) -> np.ndarray:
    """Return float32 zeros of `shape`, with the last axis padded to whole vectors that are aligned to cache lines."""
    return torch.zeros(*shape[:-1], -(-shape[-1] // LANES) * LANES, dtype=torch.float32, device="cpu").numpy()


_HAS_MASKED_LOADS = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, _VECTOR)


_vector = _VectorType()


def _emit_call(builder: Any, name: str, return_type: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, _INT_VECTOR(None))


def _emit_lane_mask(builder: Any, count: Any) -> Any:
    """Emit the mask of the first `count` lanes."""
    limits = _emit_broadcast(builder, builder.trunc(count, _INT32))
    return builder.icmp_signed("<", _INT_VECTOR(list(range(LANES))), limits)


def _emit_pointer(context: Any, builder: Any, array_type: Any, array: Any, indices: list[Any]) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, view, indices)


def _emit_access(context: Any, builder: Any, array_type: Any, array: Any, indices: list[Any], value: Any = None) -> Any:
    """Emit a load, or a store of `value`, that skips the lanes past the end of the array's last axis.

    Only a partial vector is masked: AMD processors do not prefetch for masked loads, or forward masked stores.
    """
    width = builder.extract_value(context.make_array(array_type)(context, builder, array).shape, array_type.ndim - 1)
    count = builder.sub(width, indices[-1])
    pointer = builder.bitcast(_emit_pointer(context, builder, array_type, array, indices), _VECTOR.as_pointer())
    result = cgutils.alloca_once(builder, _VECTOR)
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES))) as (whole, partial):
        with whole:
            if value is None:
                builder.store(builder.load(pointer, align=4), result)
            else:
                builder.store(value, pointer, align=4)
        with partial:
            access = pointer, _INT32(4), _emit_lane_mask(builder, count)
            if value is None:
                lanes = _emit_call(builder, "llvm.masked.load.v16f32.p0", _VECTOR, *access, _VECTOR(None))
                builder.store(lanes, result)
            else:
                _emit_call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), value, *access)
    return builder.load(result)


def _define_elementwise(function: Any, emit: Callable[..., Any], arity: int) -> None:
    """Define `function` for operands of which at least one is a vector. Scalar operands are broadcast."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        vectors = [
            value if kind == _vector else _emit_broadcast(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(operands, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    typers = {1: lambda x: _vector if x == _vector else None, 2: lambda x, y: _vector if _vector in (x, y) else None}
    type_callable(function)(lambda context: typers[arity])
    binary_types = [(_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)]
    for operand_types in binary_types if arity == 2 else [(_VectorType,)]:
        lower_builtin(function, *operand_types)(lower)


def _define_arithmetic(instruction: str, *functions: Any) -> None:
    for function in functions:
        _define_elementwise(function, lambda builder, x, y: getattr(builder, instruction)(x, y, flags=_FUSE), 2)


def _define_function(emit: Callable[..., Any]) -> Any:
    """Turn `emit(builder, *vectors)`, which emits LLVM instructions, into a function of vectors."""
    _define_elementwise(emit, emit, emit.__code__.co_argcount - 1)
    return emit


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)
_define_elementwise(operator.neg, lambda builder, x: builder.fneg(x), 1)


@_define_function
def maximum(builder: Any, x: Any, y: Any) -> Any:
    """`maximum(x, y)` returns the larger value of each lane, or NaN where `x` is NaN."""
    return builder.select(builder.fcmp_ordered(">", y, x), y, x)


@_define_function
def minimum(builder: Any, x: Any, y: Any) -> Any:
    """`minimum(x, y)` returns the smaller value of each lane, or NaN where `x` is NaN."""
    return builder.select(builder.fcmp_ordered("<", y, x), y, x)


@_define_function
def sqrt(builder: Any, x: Any) -> Any:
    """`sqrt(x)` returns the square root of each lane."""
    return _emit_call(builder, "llvm.sqrt.v16f32", _VECTOR, x)


@_define_function
def _shift_into_exponent(builder: Any, x: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(x, _INT_VECTOR), _INT_VECTOR([23] * LANES)), _VECTOR)


@intrinsic
def broadcast(typing_context: Any, value: Any) -> Any:
    """`broadcast(value)` returns a vector with `value` in every lane."""
    return _vector(types.float32), lambda context, builder, signature, values: _emit_broadcast(builder, values[0])


@intrinsic
def select_first(typing_context: Any, count: Any, first: Any, rest: Any) -> Any:
    """`select_first(count, first, rest)` returns the first `count` lanes of `first`, and the other lanes of `rest`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_emit_lane_mask(builder, values[0]), values[1], values[2])

    return _vector(types.intp, _vector, _vector), emit


@intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """`sum_lanes(vector)` returns the sum of the lanes, as a float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (total,) = values
        for distance in (8, 4, 2, 1):
            partners = _INT_VECTOR([lane ^ distance for lane in range(LANES)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
        return builder.extract_element(total, _INT32(0))

    return types.float32(_vector), emit


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """`load(array, index)` returns 16 elements along the last axis from the tuple `index`, with 0 past its end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_access(context, builder, array, values[0], cgutils.unpack_tuple(builder, values[1]))

    return (_vector(array, UniTuple(types.intp, array.ndim)), emit) if array.dtype == types.float32 else None


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """`store(array, index, vector)` writes the elements that `load(array, index)` reads."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _emit_access(context, builder, array, values[0], cgutils.unpack_tuple(builder, values[1]), values[2])

    signature = types.void(array, UniTuple(types.intp, array.ndim), _vector)
    return (signature, emit) if array.dtype == types.float32 else None


@register_jitable(forceinline=True)
def exp(x: Any) -> Any:
    """Return the exponential of each lane, to float32 precision. It is 0 from -88 down, and saturates at 88."""
    x = minimum(maximum(x, -88.0), 88.0)
    # Adding 1.5 × 2²³ rounds to an integer, which is left in the low bits. 127 is the bias of a float32 exponent.
    offset = 1.5 * 2**23 + 127
    shifted = x * (1 / math.log(2)) + offset
    exponent = shifted - offset
    r = x - exponent * 0.693359375 + exponent * 2.12194440e-4  # ln 2 in two parts, of which the first is exact
    square = r * r  # the Taylor series is grouped in pairs of terms, which the processor evaluates in parallel
    high_terms = (1 / 24 + r * (1 / 120)) + square * (1 / 720 + r * (1 / 5040))
    series = (1 + r) + square * (1 / 2 + r * (1 / 6)) + square * square * high_terms
    return series * _shift_into_exponent(shifted)


@register_jitable(forceinline=True)
def sigmoid(x: Any) -> Any:
    """Return the logistic function of each lane."""
    return 1 / (1 + exp(-x))


@register_jitable(forceinline=True)
def tanh(x: Any) -> Any:
    """Return the hyperbolic tangent of each lane, with an absolute error under 2e-7."""
    return 2 * sigmoid(2 * x) - 1


_matrix = types.Array(types.float32, 2, "A")


def _define_tile(vector_count: int) -> Any:
    """Return an intrinsic that computes `_TILE_ROWS` × `vector_count` vectors of a product in registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, right, product, first_row, first_column, start, stop, accumulate = values
        constant = first_row.type
        row_count = builder.extract_value(context.make_array(_matrix)(context, builder, product).shape, 0)
        # Rows past the end repeat the last row, and so store the same values again.
        rows = [builder.add(first_row, constant(offset)) for offset in range(_TILE_ROWS)]
        last_row = builder.sub(row_count, constant(1))
        rows = [builder.select(builder.icmp_signed("<", row, last_row), row, last_row) for row in rows]
        columns = [builder.add(first_column, constant(index * LANES)) for index in range(vector_count)]
        sums = {(row, column): cgutils.alloca_once_value(builder, _VECTOR(None)) for row in rows for column in columns}
        with builder.if_then(accumulate):
            for index, total in sums.items():
                builder.store(_emit_access(context, builder, _matrix, product, list(index)), total)
        with cgutils.for_range(builder, stop, start) as loop:
            vectors = [_emit_access(context, builder, _matrix, right, [loop.index, column]) for column in columns]
            for row in rows:
                scalar = builder.load(_emit_pointer(context, builder, _matrix, left, [row, loop.index]))
                for column, vector in zip(columns, vectors, strict=True):
                    term = builder.fmul(_emit_broadcast(builder, scalar), vector, flags=_FUSE)
                    builder.store(builder.fadd(builder.load(sums[row, column]), term, flags=_FUSE), sums[row, column])
        for index, total in sums.items():
            _emit_access(context, builder, _matrix, product, list(index), builder.load(total))

    @intrinsic
    def multiply_tile(typing_context, left, right, product, row, column, start, stop, accumulate):  # type: ignore[no-untyped-def]
        return types.void(*[_matrix] * 3, *[types.intp] * 4, types.boolean), emit

    return multiply_tile


_multiply_narrow_tile, _multiply_wide_tile = _define_tile(1), _define_tile(2)
_HAS_WIDE_TILES = torch.backends.cpu.get_cpu_capability() == "AVX512"  # AVX2 has too few registers


def _multiply_tiles(left: np.ndarray, right: np.ndarray, product: np.ndarray, accumulate: bool) -> None:
    depth, width = right.shape
    for start in range(0, depth, _TILE_DEPTH):
        stop, adds = min(start + _TILE_DEPTH, depth), accumulate or start > 0
        for first_row in range(0, len(product), _BLOCK_ROWS):
            column = 0
            while column < width:
                is_wide = _HAS_WIDE_TILES and width - column > LANES
                for row in range(first_row, min(first_row + _BLOCK_ROWS, len(product)), _TILE_ROWS):
                    if is_wide:
                        _multiply_wide_tile(left, right, product, row, column, start, stop, adds)
                    else:
                        _multiply_narrow_tile(left, right, product, row, column, start, stop, adds)
                column += 2 * LANES if is_wide else LANES


@intrinsic
def multiply_matrices(typing_context: Any, left: Any, right: Any, product: Any, accumulate: Any) -> Any:
    """`multiply_matrices(left, right, product, accumulate)` sets `product` to `left @ right`, or adds that to it.

    `left` may have any strides. The last axes of `right` and `product` must be contiguous, and `right` non-empty.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        context.compile_internal(builder, _multiply_tiles, signature, values)

    # One signature serves every memory layout, so that the loops are compiled only once.
    return types.void(_matrix, _matrix, _matrix, types.boolean), emit
