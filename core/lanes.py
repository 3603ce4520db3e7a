"""One SIMD register of float32 as a value in Numba loops, where LLVM would not find it unaided.

`Lanes` take + - * / with one another and with numbers. Indices count the values of a C-contiguous
float32 array as if it were flat, and are not checked. Code outside the loops pads rows to `RUN`
values, which suits every processor's `LANES`.
"""

import operator
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_CHOSEN = config.CPU_FEATURES  # pyright: ignore[reportAttributeAccessIssue]
_FEATURES: str = get_host_cpu_features() if _CHOSEN is None else _CHOSEN
RUN = 16
LANES = RUN if "+avx512f" in _FEATURES else RUN // 2
TILE = 8  # registers that gather a matrix product: enough to keep two multipliers busy

_HUGE_PAGE = 2**19  # values
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ("contract",)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _LanesType()
_TILE = types.UniTuple(_LANES, TILE)


def aligned(*shape: int) -> np.ndarray:
    """Like `np.empty` of float32, but from the start of a cache line, which lanes then never span.

    A large one covers whole huge pages, which Linux hands out many times faster than small ones.
    """
    size = prod(shape)
    unit = _HUGE_PAGE if size >= _HUGE_PAGE else RUN
    memory = np.empty(size + -size % unit + unit, np.float32)
    first = -memory.ctypes.data // memory.itemsize % unit
    return memory[first : first + size].reshape(shape)


def padded(rows: np.ndarray) -> np.ndarray:
    """An `aligned` copy of a matrix, with columns of zeros up to a multiple of `RUN`."""
    n, width = rows.shape
    wider = aligned(n, width + -width % RUN)
    wider[:, :width], wider[:, width:] = rows, 0
    return wider


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _address(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    assert kinds[0].dtype == types.float32 and kinds[0].layout == "C"
    data = context.make_array(kinds[0])(context, builder, array).data
    return builder.gep(data, [context.cast(builder, index, kinds[1], types.intp)])


def _define_operator(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    @type_callable(function)
    def _(_context: Any) -> Any:
        return lambda a, b: _LANES if _LANES in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    for kinds in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
        lower_builtin(function, *kinds)(lower)


def maximum(a: Any, b: Any) -> Any:
    """In Numba code: the greater in each lane."""
    raise NotImplementedError


_define_operator(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define_operator(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_define_operator(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_define_operator(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define_operator(
    maximum, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
)


def _in_loops(typer: Callable[..., Any]) -> Any:
    return intrinsic(typer)


@_in_loops
def spread(_context: Any, number: Any) -> Any:
    """The same number in every lane."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], number)

    return _LANES(number), generate


@_in_loops
def load(_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args, *values)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _LANES(array, index), generate


@_in_loops
def store(_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, *values[:2])
        builder.store(values[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.none(array, index, _LANES), generate


@_in_loops
def root(_context: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        sqrt = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        return builder.call(sqrt, values)

    return _LANES(_LANES), generate


@_in_loops
def total(_context: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        sums, half = values[0], LANES
        while half := half // 2:
            order = ir.VectorType(ir.IntType(32), LANES)([i ^ half for i in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, order))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(_LANES), generate


@_in_loops
def any_set(_context: Any, lanes: Any) -> Any:
    """Whether some lane is not zero, as NaN is not."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        flags = builder.fcmp_unordered("!=", values[0], _VECTOR(None))
        bits = builder.bitcast(flags, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_LANES), generate


@_in_loops
def zero_tile(_context: Any) -> Any:
    """A tuple of `TILE` lanes, in which `add_outer` gathers that many rows of a product."""

    def generate(context: Any, *_: Any) -> Any:
        return context.get_constant_null(_TILE)

    return _TILE(), generate


@_in_loops
def add_outer(_context: Any, tile: Any, array: Any, index: Any, stride: Any, lanes: Any) -> Any:
    """The tile with `array[index + i * stride] * lanes` added to each of its rows i."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, address = values[0], _address(context, builder, signature.args[1:], *values[1:3])
        for i in range(TILE):
            factor = _as_lanes(context, builder, builder.load(address), types.float32)
            term = builder.fmul(factor, values[4], flags=_FUSED)
            row = builder.fadd(builder.extract_value(sums, i), term, flags=_FUSED)
            sums, address = builder.insert_value(sums, row, i), builder.gep(address, [values[3]])
        return sums

    return _TILE(_TILE, array, index, types.intp, _LANES), generate
