"""The simulator: our scheduler shows planted faults, and Numba's own one runs the backend."""

import subprocess
import sys

import numpy as np
import pytest

from gpuhc.kernels.cuda.compiler import cuda, kernel
from tests.cuda.scheduler import BarrierError

pytestmark = pytest.mark.backend
LANES = 8


@kernel
def reverse(values, waiting):
    """Only the first `waiting` threads stop at the barrier."""
    staged = cuda.shared.array(LANES, np.float64)
    lane = cuda.threadIdx.x
    staged[lane] = values[lane]
    if lane < waiting:
        cuda.syncthreads()
    values[lane] = staged[LANES - 1 - lane]


def reversed_by(waiting):
    values = np.arange(float(LANES))
    reverse[(1,), (LANES,)](values, waiting)
    return values


def test_a_sound_kernel_gives_its_result():
    assert reversed_by(LANES).tolist() == list(range(LANES))[::-1]


def test_a_missing_barrier_shows():
    assert np.isnan(reversed_by(0)).any()


def test_a_barrier_that_some_threads_skip_shows():
    with pytest.raises(BarrierError):
        reversed_by(LANES - 1)


def test_a_race_between_blocks_shows():
    @kernel
    def count_up(values):
        values[cuda.blockIdx.x + 1] = values[cuda.blockIdx.x] + 1

    values = np.zeros(LANES + 1)
    count_up[(LANES,), (1,)](values)
    assert values[-1] < LANES


STOCK = """
import warnings
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from scipy.cluster.hierarchy import linkage
import gpuhc, gpuhc.devices.cuda.device

warnings.simplefilter("error")
X = np.random.default_rng(0).normal(size=(13, 4))
methods = ["single", "average", "ward"]
with ThreadPoolExecutor(3) as pool:
    trees = list(pool.map(lambda method: gpuhc.linkage(X, method, backend="cuda"), methods))
for method, Z in zip(methods, trees):
    np.testing.assert_allclose(Z, linkage(X, method), rtol=1e-9)
"""


def test_users_can_run_the_backend_in_numbas_own_simulator_from_several_threads():
    run = subprocess.run([sys.executable, "-c", STOCK], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
