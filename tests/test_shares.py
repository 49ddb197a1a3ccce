"""Passes cut into shares, on either device. The shares run here, one after another."""

import numpy as np
import pytest

from gpuhc.devices.call import Call
from gpuhc.devices.workers import Share
from tests import routes


class InTurn:
    def __init__(self, count):
        self.count, self.passes = count, 0

    def run(self, job):
        call, results = job.source.call, []
        self.passes, call.workers = self.passes + 1, None
        for number in range(self.count):
            call.share = Share(number, self.count)
            results.append(job.work(*job.arguments))
        call.workers, call.share = self, Share()
        return iter(results)

    def describe(self):
        return {}

    def close(self):
        pass


@pytest.mark.parametrize("count", [1, 3, 7])
@pytest.mark.parametrize(
    ("method", "metric", "way"),
    [
        ("ward", "euclidean", routes.Way("summaries", 4, 15)),
        ("single", "cityblock", routes.Way("spanning tree")),
    ],
    ids=str,
)
def test_ties_fall_alike_in_any_number_of_shares(backend, monkeypatch, method, metric, way, count):
    grid = np.random.default_rng(2).integers(0, 3, (200 if backend == "cpu" else 24, 5))
    expected = routes.build(grid, method, metric, way, backend)
    workers = InTurn(count)
    monkeypatch.setattr("gpuhc.engine.loading.Call", lambda *parts: Call(*parts, workers))
    assert np.array_equal(routes.build(grid, method, metric, way, backend), expected)
    assert workers.passes
