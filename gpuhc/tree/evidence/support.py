"""How often each branch comes back when the variables are resampled, at several sample sizes.

After Shimodaira (2004), and Suzuki and Shimodaira (2006).
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from gpuhc.distances.metrics import METRICS
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.tree.branches import count_shared
from gpuhc.support.validation import RowError
from gpuhc.tree.cuts.flat import check_count
from gpuhc.tree.evidence.resampling import Clustered, Resampler
from gpuhc.tree.evidence.reweighting import Reweighting

# Sample sizes, in tenths of the number of variables.
_TENTHS = np.arange(5, 15)
# A share this near to 0 or 1 says nothing about the curve.
_CERTAIN = 0.001
# A batch of draws holds at most this many distances or weights, and this many draws.
_BATCH_CELLS, _BATCH_DRAWS = 1 << 21, 250


def branch_support(tree: Clustered, draws: int = 1000, seed: int = 0) -> pd.DataFrame:
    """By merge: the bootstrap probability `bp` and the approximately unbiased one, `au`.

    There are `draws` samples at each of ten sizes, from half to 1.4 times the variables.
    """
    draws, topology = check_count("draws", draws, 1), tree.topology
    resampler = Resampler(tree, seed, "Resampling variables", topology.n_leaves)
    _check_metric(tree)
    points = resampler.points()
    owners = _owners(tree, points.shape[1])
    n, width = points.shape[0], int(owners[-1]) + 1
    if n < 2 or width < 3:
        raise ValueError(
            f"Support needs at least three variables and two rows, not {width} and {n}. "
            "Use stability(k), which resamples the rows."
        )
    sizes = np.unique(np.maximum(width * _TENTHS // 10, 2))
    reweighting = Reweighting.of(points, tree.metric, tree.method)
    step = int(np.clip(_BATCH_CELLS // max(n * n // 2, len(owners)), 1, _BATCH_DRAWS))
    batches = [(scale, first) for scale in range(len(sizes)) for first in range(0, draws, step)]

    def linkages(samples: HostArray) -> Iterator[HostArray]:
        """A draw that leaves some distance undefined, as a constant row does, has no tree."""
        repeats = np.array([np.bincount(sample, minlength=width)[owners] for sample in samples])
        if reweighting is None:
            for times in repeats:
                columns = np.repeat(np.arange(len(owners)), times)
                with suppress(RowError):
                    yield resampler.linkage(points[:, columns], tree.sample_weight)
        else:
            for distances in reweighting.distances(repeats.astype(np.float64)):
                yield resampler.linkage(distances, tree.sample_weight, METRICS["precomputed"])

    def count_batch(index: int) -> None:
        scale, first = batches[index]
        shape = min(step, draws - first), sizes[scale]
        found = np.zeros(n - 1, np.int64)
        for linkage in linkages(resampler.random(scale, first).integers(width, size=shape)):
            count_shared(linkage, topology.children, topology.starts, topology.sizes, found)
        with resampler.lock:
            counts[scale] += found

    counts = np.zeros((len(sizes), n - 1), np.int64)
    resampler.map(count_batch, len(batches))
    trees = counts[:, -1]  # Every tree has the root.
    if not trees.all():
        raise ValueError(
            f"In every sample of {sizes[trees.argmin()]} variables, some row has no "
            f"{tree.metric.name} distance to the others. Support needs more variables."
        )
    bp, au = fit_probabilities(counts / trees[:, None], sizes / width, trees)
    support = pd.DataFrame({"bp": bp, "au": au}, pd.RangeIndex(n - 1, name="merge"))
    # Parts that never merged are joined only so that the matrix is whole.
    support[np.isinf(topology.heights[n:])] = np.nan
    support.attrs["draws"] = draws
    return support


def check_support(support: object, merges: int) -> pd.DataFrame:
    is_table = isinstance(support, pd.DataFrame) and {"au", "bp"} <= set(support.columns)
    if not is_table or not support.index.equals(pd.RangeIndex(merges)):  # type: ignore[attr-defined]
        raise ValueError(
            "support= is True, or the whole table that this tree's support() gave: bp and au for "
            f"each of its {merges:,} merges."
        )
    return support


def branch_labels(support: pd.DataFrame) -> list[str]:
    """By merge, AU/BP in per cent. The root, which every tree has, gets none."""
    pairs = (100 * support[["au", "bp"]]).to_numpy()[:-1].tolist()
    return [*("" if np.isnan(au) else f"{au:.0f}/{bp:.0f}" for au, bp in pairs), ""]


def fit_probabilities(
    shares: HostArray, ratios: HostArray, draws: HostArray
) -> tuple[HostArray, HostArray]:
    """bp and au by branch, from its `shares` of the trees at each ratio r of sample to data size.

    The normal quantile of 1 - share is fitted as v √r + c / √r, by weighted least squares.
    """
    usable = (shares > _CERTAIN) & (shares < 1 - _CERTAIN)
    held = np.where(usable, shares, 0.5)
    z = -ndtri(held)
    weights = usable * draws[:, None] * np.exp(-z * z) / (held * (1 - held))
    design = np.column_stack([np.sqrt(ratios), 1 / np.sqrt(ratios)])
    fits = usable.sum(axis=0) >= 3
    normal = np.einsum("sb,si,sj->bij", weights[:, fits], design, design)
    distance, curvature = np.linalg.solve(normal, ((weights * z).T @ design)[fits, :, None]).T[0]
    bp, au = np.tile(shares.mean(axis=0).round(), (2, 1))
    bp[fits], au[fits] = ndtr(-distance - curvature), ndtr(curvature - distance)
    return bp, au


def _check_metric(tree: Clustered) -> None:
    name = tree.metric.name
    if tree.metric.is_given or tree.metric.on_globe or name == "mahalanobis":
        raise ValueError(
            f"Support resamples the variables, which {name} distances do not allow. "
            "Use stability(k), which resamples the rows."
        )


def _owners(tree: Clustered, columns: int) -> HostArray:
    """Each column's variable: the indicators of one category variable are drawn together."""
    encoding = tree.prepared.encoding
    if encoding is None or tree.prepared.target == "columns":
        return np.arange(columns)
    return encoding.owners()
