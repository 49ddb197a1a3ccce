"""The calls into CuPy, against a stand-in that follows its documentation and cuBLAS's."""

import ctypes
import sys
from unittest import mock

import numpy as np
import pytest

from gpuhc.devices.cuda.memory import GpuMemory, Memory

# As in cuBLAS's headers.
STORED = {2: np.float16, 0: np.float32, 1: np.float64}
SUMMED = {68: np.float32, 69: np.float32, 70: np.float64}


def by_columns(address, dtype, rows, columns, leading):
    size = leading * columns * np.dtype(dtype).itemsize
    values = np.frombuffer((ctypes.c_char * size).from_address(address), dtype)
    return values.reshape(columns, leading).T[:rows]


def gemm(_, turn_a, turn_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, *rest):
    c, c_type, ldc, summed, _ = rest

    def operand(address, stored, turn, shape, leading):
        matrix = by_columns(address, STORED[stored], *shape[:: -1 if turn else 1], leading)
        return (matrix.T if turn else matrix).astype(SUMMED[summed])

    alpha, beta = (by_columns(factor, SUMMED[summed], 1, 1, 1) for factor in (alpha, beta))
    assert beta == 0
    product = operand(a, a_type, turn_a, (m, k), lda) @ operand(b, b_type, turn_b, (k, n), ldb)
    by_columns(c, STORED[c_type], m, n, ldc)[...] = alpha * product


class Streams:
    """CuPy's current GPU and each one's current stream, with a record of what was waited for."""

    def __init__(self):
        self.gpu, self.awaited = 0, []
        self.current = {gpu: self.new(f"chosen on {gpu}") for gpu in (0, 1)}

    def new(self, name):
        stream = mock.Mock(["use", "synchronize"])
        stream.use.side_effect = lambda: self.current.update({self.gpu: stream})
        stream.synchronize.side_effect = lambda: self.awaited.append(name)
        return stream

    def device(self, gpu=None):
        device, before = mock.MagicMock(id=self.gpu if gpu is None else gpu), self.gpu
        device.mem_info = 1000, 4000
        device.__enter__.side_effect = lambda *_: setattr(self, "gpu", device.id)
        device.__exit__.side_effect = lambda *_: setattr(self, "gpu", before)
        return device


@pytest.fixture
def cupy(monkeypatch):
    """Names and constants are the real CuPy's, which imports without a GPU."""
    real, streams = pytest.importorskip("cupy").cuda, Streams()
    cupy = mock.MagicMock(empty=np.empty, streams=streams)
    cupy.cuda.configure_mock(runtime=real.runtime, Device=streams.device)
    cupy.cuda.Stream.null = streams.new("null")
    cupy.cuda.get_current_stream = lambda: streams.current[streams.gpu]
    constants = {name: value for name, value in vars(real.cublas).items() if name.isupper()}
    cupy.cuda.cublas = mock.MagicMock(real.cublas, gemmEx=gemm, **constants)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    for name in ("address", "write"):
        monkeypatch.setattr(GpuMemory, name, getattr(Memory, name))
    return cupy


@pytest.mark.parametrize("dtype", STORED.values())
def test_the_product_is_of_rows_with_rows_and_leaves_cublas_as_it_was(cupy, dtype):
    left, right = np.arange(6).reshape(2, 3), np.arange(15).reshape(5, 3) - 4
    memory, blas = GpuMemory(), cupy.cuda.cublas
    out = memory.allocate((2, 5), dtype, np.nan)
    memory.product(memory.upload(left, dtype), memory.upload(right, dtype), out)
    assert np.array_equal(out.data, left @ right.T)
    assert [call.args[1] for call in blas.setMathMode.mock_calls] == [16, blas.getMathMode()]


@pytest.mark.parametrize(("limit", "free"), [(0, 1050), (500, 300)])
def test_free_memory_counts_the_pools_spare_blocks_within_its_limit(cupy, limit, free):
    pool = cupy.get_default_memory_pool()
    pool.free_bytes, pool.used_bytes, pool.get_limit = lambda: 50, lambda: 200, lambda: limit
    assert GpuMemory().free() == free


def test_closing_frees_all_and_leaves_the_stream_even_after_a_failed_kernel(cupy):
    chosen, memory = cupy.cuda.get_current_stream(), GpuMemory()
    array = memory.allocate((3,), np.float64, 0)
    cupy.cuda.get_current_stream().synchronize.side_effect = RuntimeError("illegal address")
    with pytest.raises(RuntimeError, match="illegal address"):
        memory.close()
    assert not hasattr(array, "data")
    cupy.get_default_memory_pool().free_all_blocks.assert_called_once()
    assert cupy.cuda.get_current_stream() is chosen


def test_a_call_waits_for_its_own_gpu_and_gives_back_the_callers_gpu_and_stream(cupy):
    streams, chosen = cupy.streams, dict(cupy.streams.current)
    memory = GpuMemory(1)
    assert (memory.gpu, streams.gpu, streams.awaited) == (1, 1, ["chosen on 1"])
    assert cupy.cuda.get_current_stream() is cupy.cuda.Stream.null
    memory.close()
    assert (streams.gpu, streams.current) == (0, chosen)
