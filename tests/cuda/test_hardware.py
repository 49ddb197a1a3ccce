"""What only a real GPU can show: full-sized blocks and tiles, CuPy's pool, and streams."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist

import gpuhc
from tests.cuda.test_device import normal
from tests.replay import check_sampled
from tests.routes import METHODS
from tests.test_routes import assert_same_tree

pytestmark = pytest.mark.backend


class Peak(cupy.cuda.MemoryHook):
    """The most bytes that were in use at once."""

    most = 0

    def malloc_postprocess(self, **_):
        self.most = max(self.most, cupy.get_default_memory_pool().used_bytes())


@pytest.mark.parametrize("columns", [3, 32, 130])
@pytest.mark.parametrize("method", METHODS)
def test_the_default_plan_gives_the_cpus_tree_with_the_same_bits_each_time(method, columns):
    X = normal(9001, columns)
    Z = gpuhc.linkage(X, method, backend="cuda")
    assert_same_tree(Z, gpuhc.linkage(X, method, backend="cpu"), method)
    assert Z.tobytes() == gpuhc.linkage(X, method, backend="cuda").tobytes()


@pytest.mark.parametrize("method", METHODS)
def test_the_memory_limit_holds_and_all_memory_comes_back(method):
    X, pool, limit = normal(12_000, 20), cupy.get_default_memory_pool(), 100e6
    pool.free_all_blocks()
    used, reserved = pool.used_bytes(), pool.total_bytes()
    with Peak() as peak:
        Z = gpuhc.linkage(X, method, backend="cuda", memory_limit=limit)
    assert X.nbytes <= peak.most - used <= limit
    assert pool.used_bytes() <= used
    assert pool.total_bytes() <= reserved
    assert_same_tree(Z, gpuhc.linkage(X, method, backend="cpu"), method)


def test_a_matrix_of_more_than_2_to_the_31_entries():
    if cupy.cuda.Device().mem_info[0] < 32e9:
        pytest.xfail("The card is too small to hold one.")
    X = normal(46_400, 4)
    assert check_sampled(gpuhc.linkage(X, "complete", backend="cuda"), X, "complete")


def test_auto_takes_the_gpu_for_a_large_job_only():
    assert gpuhc.cluster(normal(200_000, 32), threads=2).info["backend"] == "cuda"
    assert gpuhc.cluster(normal(200, 32)).info["backend"] == "cpu"


def test_input_that_a_cupy_stream_is_still_writing():
    X = normal(300, 5)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        given, source, busy = cupy.zeros(X.shape), cupy.asarray(X), cupy.ones((4096, 4096))
        for _ in range(20):
            busy @ busy
        given[...] = source
        found = gpuhc.pdist(given)
        assert cupy.cuda.get_current_stream() == stream
    np.testing.assert_allclose(found, pdist(X), rtol=1e-9)


def test_bfloat16_that_a_torch_stream_is_still_writing():
    source = torch.from_numpy(normal(300, 5)).bfloat16()
    with torch.cuda.stream(torch.cuda.Stream()):
        held, busy = source.cuda(), torch.ones((8192, 8192), device="cuda")
        for _ in range(10):
            busy @ busy
        found = gpuhc.pdist(held.clone())
    np.testing.assert_allclose(found, pdist(source.double().numpy()), rtol=1e-9)


def test_eight_threads_at_once():
    X, methods = normal(9001, 16), [*METHODS, "ward.D"]

    def tree(method):
        return gpuhc.linkage(X, method, backend="cuda").tobytes()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(tree, methods)) == [tree(method) for method in methods]
