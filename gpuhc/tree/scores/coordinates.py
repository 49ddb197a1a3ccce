"""Principal coordinates: the two axes on which the leaves best keep their distances."""

from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.scores.eigen import largest_eigenpairs
from gpuhc.tree.scores.pairs import Pairs

AXES = 2
# Up to this many leaves, or columns, a square matrix is kept instead of being streamed.
_STORED = 1500
# With so many columns, a pass costs enough to keep a larger one.
_WIDE, _STORED_IF_WIDE = 32, 5000
# An eigenvalue below this share of the largest is rounding.
_NEGLIGIBLE = 1e-12


class Map(NamedTuple):
    points: HostArray  # (leaves, 2)
    explained: HostArray  # each axis's share of the positive eigenvalues, or 0 where not known
    sampled: int


def principal_coordinates(
    pairs: Pairs, weights: HostArray, sample: tuple[HostArray, HostArray] | None
) -> Map:
    """Without a closed form, the axes come from the `sample`: leaves, and their masses."""
    everyone, sampled = np.arange(len(weights)), 0
    # With more columns than rows, the distances are the smaller of the two square matrices.
    if pairs.coordinate_power == 2 and len(weights) > min(pairs.source.columns, _STORED):
        points, values, total = _principal_components(pairs, weights / weights.sum())
    else:
        leaves, masses = sample or (everyone, weights)
        sampled = len(leaves) % len(weights)
        points, values, total = _classical_scaling(pairs, leaves, masses / masses.sum())
    values = np.where(values > _NEGLIGIBLE * max(values[0], 0), values, 0)
    points = points * (values > 0) * pairs.unit
    # An axis has no direction of its own. The first row that is far out on it lies on the right.
    sizes = np.abs(points)
    far = (sizes >= 0.999 * sizes.max(axis=0)).argmax(axis=0)
    points *= np.where(points[far, np.arange(len(values))] < 0, -1, 1)
    missing = (0, AXES - len(values))
    explained = np.pad(values / (total or np.inf), missing).clip(0, 1)
    return Map(np.pad(points, ((0, 0), missing)) + 0.0, explained, sampled)


def _principal_components(pairs: Pairs, shares: HostArray) -> tuple[HostArray, HostArray, float]:
    take, everyone = pairs.coordinates, np.arange(len(shares))
    width = take(everyone[:1]).shape[1]
    parts = pairs.parts(len(shares), width)
    center = sum((take(everyone[part]) * shares[part, None]).sum(axis=0) for part in parts)
    roots = np.sqrt(shares)[:, None]

    def weighted(part: slice) -> HostArray:
        block = take(everyone[part])
        block -= center
        block *= roots[part]
        return block

    total = sum(float(np.einsum("ij,ij", block, block)) for block in map(weighted, parts))
    covariance, blocks = None, []
    if width <= _STORED and pairs.has_room(width**2):
        covariance = sum(block.T @ block for block in map(weighted, parts))
    elif 8 * len(shares) * width <= pairs.spare_bytes / 2:
        blocks = list(map(weighted, parts))

    def multiply(vectors: HostArray) -> HostArray:
        if covariance is not None:
            return covariance @ vectors
        images = (block.T @ (block @ vectors) for block in blocks or map(weighted, parts))
        return sum(images, np.zeros_like(vectors))

    values, axes = largest_eigenpairs(multiply, width, AXES, pairs.spare_bytes)
    return np.vstack([(take(everyone[part]) - center) @ axes for part in parts]), values, total


def _classical_scaling(
    pairs: Pairs, leaves: HostArray, shares: HostArray
) -> tuple[HostArray, HostArray, float]:
    """Gower's method (1966), and his formula for adding a point to it (1968)."""
    stored = None
    is_small = len(leaves) <= _STORED
    most = _STORED_IF_WIDE if pairs.source.columns >= _WIDE else _STORED
    if len(leaves) <= most and pairs.has_room(len(leaves) ** 2 // (1 if is_small else 4)):
        stored = pairs.matrix(leaves)
        stored *= stored
    roots = np.sqrt(shares)[:, None]

    def squares_times(vectors: HostArray) -> HostArray:
        if stored is not None:
            return stored @ vectors
        pairs.call.progress.stage("Mapping", 0.1)  # The number of passes is not known.
        return pairs.squares_times(leaves, leaves, vectors)

    def balanced(vectors: HostArray) -> HostArray:
        return roots * vectors - shares[:, None] * (roots * vectors).sum(axis=0)

    def multiply(vectors: HostArray) -> HostArray:
        images = squares_times(balanced(vectors))
        return -0.5 * roots * (images - (shares[:, None] * images).sum(axis=0))

    values, vectors = largest_eigenpairs(multiply, len(leaves), AXES, pairs.spare_bytes)
    loadings = balanced(vectors) / np.sqrt(np.where(values > 0, values, np.inf))
    everyone = np.arange(pairs.source.count)
    pairs.call.progress.stage("Mapping", 1.0)
    images = pairs.squares_times(everyone, leaves, np.column_stack([loadings, shares]))
    means = (shares[:, None] * images[leaves]).sum(axis=0)
    # The eigenvalues sum to half the mean square. Only for Euclidean distances is none negative.
    total = float(means[-1]) / 2 * pairs.metric.euclidean
    if stored is not None and is_small and not pairs.metric.euclidean:
        total = _positive_eigenvalues(stored, shares)
    return -0.5 * (images - means)[:, :-1], values, total


def _positive_eigenvalues(squares: HostArray, shares: HostArray) -> float:
    """Their sum, from the squared distances, which are used up."""
    means, roots = squares @ shares, np.sqrt(shares)
    squares -= means
    squares -= (means - shares @ means)[:, None]
    squares *= -0.5 * roots
    squares *= roots[:, None]
    return float(np.linalg.eigvalsh(squares).clip(0).sum())
