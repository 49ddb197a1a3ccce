"""The calls into CuPy, against a stand-in that follows its documentation and cuBLAS's."""

import ctypes
import sys
from unittest import mock

import numpy as np
import pytest

from gpuhc.devices.cuda.memory import GpuMemory, Memory

OP_N, OP_T = 0, 1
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


@pytest.fixture
def cupy(monkeypatch):
    cupy = mock.MagicMock(empty=np.empty)
    cupy.cuda.Stream.null.__exit__.return_value = None
    cupy.cuda.runtime.configure_mock(CUDA_R_16F=2, CUDA_R_32F=0, CUDA_R_64F=1)
    cupy.cuda.cublas.configure_mock(
        gemmEx=gemm,
        CUBLAS_OP_N=OP_N,
        CUBLAS_OP_T=OP_T,
        CUBLAS_COMPUTE_32F=68,
        CUBLAS_COMPUTE_32F_PEDANTIC=69,
        CUBLAS_COMPUTE_64F=70,
    )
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
    cupy.cuda.Device().mem_info = 1000, 4000
    pool = cupy.get_default_memory_pool()
    pool.free_bytes, pool.used_bytes, pool.get_limit = lambda: 50, lambda: 200, lambda: limit
    assert GpuMemory().free() == free


def test_closing_frees_all_and_leaves_the_stream_even_after_a_failed_kernel(cupy):
    memory = GpuMemory()
    array = memory.allocate((3,), np.float64, 0)
    cupy.cuda.get_current_stream().synchronize.side_effect = RuntimeError("illegal address")
    with pytest.raises(RuntimeError, match="illegal address"):
        memory.close()
    assert not hasattr(array, "data")
    cupy.get_default_memory_pool().free_all_blocks.assert_called_once()
    cupy.cuda.Stream.null.__exit__.assert_called_once()
