"""How kernels are compiled, and the array types they take."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counting a kernel cannot allocate, so callers pass its buffers. In exchange, handing an array
# to an inlined function costs no atomic operation, which threads that share the array would fight over.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for the next process."""
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Numba found no writable folder, as on a locked-down executor
        return cast(Function, njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A part of a kernel. LLVM inlines it, which compiles several times faster than Numba's own inlining."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
