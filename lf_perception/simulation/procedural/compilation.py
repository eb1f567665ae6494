"""Numba decorators. Python can call only an ``entry_point``; the others are for compiled callers."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Conversions whose results type checkers accept as float and int.
float32: Any = np.float32
int64: Any = np.int64

# Callees need no Python wrappers, and no reference counts, as they allocate nothing.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def _narrow_constant(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_narrow_constant, value))
    return np.float32(value) if isinstance(value, float) else value


def device_function(function: Function) -> Function:
    """Compile ``function`` for the CPU or for CUDA, whichever its caller targets, with float32 literals.

    Numba types a float literal as float64, which would promote every expression that contains one. An integer
    operand also promotes float32 to float64, so write ``2.0 * x``, and convert indices with ``float32``.
    """
    code = function.__code__
    function.__code__ = code.replace(co_consts=tuple(map(_narrow_constant, code.co_consts)))
    return cast(Function, njit(fastmath=True, forceinline=True, **_OPTIONS)(function))


def host_function(function: Function) -> Function:
    """Compile ``function`` for the CPU only."""
    return cast(Function, njit(**_OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """Compile ``function`` for the CPU on its first call from Python, and cache the result on disk.

    Numba invalidates its cache only when the function's own file changes. The cache's file name derives from
    ``__qualname__``, so a checksum there also covers the callees in the other files of this package.
    """
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{zlib.crc32(source):08x}"
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))
