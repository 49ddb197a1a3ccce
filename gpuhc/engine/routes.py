"""Carry out a plan: each route from a source of distances to raw merges."""

import numpy as np

from gpuhc.distances.dense import DenseRows
from gpuhc.distances.methods import Method
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.algorithms.boruvka import spanning_tree
from gpuhc.engine.algorithms.lists import merge_on_lists
from gpuhc.engine.algorithms.relabel import joined
from gpuhc.engine.algorithms.rounds import merge_closest, merge_reciprocal
from gpuhc.engine.clusters.ledger import Merges, ScannedClusters, TreeClusters
from gpuhc.engine.clusters.matrix import MatrixClusters, square_matrix
from gpuhc.engine.clusters.means import ClusterMeans
from gpuhc.engine.clusters.members import Members
from gpuhc.engine.neighbors.kdtree import try_kdtree
from gpuhc.engine.plan import MATRIX, MEMBERS, SPANNING, Plan
from gpuhc.kernels import means, rules
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.host.merges import add_sizes


def run_route(
    source: Source, sizes: HostArray, method: Method, plan: Plan, needs_squaring: bool
) -> Merges:
    """`sizes` holds each slot's weight. Heights are in the source's working units."""
    progress = source.call.progress
    if plan.route == MATRIX:
        weighs = method.rule == rules.WARD and (sizes != 1.0).any()
        slots = slots_up_to(source.count)
        return _on_matrix(source, slots, sizes, method, needs_squaring, weighs)
    if plan.route == SPANNING:
        progress.stage("Finding the spanning tree", 1.0)
        return spanning_tree(source, plan.width)
    progress.stage("Merging neighbours", 0.3 if plan.route == MEMBERS else 0.8)
    clusters: Members | ClusterMeans
    if plan.route == MEMBERS:
        clusters = Members(source, sizes, method, plan.hub_rows)
        merges = merge_on_lists(clusters, sizes, method.rule, plan)
    else:
        assert isinstance(source, DenseRows)
        kind = {rules.WARD: means.BY_SIZE}.get(method.rule, means.WITH_SPREAD)
        kind = means.GAP_ALONE if method.inverts else kind
        clusters = ClusterMeans(source, sizes, kind, method.halves)
        merges = _on_summaries(clusters, sizes, method, plan)
    clusters.end_searches()
    if len(merges.kept) == source.count - 1:
        return merges
    merges = Merges(*(part.copy() for part in merges))  # Views would keep the lists alive.
    sizes = sizes.copy()
    add_sizes(merges.kept, merges.gone, sizes)
    alive = np.flatnonzero(sizes).astype(np.int32)
    return joined(merges, _on_matrix(clusters, alive, sizes[alive], method), alive)


def _on_summaries(summaries: ClusterMeans, sizes: HostArray, method: Method, plan: Plan) -> Merges:
    # With no lists, a cluster is searched several times over.
    index = try_kdtree(summaries, slots_up_to(summaries.count), 1, 1 if method.inverts else 3)
    if index is not None:
        clusters = TreeClusters(summaries, sizes, index)
        del index
        return merge_closest(clusters) if method.inverts else merge_reciprocal(clusters)
    if not method.inverts:
        return merge_on_lists(summaries, sizes, method.rule, plan)
    if summaries.count <= plan.largest_matrix:
        return Merges(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    return merge_closest(ScannedClusters(summaries, sizes), max(plan.largest_matrix, 1))


def _on_matrix(
    source: Source,
    slots: HostArray,
    sizes: HostArray,
    method: Method,
    squares: bool = False,
    weighs: bool = False,
) -> Merges:
    progress = source.call.progress
    progress.stage("Computing distances", 0.7)
    matrix = square_matrix(source, slots, squares, sizes if weighs else None)
    progress.stage("Merging", 1.0)
    clusters = MatrixClusters(source, matrix, sizes, method.rule)
    # Under single linkage a union can take over a tie from a third cluster, which rounds miss.
    greedy = method.inverts or method.rule == rules.SINGLE
    return merge_closest(clusters) if greedy else merge_reciprocal(clusters)
