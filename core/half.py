"""Conversion to and from float16, which NumPy does slowly and Numba not at all."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from .compiling import exact

HALF_MAX = np.float32(65504)


@intrinsic
def _narrow(_context: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fptrunc(arguments[0], ir.HalfType()), ir.IntType(16))

    return types.uint16(types.float32), generate


@intrinsic
def _widen(_context: Any, bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fpext(builder.bitcast(arguments[0], ir.HalfType()), ir.FloatType())

    return types.float32(types.uint16), generate


@njit(inline="always")
def half_from_single(value: Any) -> Any:
    """In Numba code: the float16 bits, as uint16, of a float32. Saturates, never overflows."""
    return _narrow(min(np.float32(value), HALF_MAX))  # pyright: ignore[reportCallIssue]


@njit(inline="always")
def single_from_half(bits: Any) -> Any:
    """In Numba code: the float32 value of float16 bits given as uint16."""
    return _widen(bits)  # pyright: ignore[reportCallIssue]


@exact
def _narrow_all(values: np.ndarray, bits: np.ndarray) -> None:
    for i in range(len(values)):
        bits[i] = half_from_single(values[i])


@exact
def _widen_all(bits: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(bits)):
        values[i] = single_from_half(bits[i])


def to_half(array: np.ndarray) -> np.ndarray:
    if array.dtype != np.float32:
        return array.astype(np.float16, copy=False)
    result = np.empty(array.shape, np.float16)
    _narrow_all(array.ravel(), result.reshape(-1).view(np.uint16))
    return result


def to_single(array: np.ndarray) -> np.ndarray:
    if array.dtype != np.float16:
        return array.astype(np.float32, copy=False)
    result = np.empty(array.shape, np.float32)
    _widen_all(array.ravel().view(np.uint16), result.reshape(-1))
    return result
