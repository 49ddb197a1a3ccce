"""Atomic updates of integers, for `shared` functions on any device.

The result of many such updates does not depend on their order.
"""

import threading
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from gpuhc.kernels.arrays import DeviceArray

# The CUDA simulator runs the plain functions, on threads.
_simulated = threading.Lock()


def atomic_min(array: DeviceArray, index: Any, value: Any) -> None:
    with _simulated:
        array[index] = min(array[index], value)


def atomic_add(array: DeviceArray, index: Any, value: Any) -> None:
    with _simulated:
        array[index] += value


def _compile_as(function: Any, operation: str) -> None:
    @intrinsic
    def instruction(_: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
            place = cgutils.gep(builder, data, arguments[1])
            builder.atomic_rmw(operation, place, arguments[2], "monotonic")
            return context.get_dummy_value()

        return types.none(array, types.int64, array.dtype), emit

    @overload(function)
    def compiled(array, index, value):  # type: ignore[no-untyped-def]
        return lambda array, index, value: instruction(array, index, value)


_compile_as(atomic_min, "min")
_compile_as(atomic_add, "add")
