"""The scores of the plain cuts, by k."""

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts import flat
from gpuhc.tree.partition import FEW_CLUSTERS, Partition
from gpuhc.tree.scores.scorer import Scorer
from gpuhc.tree.topology import Topology


def scored_ks(topology: Topology, k_max: int) -> range:
    """From 2, or from the number of separate parts, which is scored even above `k_max`."""
    first = max(topology.n_parts, 2)
    return range(first, min(max(flat.check_count("k_max", k_max, 2), first), topology.n_leaves) + 1)


def gaps(topology: Topology, ks: range) -> tuple[HostArray, HostArray]:
    """By k: the height that leaves k - 1 clusters, and the stretch below it over which k stand."""
    bottoms, tops = (side[ks.start - 2 :] for side in flat.stretches(topology, ks.stop - 1))
    return tops, tops - bottoms


def score_table(
    topology: Topology, weights: HostArray | None, scorer: Scorer, ks: range, exact: bool | None
) -> pd.DataFrame:
    if len(ks) == 1 and ks[0] > FEW_CLUSTERS:
        partition = Partition.of_nodes(topology, flat.cut_nodes(topology, ks[0]), weights)
        found, squares, unit = scorer.many_clusters(partition, exact)
        silhouettes, within, sampled = np.array([found.mean]), np.array([squares]), found.sampled
        whole = scorer.curves(1, exact)
    else:
        whole = scorer.curves(ks.stop - 1, exact)
        silhouettes, within = whole.silhouettes[ks], whole.within[ks]
        unit, sampled = whole.unit, whole.sampled
    counts, mass = np.array(ks), scorer.masses[topology.root]
    # Weights that are not counts of rows give no degrees of freedom of their own.
    rows = mass if weights is None or weights.min() >= 1 else topology.n_leaves
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = (whole.within[1] - within) / within * (rows - counts) / (counts - 1)
    columns = {
        **dict(zip(("height", "gap"), gaps(topology, ks), strict=True)),
        "silhouette": silhouettes,
        "within_ss": np.multiply(within, unit, out=within.copy(), where=within > 0),
        "calinski_harabasz": ratios,
    }
    scores = pd.DataFrame(columns, pd.RangeIndex(ks.start, ks.stop, name="k"))
    if sampled:
        scores.columns.name = f"sample of {sampled:,}"
    scores.attrs["sampled"] = sampled
    return scores
