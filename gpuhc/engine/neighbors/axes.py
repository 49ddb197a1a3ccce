"""The leading principal axes, where a few of them and the norm of the rest bound a gap well."""

import numpy as np

from gpuhc.distances.dense import DenseRows
from gpuhc.engine.neighbors.cells import Frame
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.means import BY_SIZE, WITH_SPREAD

_SAMPLE, _PROBES, _MOST_AXES = 3072, 128, 512
# With the norm of the rest, each fills whole vectors.
_COUNTS = (31, 63, 95, 127, 159, 191, 255, 319, 383, 511)
# As columns of one pair's 8-bit product: its test, a pair that passes the test, and one term of a
# float64 product.
_TEST, _PASSED, _PROJECTION = 24, 9000, 12
# Below this many terms in all pairs, finding the axes takes longer than they can save.
_SMALL = 5e10


def projection_error(columns: int) -> float:
    """Bounds what rounding does to a projection, as a share of the row's norm."""
    return float(columns**1.5 * 2.0**-48)


def rest_of(squares: HostArray, heads: HostArray, columns: int) -> tuple[HostArray, HostArray]:
    """The norm of what the axes leave, and a bound on the error of all of a sketch."""
    share, norms = projection_error(columns), np.sqrt(squares)
    rest = np.sqrt(np.maximum(squares - heads, 0.0))
    doubt = 4 * share * squares
    return rest, doubt / np.maximum(rest, np.sqrt(doubt) + 1e-300) + share * norms


def choose_axes(
    points: DenseRows, slots: HostArray, frame: Frame, width: int, ceiling: float
) -> HostArray | None:
    """Orthonormal rows, or None where whole rows cost less. `ceiling` is a squared distance."""
    count, columns = len(slots), points.columns
    if count * count * columns < _SMALL or count < 2 * _SAMPLE or columns < 2 * _COUNTS[0]:
        return None
    generator = np.random.default_rng(0)
    rows, squares, traits = frame.on_host(points, generator.choice(slots, 2 * _SAMPLE, False))
    # The axes fit their own sample too well, so another one judges them.
    basis = _principal_axes(points, rows[_SAMPLE:], squares[_SAMPLE:])
    rows, squares, traits = rows[:_SAMPLE], squares[:_SAMPLE], traits[:_SAMPLE]
    rank = round(width * _SAMPLE / count)
    limits = _gap_limits(points, rows, squares, traits, frame.scale, rank, ceiling)
    projected, products = rows @ basis.T, np.zeros(limits.shape)
    best, least, done, heads = 0, float(columns), 0, np.zeros(_SAMPLE)
    for axes in (axes for axes in _COUNTS if axes <= len(basis)):
        cost = axes * (1 + 4 * _PROJECTION * columns / count) + _TEST
        if cost >= least:
            break
        part, done = projected[:, done:axes], axes
        products += part[:_PROBES] @ part[_PROBES:].T
        heads += np.einsum("ij,ij->i", part, part)
        rest, errors = rest_of(squares, heads, columns)
        gaps = squares[:_PROBES, None] + squares[_PROBES:]
        gaps -= 2 * (products + np.outer(rest[:_PROBES], rest[_PROBES:]))
        cost += (_PASSED + 10 * columns) * np.mean(
            gaps <= (limits + 2 * errors[:_PROBES, None]) ** 2
        )
        best, least = (axes, cost) if cost < least else (best, least)
    if not best:
        return None
    # Turned at random, the axes share the variance evenly, and rounding loses least.
    turned = np.linalg.qr(basis[:best].T @ generator.standard_normal((best, best)))[0].T
    askew = np.linalg.norm(turned @ turned.T - np.eye(best))
    return np.ascontiguousarray(turned) if askew < projection_error(columns) / 4 else None


def _principal_axes(points: DenseRows, rows: HostArray, squares: HostArray) -> HostArray:
    # No row counts for more than a few typical ones.
    most = 4 * np.sqrt(np.median(squares)) + 1e-300
    rows = rows * (most / np.maximum(np.sqrt(squares), most))[:, None]
    rows -= rows.mean(axis=0)
    span = None
    if points.columns > 2 * _MOST_AXES:
        span = np.linalg.qr(rows.T @ (rows @ rows[:_MOST_AXES].T))[0]
        rows = rows @ span
    vectors = np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :_MOST_AXES]
    return np.asarray(vectors if span is None else span @ vectors).T


def _gap_limits(
    points: DenseRows,
    rows: HostArray,
    squares: HostArray,
    traits: HostArray,
    scale: float,
    rank: int,
    ceiling: float,
) -> HostArray:
    """For each probe and each other row, about the largest gap that would pass the 8-bit test."""
    kind, mine, theirs = points.means.kind, traits[:_PROBES, None], traits[_PROBES:]
    gaps = squares[:_PROBES, None] + squares[_PROBES:] - 2 * rows[:_PROBES] @ rows[_PROBES:].T
    inverses = 0.5 / mine + 0.5 / theirs if kind == BY_SIZE else np.ones(gaps.shape)
    spreads = (mine + theirs) * scale**2 * (kind == WITH_SPREAD)
    rank = min(max(rank, 1), gaps.shape[1]) - 1
    reach = np.partition(gaps / inverses + spreads, rank, axis=1)[:, rank, None]
    reach = np.minimum(reach, ceiling * scale**2)
    return np.asarray(np.sqrt(np.maximum(1.08 * reach * inverses - spreads, 0.0)))
