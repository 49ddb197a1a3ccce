"""Compile a function for the CPU."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

from gpuhc.kernels.cache import KernelCache, fingerprint

Kernel = Callable[..., Any]


def name_for_cache(function: Kernel) -> Kernel:
    """Give `function` a name that changes with its sources and with the values it captures.

    Machine code is linked and cached by name, so two closures must never have the same one.
    """
    function.__qualname__ = f"{function.__name__}_{fingerprint(function)}"
    return function


def shared(function: Kernel) -> Kernel:
    """Mark a plain function that CPU and CUDA kernels may call, or capture."""
    return register_jitable(name_for_cache(function) if function.__closure__ else function)


def jit(function: Kernel, *, reorder_sums: bool = False, **options: Any) -> Kernel:
    """Compile on first call, without the GIL.

    `reorder_sums` lets a floating-point reduction vectorise. The rest of fastmath stays off,
    because infinities mark merged clusters and NaN marks missing values.
    """
    fastmath = {"contract", "reassoc"} if reorder_sums else {"contract"}
    options.update(nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True)
    dispatcher = numba.njit(**options)(name_for_cache(function))
    dispatcher._cache = KernelCache(function)
    return dispatcher


def lean_jit(function: Kernel, *, reorder_sums: bool = False) -> Kernel:
    """Compile a kernel that allocates nothing, with its helpers inlined.

    It counts no references to arrays, which would cost an atomic operation at each helper call.
    """
    return jit(function, reorder_sums=reorder_sums, _nrt=False, forceinline=True)
