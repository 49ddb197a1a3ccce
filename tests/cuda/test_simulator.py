"""Users can run `backend="cuda"` in Numba's own simulator, also from several threads."""

import os
import subprocess
import sys

SCRIPT = """
import warnings
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from scipy.cluster.hierarchy import linkage
import gpuhc, gpuhc.devices.cuda.device

warnings.simplefilter("error")
X = np.random.default_rng(0).normal(size=(13, 4))
methods = ["single", "average", "ward", "centroid"]
with ThreadPoolExecutor(3) as pool:
    trees = list(pool.map(lambda method: gpuhc.linkage(X, method, backend="cuda"), methods))
for method, Z in zip(methods, trees):
    np.testing.assert_allclose(Z, linkage(X, method), rtol=1e-9)
"""


def test_the_simulator_gives_scipys_trees():
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}
    command = [sys.executable, "-c", SCRIPT]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
