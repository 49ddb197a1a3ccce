"""What LLVM can do and Numba has no name for."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

# Callers leave out the first argument, which a type checker cannot know.
_intrinsic: Callable[[Any], Any] = intrinsic
trailing_zeros: Any = numbers.trailing_zeros

_I32, _BYTES = ir.IntType(32), ir.IntType(8).as_pointer()


@_intrinsic
def exchange(_: Any, words: Any, index: Any, value: Any) -> Any:
    """Store an int32 and return the one that was there, in one step that orders memory."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = builder.gep(context.make_array(words)(context, builder, values[0]).data, [values[1]])
        return builder.atomic_rmw("xchg", word, values[2], "acq_rel")

    return numba.int32(words, numba.int64, numba.int32), build


@_intrinsic
def prefetch(_: Any, row: Any, offset: Any) -> Any:
    """Begin to load the cache line that lies `offset` bytes into an array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.bitcast(context.make_array(row)(context, builder, values[0]).data, _BYTES)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.gep(start, [values[1]]), _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return numba.none(row, numba.int64), build


@_intrinsic
def never_inline(_: Any) -> Any:
    """Keep the calling function's machine code its own."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return numba.none(), build
