"""Each new row's nearest leaf, and its cluster in some cuts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.neighbors.index import open_index
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.errors import InputError
from gpuhc.support.settings import Settings
from gpuhc.support.validation import is_sparse
from gpuhc.tables.prepare import matrices
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tree.partition import Partition
from gpuhc.tree.predict.linking import Linking
from gpuhc.tree.predict.narrowing import Narrower
from gpuhc.tree.predict.new_points import new_distances, new_points
from gpuhc.tree.scores.pairs import Pairs, open_pairs

# Up to so many new rows are compared with each leaf in turn, which costs less than an index.
_UNINDEXED_ROWS = 4


class Placed(NamedTuple):
    codes: HostArray  # (cuts, new rows), 0 for no cluster
    distances: HostArray  # to the nearest leaf; NaN for a row that cannot be compared


class Placer:
    def __init__(
        self,
        prepared: PreparedTable,
        info: dict[str, Any],
        metric: Metric,
        method: Method,
        settings: Settings,
    ) -> None:
        self._prepared, self._method, self._settings = prepared, method, settings
        self._info = info
        self._metric = (
            replace(metric, pairwise=True) if info.get("missing") == "pairwise" else metric
        )
        self._narrower = Narrower(self._metric)

    def place(self, new: Any, cuts: Sequence[Partition], by_linkage: bool, measure: bool) -> Placed:
        """Without `measure`, the distances may be left unknown."""
        linkings = [Linking(cut, self._method) if by_linkage and cut.k else None for cut in cuts]
        if self._metric.is_given:
            return self._place_given(new, cuts, linkings)
        points, usable = new_points(new, self._prepared, self._info, self._metric)
        placed = Placed(np.zeros((len(cuts), len(usable)), np.int64), np.full(len(usable), np.nan))
        rows, own = np.flatnonzero(usable), matrices.to_host(self._prepared.points)
        if len(rows) and (measure or not by_linkage):
            leaves, placed.distances[rows] = self._nearest(own, points, rows)
            placed.codes[:, rows] = [cut.codes[leaves] for cut in cuts]
        if len(rows) and by_linkage:
            with self._open(
                own, None, points, rows, self._metric.for_method(self._method)
            ) as pairs:
                for codes, linking in zip(placed.codes, linkings, strict=True):
                    if linking and linking.needs_own_pairs:
                        linking.measure_spreads(pairs)
                    codes[rows] = (
                        linking.nearest(pairs, own.shape[0] + np.arange(len(rows)))
                        if linking
                        else 0
                    )
        return placed

    def _place_given(
        self, new: Any, cuts: Sequence[Partition], linkings: list[Linking | None]
    ) -> Placed:
        unlisted, parts = self._info.get("unlisted"), []
        for linking in (linking for linking in linkings if linking and linking.needs_own_pairs):
            points = self._prepared.points
            with open_pairs(points, self._metric, self._settings, "Predicting") as pairs:
                linking.measure_spreads(pairs)
        for start, block in new_distances(new, self._prepared, unlisted):
            places = np.arange(len(block))
            # The tree's own matrix: a row at distance 0 from several stays with itself.
            itself = np.minimum(start + places, block.shape[1] - 1)
            leaves = np.where(block[places, itself] == 0, itself, block.argmin(axis=1))
            is_listed = np.isfinite(block[places, leaves])
            block[np.isinf(block)] = unlisted or 0
            codes = [
                linking.nearest_given(block) if linking else cut.codes[leaves]
                for cut, linking in zip(cuts, linkings, strict=True)
            ]
            parts.append((np.array(codes) * is_listed, block[places, leaves]))
        return Placed(*map(np.hstack, zip(*parts, strict=True)))

    def _nearest(self, own: Any, new: Any, rows: HostArray) -> tuple[HostArray, HostArray]:
        if _are_equal(own, new):  # Identical rows can lie in different clusters.
            return np.arange(len(rows)), np.zeros(len(rows))
        candidates = self._narrower.candidates(own, new)
        with self._open(own, candidates, new, rows, self._metric) as pairs:
            leaves, distances = _search(pairs, len(rows))
        if candidates is not None:
            return candidates[leaves], distances
        if not (self._metric.zero_on_twins or is_sparse(own)):
            twins = _twins(own, new)
            leaves, distances = (
                np.where(twins < 0, leaves, twins),
                np.where(twins < 0, distances, 0),
            )
        return leaves, distances

    @contextmanager
    def _open(
        self, own: Any, leaves: HostArray | None, new: Any, rows: HostArray, metric: Metric
    ) -> Iterator[Pairs]:
        """The tree's points, or only `leaves` of them, and after those the new ones."""
        kept = self._prepared.kept
        own = own if leaves is None else own[leaves]

        def name(slot: int) -> str:
            if slot >= own.shape[0]:
                return f"new row {rows[slot - own.shape[0]]}"
            return (
                f"the tree's row {np.flatnonzero(kept)[slot if leaves is None else leaves[slot]]}"
            )

        try:
            both = _stacked(own, new)
            with open_pairs(both, metric, self._settings, "Predicting", own.shape[0]) as pairs:
                yield pairs
        except InputError as error:
            raise ValueError(error.worded(name, "column {}".format)) from None


def _search(pairs: Pairs, count: int) -> tuple[HostArray, HostArray]:
    """For each of the last `count` slots, the nearest of those before them, and its distance."""
    source, device = pairs.source, pairs.device
    leaves, queries = np.split(slots_up_to(source.count), [source.count - count])
    if count <= _UNINDEXED_ROWS:
        found = np.array([source.pairs(leaves, np.full_like(leaves, q)).argmin() for q in queries])
    else:
        index = open_index(source, device.upload(leaves), 1)
        neighbors = index.nearest(device.upload(queries), 1)
        found = np.empty(count, np.int64)
        found[device.download(neighbors.queries) - len(leaves)] = device.download(neighbors.found)[
            :, 0
        ]
    return found, source.restore(source.pairs(found.astype(np.int32), queries))


def _stacked(own: Any, new: Any) -> Any:
    if is_sparse(own):
        from scipy import sparse

        return sparse.vstack([own, sparse.csr_array(new)], format="csr")
    new = new.toarray() if is_sparse(new) else new
    with np.errstate(all="ignore"):
        narrow = new.astype(own.dtype)
    return np.vstack([own, narrow if np.array_equal(narrow, new) else new])


def _are_equal(own: Any, new: Any) -> bool:
    if own.shape != new.shape or is_sparse(own) != is_sparse(new):
        return False
    return not (own != new).nnz if is_sparse(own) else np.array_equal(own, new, equal_nan=True)


def _twins(own: HostArray, new: Any) -> HostArray:
    """The first leaf that is identical to each new row, or -1.

    With gaps, a row can lie at distance 0 from others than itself.
    """
    both = np.ascontiguousarray(_stacked(own, new) + 0.0)
    both[np.isnan(both)] = np.nan
    cells = both.view(np.dtype((np.void, both.strides[0]))).ravel()
    _, firsts, places = np.unique(cells, return_index=True, return_inverse=True)
    twins = firsts[places[len(own) :]]
    return np.where(twins < len(own), twins, -1)
