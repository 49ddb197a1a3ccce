"""The two jobs that merge along a graph: listed pairs, and clusters under a connectivity."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpuhc.devices.choice import is_client
from gpuhc.devices.kernels import Block
from gpuhc.distances.listed import ListedPairs
from gpuhc.distances.methods import Method
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.algorithms.graph import Edges, Measure, bytes_for_graph, merge_on_graph
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.clusters.means import ClusterMeans, kind_for
from gpuhc.engine.constraints import Constraints
from gpuhc.engine.loading import Opened
from gpuhc.engine.plan import SUMMARIES, Job, routes_for
from gpuhc.kernels import rules
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.graph import measures, state
from gpuhc.support.settings import Settings
from gpuhc.support.validation import as_numbers, is_sparse, on_host

LISTED, CONNECTED = "listed pairs", "connectivity graph"
# For each stored entry of a connectivity, while it is made symmetric.
_ENTRY_BYTES = 48


def on_one_host(settings: Settings) -> Settings:
    """Each merge waits for the last and reads a few edges, which leaves a GPU nothing to do."""
    is_known = settings.backend in ("auto", "cuda") or is_client(settings.backend)
    return replace(settings, backend="cpu") if is_known else settings


def merge_listed(
    opened: Opened, sizes: HostArray, method: Method, ceiling: float, **tuning: Any
) -> Merges:
    """Up to the distance of the unlisted pairs. Single linkage gives edges between rows."""
    source = opened.source
    assert isinstance(source, ListedPairs)
    upper, call = source.upper, source.call
    needed = bytes_for_graph(source.count, upper.nnz)
    opened.reserve(f"{method.name} linkage of {upper.nnz:,} listed pairs", needed)
    call.note_stage(LISTED)
    call.progress.stage("Merging", 1.0)
    if method.rule == rules.SINGLE:
        return lightest_forest(upper, source.unlisted)
    measure = Measure(measures.by_unlisted, 0, unlisted=source.unlisted)
    job = sizes, method.rule, measure, ceiling, opened.memory - opened.taken - needed
    return merge_on_graph(call, Edges(rows_of(upper), upper.indices, upper.data), *job, **tuning)


def lightest_forest(upper: Any, unlisted: float) -> Merges:
    from scipy.sparse.csgraph import minimum_spanning_tree

    raised, least = upper.copy(), np.finfo(np.float64).tiny
    raised.data[raised.data == 0] = least  # SciPy takes 0 for no edge.
    forest = minimum_spanning_tree(raised, overwrite=True).tocoo()
    heights = np.where(forest.data == least, 0.0, forest.data)
    near = heights < unlisted
    return Merges(
        forest.row[near].astype(np.int32), forest.col[near].astype(np.int32), heights[near]
    )


def merge_connected(
    opened: Opened, constraints: Constraints, sizes: HostArray, method: Method
) -> tuple[Source, Merges]:
    """Also returns the source in whose units the heights are."""
    source, needs_squaring = opened.source.for_method(method)
    call, count = source.call, source.count
    first, second = _edges_of(constraints.connectivity, opened)
    job = Job(count, source.columns, method, opened.metric, source.dense_formula is not None)
    has_means = SUMMARIES in routes_for(job)
    needed = bytes_for_graph(count, len(first)) + 16 * len(first)
    needed += count * (4 * source.columns + 40 if has_means else 64)
    opened.reserve(f"{method.name} linkage on a graph of {len(first):,} edges", needed)
    call.note_stage(CONNECTED)
    call.progress.stage("Merging", 1.0)
    if has_means:
        clusters = ClusterMeans(source.dense_rows, sizes, kind_for(method), method.halves)
        values, measure = clusters.pairs(first, second), Measure(measures.by_means, clusters.means)
    else:
        values = source.pairs(first, second) ** (2 if needs_squaring else 1)
        if method.rule == rules.WARD:
            values *= 2 * (sizes[first] * sizes[second]) / (sizes[first] + sizes[second])
        measure = _by_members(source, sizes, method, needs_squaring)
    limits = source.working_height(constraints.ceiling), 0
    merges = merge_on_graph(
        call, Edges(first, second, values), sizes, method.rule, measure, *limits
    )
    if method.needs_euclidean:  # Rounding, or distances that are not Euclidean.
        np.maximum(merges.heights, 0.0, out=merges.heights)
    return source, merges


def rows_of(matrix: Any) -> HostArray:
    return slots_up_to(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def _edges_of(connectivity: Any, opened: Opened) -> tuple[HostArray, HostArray]:
    """Each pair once. Any entry that is not 0 is an edge, in either direction."""
    from scipy.sparse import coo_array

    graph, count = as_numbers(connectivity, "connectivity"), opened.source.count
    if tuple(graph.shape) != (count, count):
        raise ValueError(
            f"connectivity must have a row and a column for each of the {count:,} observations, "
            f"but its shape is {tuple(graph.shape)}."
        )
    graph = graph if is_sparse(graph) else coo_array(on_host(graph) != 0)
    opened.reserve(f"a connectivity of {graph.nnz:,} entries", _ENTRY_BYTES * graph.nnz)
    entries = graph.tocoo(copy=False)
    is_edge = (entries.data != 0) & (entries.row != entries.col)
    ends = entries.row[is_edge], entries.col[is_edge]
    places = np.minimum(*ends), np.maximum(*ends)
    upper = coo_array((np.ones(len(ends[0]), np.bool_), places), (count, count)).tocsr()
    return rows_of(upper), upper.indices.astype(np.int32, copy=False)


def _by_members(source: Source, sizes: HostArray, method: Method, squares: bool) -> Measure:
    distance, rows = source.point_distance() or (measures.by_tiles_only, 0)
    count = source.count
    members = measures.Members(
        rows=rows,
        ending=source.ending,
        squares=squares,
        columns=0 if distance is measures.by_tiles_only else source.columns,
        following=np.full(count, state.DEAD, np.int32),
        shares=np.ones(count) if method.halves else sizes,
        lasts=slots_up_to(count),
        counts=np.ones(count, np.int32),
        spreads=np.zeros(count),
        listed=np.empty(count, np.int32),
    )
    return Measure(measures.by_members(distance), members, partial(_fold_tiles, source, members))


def _fold_tiles(source: Source, members: measures.Members, graph: state.Graph) -> None:
    """Measure each part of the waiting merge against the neighbours that it has no edge to."""
    neighbors = graph.neighbors[: graph.counters[state.NEIGHBORS]]
    folds: dict[int, np.ufunc] = {rules.SINGLE: np.minimum, rules.COMPLETE: np.maximum}
    fold = folds.get(graph.rule, np.add)

    def points_of(slots: HostArray) -> HostArray:
        points = np.empty(members.counts[slots].sum(), np.int32)
        measures.list_members(members.following, slots, points)
        return points

    def fold_columns(own: list[Block], totals: HostArray, columns: Block) -> None:
        def fold_tile(rows: Block) -> None:
            tile = source.device.download(source.tile(rows, columns))
            tile = np.square(tile, out=tile) if members.squares else tile
            if fold is np.add:
                parts.append(np.einsum("i,ij->j", members.shares[rows.slots], tile))
            else:
                parts.append(fold.reduce(tile))

        parts: list[HostArray] = []
        source.device.each(fold_tile, own, in_order=True)
        totals[columns.start : columns.start + len(columns.slots)] = fold.reduce(parts)

    for side, field in ((state.KEPT, "to_kept"), (state.GONE, "to_gone")):
        places, part = np.flatnonzero(np.isnan(neighbors[field])), graph.counters[side]
        if not len(places):
            continue
        slots = neighbors["slot"][places]
        theirs, counts = points_of(slots), members.counts[slots]
        own, totals = source.blocks(points_of(np.array([part], np.int32))), np.empty(len(theirs))
        source.device.each(partial(fold_columns, own, totals), source.blocks(theirs))
        if fold is np.add:
            totals *= members.shares[theirs]
        starts = counts.cumsum() - counts
        measures.store_folds(graph, members, part, places, fold.reduceat(totals, starts))
