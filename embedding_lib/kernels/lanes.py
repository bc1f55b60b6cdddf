"""SIMD values for Numba: a whole matrix row as one LLVM vector for each cache line, which LLVM fits to any processor.

One long vector would be simpler, but LLVM makes very slow code for one whose length is not a power of two.

A row's width must be known when compiling. It travels as the length of a tuple (see `width_of`), because that is
part of a kernel's signature, and so Numba caches one version for each width.
"""

import mmap
import operator
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from embedding_lib.kernels.compiling import Floats, inlined
from embedding_lib.kernels.padding import LINE, padded

Width = tuple[int, ...]
Row = Any  # a `Lanes` value inside compiled code

_FAST = ("contract", "nsz", "nnan")
_INDEX = ir.IntType(32)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def new_matrix(rows: int, dim: int) -> Floats:
    """Zeros, with each row on whole cache lines, in huge pages: rows are read at random, so the TLB is a bottleneck."""
    size = rows * padded(dim)
    private: dict[str, Any] = {} if sys.platform == "win32" else {"flags": mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS}
    memory = mmap.mmap(-1, max(1, size * 4), **private)
    with suppress(AttributeError, OSError):  # only Linux has them, and not every kernel
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.float32, size).reshape(rows, padded(dim))


def width_of(matrix: Any) -> Width:
    """One tuple item for each cache line of a row."""
    return (0,) * int(matrix.shape[1] // LINE)


class Lanes(types.Type):
    """`count` float32 values in registers."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Lanes({count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        line = ir.VectorType(ir.FloatType(), min(lanes.count, LINE))
        super().__init__(manager, lanes, ir.ArrayType(line, -(-lanes.count // LINE)))


def _pick(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    order = list(lanes)
    return builder.shuffle_vector(left, right, ir.VectorType(_INDEX, len(order))(order))


def _lines(builder: Any, row: Any) -> list[Any]:
    return list(cgutils.unpack_tuple(builder, row, row.type.count))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> list[Any]:
    """The lines of `value`; a number fills every lane."""
    if isinstance(kind, Lanes):
        return _lines(builder, value)
    number, row = context.cast(builder, value, kind, types.float32), context.get_value_type(lanes)
    first = builder.insert_element(row.element(None), number, _INDEX(0))
    return [_pick(builder, first, first, [0] * row.element.count)] * int(row.count)


def _added(builder: Any, lines: Any) -> Any:
    return reduce(lambda total, line: builder.fadd(total, line, flags=_FAST), lines)


def _define(operation: Any, emit: Callable[..., Any]) -> None:
    """Give a binary operation its lane-by-lane meaning, between two vectors or a vector and a number."""

    def result_type(left: Any, right: Any) -> Any:
        return next((side for side in (left, right) if isinstance(side, Lanes)), None)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sides = zip(args, signature.args, strict=True)
        lefts, rights = (_spread(context, builder, value, kind, signature.return_type) for value, kind in sides)
        return cgutils.pack_array(builder, [emit(builder, *pair) for pair in zip(lefts, rights, strict=True)])

    type_callable(operation)(lambda _: result_type)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(operation, *kinds)(lower)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FAST))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FAST))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FAST))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b, flags=_FAST))


@_intrinsic
def clip(_: Any, row: Any, limit: Any) -> Any:
    """Each lane brought into [-limit, limit]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        high = _spread(context, builder, args[1], limit, row)[0]
        low = builder.fneg(high)
        capped = (builder.select(builder.fcmp_ordered("<", a, high), a, high) for a in _lines(builder, args[0]))
        return cgutils.pack_array(builder, [builder.select(builder.fcmp_ordered(">", a, low), a, low) for a in capped])

    return row(row, limit), emit


@_intrinsic
def zeros(_: Any, width: Any) -> Any:
    """A row of zeros."""
    lanes = Lanes(LINE * len(width))
    return lanes(width), lambda context, *_: context.get_value_type(lanes)(None)


def _address(context: Any, builder: Any, signature: Any, args: Any, scale: int = 1) -> Any:
    """Where item `args[1] * scale` of the array `args[0]` is."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    return builder.gep(data, [builder.mul(index, index.type(scale))])


def _line_addresses(context: Any, builder: Any, signature: Any, args: Any, row: Any) -> list[Any]:
    """Where each line of row `args[1]` is, if rows have the LLVM type `row`."""
    start = _address(context, builder, signature, args, row.count * row.element.count)
    return [builder.gep(builder.bitcast(start, row.element.as_pointer()), [_INDEX(at)]) for at in range(row.count)]


@_intrinsic
def load(_: Any, matrix: Any, index: Any, width: Any) -> Any:
    """matrix[index], from a C-contiguous float32 matrix."""
    lanes = Lanes(LINE * len(width))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _line_addresses(context, builder, signature, args, context.get_value_type(lanes))
        return cgutils.pack_array(builder, [builder.load(address, align=4) for address in addresses])

    return lanes(matrix, index, width), emit


@_intrinsic
def store(_: Any, matrix: Any, index: Any, row: Any) -> Any:
    """matrix[index] = row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _line_addresses(context, builder, signature, args, args[2].type)
        for line, address in zip(_lines(builder, args[2]), addresses, strict=True):
            builder.store(line, address, align=4)

    return types.void(matrix, index, row), emit


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line of array.flat[index]. Never faults, wherever the index points."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, _INDEX, _INDEX, _INDEX])
        address = builder.bitcast(_address(context, builder, signature, args), pointer)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(array, index), emit


@_intrinsic
def lane_sum(_: Any, row: Any) -> Any:
    """The sum of a row's lanes, in whichever order is fastest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        line = _added(builder, _lines(builder, args[0]))
        kind, name = ir.FunctionType(ir.FloatType(), [ir.FloatType(), line.type]), "llvm.vector.reduce.fadd"
        function = cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{line.type.count}f32")
        return builder.call(function, [ir.FloatType()(0), line], fastmath=("reassoc",))

    return types.float32(row), emit


@_intrinsic
def dots(_: Any, row: Any, others: Any) -> Any:
    """The dot products of `row` with a tuple of 2, 4, 8 or 16 rows, as one vector.

    The products share their horizontal sums: each level adds the halves of two vectors in one instruction.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def line_sums(other: Any) -> Any:
            pairs = zip(_lines(builder, args[0]), _lines(builder, other), strict=True)
            return _added(builder, (builder.fmul(*pair, flags=_FAST) for pair in pairs))

        def halve(left: Any, right: Any, run: int, lanes: int) -> Any:
            low = [lane for lane in range(lanes) if lane % run < run // 2]
            high = [lane + run // 2 for lane in low]
            return builder.fadd(_pick(builder, left, right, low), _pick(builder, left, right, high), flags=_FAST)

        level, run = [line_sums(other) for other in cgutils.unpack_tuple(builder, args[1])], LINE
        while len(level) > 1:
            level = [halve(a, b, run, 2 * LINE) for a, b in zip(level[::2], level[1::2], strict=True)]
            run //= 2
        sums = level[0]
        while run > 1:
            sums, run = halve(sums, sums, run, sums.type.count), run // 2
        return cgutils.pack_array(builder, [sums])

    return Lanes(len(others))(row, others), emit


@inlined
def prefetch_row(matrix: Any, index: Any, width: Width) -> None:
    for line in range(len(width)):
        prefetch(matrix, (np.int64(index) * len(width) + line) * LINE)
