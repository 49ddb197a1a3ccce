"""GPU memory and products: the only module that calls CuPy. The simulator gets NumPy instead."""

import contextlib
import importlib
import math
import weakref
from functools import cached_property
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.support.settings import free_host_memory
from gpuhc.support.validation import is_on_gpu, on_host

# An upload goes in parts of this many values, so that conversions take little memory.
_PART_VALUES = 1 << 22
# CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, which CuPy has no name for.
_FULL_PRECISION_SUMS = 16


class GpuArray(DeviceArray):
    """A C-ordered array on the GPU. It does no arithmetic, and never converts itself to NumPy."""

    def __init__(self, memory: "Memory", data: Any) -> None:
        self._memory, self.data = memory, data
        self.shape, self.dtype = data.shape, data.dtype
        memory.arrays.add(self)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: Any) -> "GpuArray":
        if not isinstance(rows, slice) or rows.step is not None:
            raise TypeError("A device array gives ranges of rows only; download it to read values.")
        return GpuArray(self._memory, self.data[rows])

    def __array__(self, *_: Any, **__: Any) -> None:
        raise TypeError("A device array must be downloaded before the host can read it.")

    def reshape(self, shape: tuple[int, ...] | int) -> "GpuArray":
        return GpuArray(self._memory, self.data.reshape(shape))

    def view(self, dtype: Any) -> "GpuArray":
        return GpuArray(self._memory, self.data.view(dtype))

    @cached_property
    def parameters(self) -> tuple[int, ...]:
        """As a Numba kernel takes an array. The two zeros are for owners that it does not have."""
        data, shape = self.data, self.shape
        address = self._memory.address(data) if data.size else 0
        # Not the array's own strides, which may be anything where it has under two rows.
        strides = (data.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return 0, 0, data.size, data.itemsize, address, *shape, *strides

    def drop(self) -> None:
        """Any later use raises, where a kernel would have written to freed memory."""
        del self.data
        vars(self).pop("parameters", None)


class Memory:
    """One call's arrays, in host memory: the simulator's, and all that a GPU's has in common."""

    library: Any = np

    def __init__(self, gpu: int | None = None) -> None:
        self.gpu = gpu or 0
        self.arrays: weakref.WeakSet[GpuArray] = weakref.WeakSet()

    def close(self) -> None:
        """Free every array, also those that a traceback still refers to."""
        while self.arrays:
            self.arrays.pop().drop()

    def allocate(self, shape: tuple[int, ...], dtype: Any, value: float | None) -> GpuArray:
        array = GpuArray(self, self.library.empty(shape, dtype))
        if value is not None:
            array.data.fill(value)
        return array

    def _holds(self, values: Any) -> bool:
        return is_on_gpu(values) and values.__dlpack_device__()[1] == self.gpu

    def reads_in_place(self, values: Any, dtype: Any) -> bool:
        if not self._holds(values):
            return False
        array = self.library.from_dlpack(values)
        return bool(array.dtype == dtype and array.flags.c_contiguous)

    def upload(self, values: Any, dtype: Any) -> GpuArray:
        if self._holds(values):
            array = self.library.from_dlpack(values)
            return GpuArray(self, self.library.ascontiguousarray(array, dtype))
        # From another GPU it comes by way of the host, which waits for that GPU's work.
        host = np.atleast_1d(on_host(values))
        out = self.allocate(host.shape, host.dtype if dtype is None else dtype, None)
        step = max(_PART_VALUES * len(host) // max(host.size, 1), 1)
        for first in range(0, len(host), step):
            part, rows = host[first : first + step], out[first : first + step]
            if part.dtype == np.float32 != out.dtype:  # Half the bytes cross the bus.
                rows.data[...] = self.upload(part, np.float32).data
            else:
                self.write(rows, np.ascontiguousarray(part, out.dtype))
        return out

    def write(self, array: GpuArray, host: Any) -> None:
        array.data[...] = host

    def download(self, array: GpuArray) -> Any:
        return array.data.copy()

    def product(self, left: GpuArray, right: GpuArray, out: GpuArray) -> None:
        np.matmul(left.data, right.data.T, out=out.data)

    def address(self, data: Any) -> int:
        return int(data.ctypes.data)

    def synchronize(self) -> None:
        """Wait for all queued work."""

    def free(self) -> int:
        return free_host_memory()


class GpuMemory(Memory):
    """On this GPU, or else CuPy's current one. Work goes to the default stream until `close`."""

    def __init__(self, gpu: int | None = None) -> None:
        self.library = cupy = importlib.import_module("cupy")
        self._device = cupy.cuda.Device(gpu)
        super().__init__(self._device.id)
        with contextlib.ExitStack() as context:
            context.enter_context(self._device)
            # The caller's stream may still be writing the input. This also makes the GPU's context
            # current in this thread, which is where Numba looks for it.
            self.synchronize()
            # Leaving a `with` block would forget a stream that the caller chose by `use`.
            context.callback(cupy.cuda.get_current_stream().use)
            cupy.cuda.Stream.null.use()
            self._context = context.pop_all()

    def close(self) -> None:
        with self._context:
            self._context.callback(self.library.get_default_memory_pool().free_all_blocks)
            self._context.callback(super().close)
            self.synchronize()  # After an error, kernels may still be reading the caller's input.

    def write(self, array: GpuArray, host: Any) -> None:
        array.data.set(host)  # cupy.array would pin a second copy, and keep that memory.

    def download(self, array: GpuArray) -> Any:
        return array.data.get()

    def product(self, left: GpuArray, right: GpuArray, out: GpuArray) -> None:
        """Not `cupy.matmul`: it lets cuBLAS round float32 inputs, and add parts up in float16."""
        if not out.data.size:
            return
        blas, types = self.library.cuda.cublas, self.library.cuda.runtime
        stored, summed, factor = {
            2: (types.CUDA_R_16F, blas.CUBLAS_COMPUTE_32F, np.float32),
            4: (types.CUDA_R_32F, blas.CUBLAS_COMPUTE_32F_PEDANTIC, np.float32),
            8: (types.CUDA_R_64F, blas.CUBLAS_COMPUTE_64F, np.float64),
        }[out.dtype.itemsize]
        one, zero = np.ones(1, factor), np.zeros(1, factor)
        handle, depth = self._device.cublas_handle, left.shape[1]
        mode = blas.getMathMode(handle)
        try:
            blas.setMathMode(handle, _FULL_PRECISION_SUMS)
            # cuBLAS goes by columns, so it sees each array transposed: out.T = right @ left.T.
            blas.gemmEx(
                *(handle, blas.CUBLAS_OP_T, blas.CUBLAS_OP_N, len(right), len(left), depth),
                *(one.ctypes.data, self.address(right.data), stored, depth),
                *(self.address(left.data), stored, depth),
                *(zero.ctypes.data, self.address(out.data), stored, len(right)),
                *(summed, blas.CUBLAS_GEMM_DEFAULT),
            )
        finally:
            blas.setMathMode(handle, mode)

    def address(self, data: Any) -> int:
        return int(data.data.ptr)

    def synchronize(self) -> None:
        self.library.cuda.get_current_stream().synchronize()

    def free(self) -> int:
        pool = self.library.get_default_memory_pool()
        free = self._device.mem_info[0] + pool.free_bytes()
        return int(min(free, (pool.get_limit() or math.inf) - pool.used_bytes()))


def product_error(dtype: Any, columns: int) -> float:
    """Sums are in float32, where tensor cores truncate: up to 2 ** -22 for each column."""
    sums = (columns + 8) * 2.0**-22
    # In float16, both inputs and the result are rounded to 11 bits.
    return sums + 3 * 2.0**-11 if dtype == np.float16 else sums
