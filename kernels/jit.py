"""Compile a function for the CPU."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import overload

from gpuhc.kernels.cache import KernelCache, fingerprint
from gpuhc.kernels.compiler import HelperCompiler, KernelCompiler

Kernel = Callable[..., Any]


def name_for_cache(function: Kernel) -> Kernel:
    """Give `function` a name that changes with its sources and with the values it captures.

    Machine code is linked and cached by name, so two closures must never have the same one.
    """
    function.__qualname__ = f"{function.__name__}_{fingerprint(function)}"
    return function


def shared(function: Kernel, options: Any = ()) -> Kernel:
    """Mark a plain function that CPU and CUDA kernels may call, or capture."""
    if function.__closure__:
        name_for_cache(function)
    no_wrappers = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    anywhere: Any = dict(options)
    on_cpu: Any = {"pipeline_class": HelperCompiler, **no_wrappers, **anywhere}
    overload(function, on_cpu, strict=False, target="cpu")(lambda *_: function)
    overload(function, anywhere, strict=False, target="generic")(lambda *_: function)
    return function


def unregrouped(function: Kernel) -> Kernel:
    """`shared`, for arithmetic that must keep its order even in a kernel that reorders sums."""
    return shared(function, {"fastmath": False})


def jit(function: Kernel, *, reorder_sums: bool = False, **options: Any) -> Kernel:
    """Compile on first call, without the GIL.

    `reorder_sums` lets a floating-point reduction vectorise. The rest of fastmath stays off,
    because infinities mark merged clusters and NaN marks missing values.
    """
    fastmath = {"contract", "reassoc"} if reorder_sums else {"contract"}
    options.update(nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True)
    dispatcher = numba.njit(pipeline_class=KernelCompiler, **options)(name_for_cache(function))
    dispatcher._cache = KernelCache(function)
    return dispatcher


def lean_jit(function: Kernel, *, reorder_sums: bool = False) -> Kernel:
    """Compile a kernel that allocates nothing, with its helpers inlined.

    It counts no references to arrays, which would cost an atomic operation at each helper call.
    """
    return jit(function, reorder_sums=reorder_sums, _nrt=False, forceinline=True)
