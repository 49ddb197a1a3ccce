"""Carry out a plan: each route from a source of distances to raw merges."""

from contextlib import closing

from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.distances.methods import Method
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine import costs
from gpuhc.engine.algorithms.boruvka import spanning_tree
from gpuhc.engine.algorithms.closest_pair import merge_ahead
from gpuhc.engine.algorithms.lists import merge_on_lists
from gpuhc.engine.algorithms.relabel import joined
from gpuhc.engine.algorithms.rounds import merge_closest, merge_reciprocal
from gpuhc.engine.clusters.bounded import BoundedClusters
from gpuhc.engine.clusters.boxes import BoxedClusters
from gpuhc.engine.clusters.ledger import Merges, TreeClusters
from gpuhc.engine.clusters.matrix import MatrixClusters, square_matrix
from gpuhc.engine.clusters.means import ClusterMeans, DraftedMeans, kind_for
from gpuhc.engine.clusters.members import Members
from gpuhc.engine.neighbors.index import suits_tree
from gpuhc.engine.plan import MATRIX, SPANNING, SUMMARIES, Plan
from gpuhc.kernels import rules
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
        return spanning_tree(source, plan.width, plan.ceiling)
    progress.stage("Merging neighbours", plan.lists_share)
    if plan.route == SUMMARIES:
        return _on_means(source, sizes, method, plan)
    clusters: BoundedClusters
    if plan.store == costs.BOXES:
        clusters = BoxedClusters(source.dense_rows, sizes, method)
    else:
        with_means = plan.store == costs.MEMBERS_WITH_MEANS
        clusters = Members(source, sizes, method, plan.hub_rows, with_means)
    return _on_lists(clusters, sizes, method, plan)


def _on_means(source: Source, sizes: HostArray, method: Method, plan: Plan) -> Merges:
    points, kind = source.dense_rows, kind_for(method)
    source.call.note_stage("means")
    # With no lists, a cluster is searched several times over.
    if suits_tree(points, slots_up_to(source.count), 1, 1 if method.inverts else 3):
        in_tree = TreeClusters(ClusterMeans(points, sizes, kind, method.halves), sizes)
        return merge_closest(in_tree) if method.inverts else merge_reciprocal(in_tree)
    if not method.inverts:
        return _on_lists(ClusterMeans(points, sizes, kind, method.halves), sizes, method, plan)
    with closing(CpuDevice(1)) as host:
        drafted = DraftedMeans(points, sizes, method.halves, plan.batch)
        return merge_ahead(drafted, sizes, plan, host)


def _on_lists(
    clusters: ClusterMeans | BoundedClusters, sizes: HostArray, method: Method, plan: Plan
) -> Merges:
    merges, left = merge_on_lists(clusters, sizes, method.rule, plan)
    clusters.end_searches()
    if len(left) <= 1:
        return merges
    sizes = sizes.copy()
    add_sizes(merges.kept, merges.gone, sizes)
    return joined(merges, _on_matrix(clusters, left, sizes[left], method), left)


def _on_matrix(
    source: Source,
    slots: HostArray,
    sizes: HostArray,
    method: Method,
    squares: bool = False,
    weighs: bool = False,
) -> Merges:
    call = source.call
    call.note_stage(MATRIX)
    # Merging reads each cell about as often as a few columns do, whatever filling them took.
    filling = source.count**2 * (2 + source.columns / 16) + 8 * len(slots) ** 2
    call.progress.stage("Computing distances", filling / (filling + 6 * len(slots) ** 2))
    matrix = square_matrix(source, slots, squares, sizes if weighs else None)
    call.progress.stage("Merging", 1.0)
    return _merge_matrix(MatrixClusters(source, matrix, sizes, method.rule), method)


def _merge_matrix(clusters: MatrixClusters, method: Method) -> Merges:
    # Under single linkage a union can take over a tie from a third cluster, which rounds miss.
    greedy = method.inverts or method.rule == rules.SINGLE
    merges = (merge_closest if greedy else merge_reciprocal)(clusters, clusters.thinned_at)
    if clusters.merged == clusters.count - 1:
        return merges
    alive = clusters.alive()
    return joined(merges, _merge_matrix(clusters.compacted(alive), method), alive)
