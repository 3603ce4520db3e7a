"""Primitives that Numba lacks, or that it would compile anew for each type while users wait."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable
from numba.np.arrayobj import populate_array

_CACHE_LINE = 64  # bytes


def _extreme(builtin: Callable[..., Any], beats: str) -> Any:
    def function(*numbers: Any) -> Any:
        return builtin(numbers)

    @type_callable(function)
    def typing(context: Any) -> Any:
        return lambda a, b, c=None, d=None: context.unify_types(*filter(None, (a, b, c, d)))

    @lower_builtin(function, types.VarArg(types.Number))
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        compare = builder.icmp_signed if kind in types.signed_domain else builder.icmp_unsigned
        compare = builder.fcmp_ordered if isinstance(kind, types.Float) else compare
        pairs = zip(values, signature.args, strict=True)
        best, *others = (context.cast(builder, value, own, kind) for value, own in pairs)
        for other in others:
            best = builder.select(compare(beats, other, best), other, best)
        return best

    return function


# `min` and `max` of two to four numbers.
least, most = _extreme(min, "<"), _extreme(max, ">")


@intrinsic(prefer_literal=True)
def _on_stack(_: Any, n_rows: Any, width: Any, dtype: Any) -> Any:
    kind, shape = types.Array(dtype.dtype, 2, "C"), (n_rows.literal_value, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_data_type(kind.dtype)
        data = cgutils.alloca_once(builder, element, size=shape[0] * shape[1])
        data.align, size = _CACHE_LINE, context.get_abi_sizeof(element)
        sizes = [context.get_constant(types.intp, n) for n in (*shape, shape[1] * size, size)]
        array = context.make_array(kind)(context, builder)
        populate_array(array, data, sizes[:2], sizes[2:], sizes[3], meminfo=None)
        return array._getvalue()

    return kind(n_rows, width, dtype), emit


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        place = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        read, keep, data_cache = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [place.type, *[read.type] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(function, [place, read, keep, data_cache])

    return types.none(array, index), emit


on_stack: Any = _on_stack  # (rows, columns, dtype), all constants: a small array within one loop
prefetch: Any = _prefetch  # (array, flat index): starts to bring that element into the cache
