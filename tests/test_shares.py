"""Passes cut into shares, on either device. The shares run here, one after another."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from gpuhc.devices.call import Call
from gpuhc.devices.kernels import Block
from gpuhc.devices.workers import Share
from gpuhc.distances.source import tile_pairs
from gpuhc.engine.neighbors.tiles import _tiles_of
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


def test_shares_are_even_and_hold_every_tile_once():
    for height, more, count in product((1, 2, 7, 12), (0, 1, 9), (2, 3, 10, 200)):
        blocks = [Block(at, range(1 + at % 5), None) for at in range(height + more)]
        rows, rest = blocks[:height], blocks[height:]
        shares = [_tiles_of(Share(number, count), rows, rest) for number in range(count)]
        expected = tile_pairs(rows, None) + tile_pairs(rows, rest)
        assert Counter(tile for tiles in shares for tile in tiles) == Counter(expected)
        cells = [sum(len(a.slots) * len(b.slots) for a, b in tiles) for tiles in shares]
        assert max(cells) <= sum(cells) / count + 5 * 5
