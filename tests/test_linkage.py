"""`linkage` as users call it: inputs that break other tools, and R's results."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import gpuhc
from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.kernels import cells
from tests.replay import check_tree
from tests.routes import METHODS, build, distances, on, ways

DATA = Path(__file__).parent / "data"
LINE = np.array([[0.0], [2], [5], [11]])
HEIGHTS = {
    "ward": [2, 4.618802, 10.614456],
    "average": [2, 4, 8.666667],
    "ward.D": [2, 4.666667, 11.333333],
}


def heights(*arguments, **options):
    return gpuhc.linkage(*arguments, **options)[:, 2]


@pytest.mark.parametrize("method", HEIGHTS)
@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e9, 1), (0, 1e200), (0, 1e-200)])
def test_heights_follow_the_scale(backend, method, shift, scale):
    X = LINE * scale + shift
    for way in on(backend, ways(method)):
        Z = build(X, method, "euclidean", way, backend)
        assert Z[:, 2] / scale == pytest.approx(HEIGHTS[method], rel=1e-6), way
    square = np.abs(X - X.T)
    for y in (square, squareform(square)):
        found = heights(y, method, "precomputed", backend=backend)
        assert found / scale == pytest.approx(HEIGHTS[method], rel=1e-6)


def test_tiny_differences_survive_beside_a_large_constant(backend):
    X = np.column_stack([LINE * 1e-200, np.ones(4)])
    assert heights(X, "ward", backend=backend) / 1e-200 == pytest.approx(HEIGHTS["ward"], rel=1e-6)


def test_distances_beyond_float64_are_refused():
    with pytest.raises(ValueError, match="too large for float64"):
        gpuhc.linkage(LINE * 1e200, "average", "sqeuclidean")


@pytest.mark.parametrize(
    ("method", "expected"), [("ward", [2.449490, 5.692100, 12.393547]), ("average", [2, 4.5, 9.6])]
)
def test_sample_weight(backend, method, expected):
    for y in (LINE, pdist(LINE)):
        found = heights(y, method, sample_weight=[3, 1, 1, 1], backend=backend)
        assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "method", "scaled"),
    [
        ("seven_points_single", "single", False),
        ("seven_points_average", "average", False),
        ("seven_points_complete", "complete", False),
        ("f1_average", "average", True),
        ("mtcars_average", "average", False),
        ("usarrests_complete", "complete", False),
        ("usarrests_ward_d", "ward.D", True),
        ("wine_complete", "complete", True),
        ("wine_ward", "ward.D2", True),
    ],
)
def test_heights_are_rs(backend, name, method, scaled):
    expected = json.loads((DATA / "expected.json").read_text())[name]
    X = np.genfromtxt(DATA / expected["file"], delimiter=",", skip_header=1)
    X = X[:, ~np.isnan(X).all(axis=0)]
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1) if scaled else X
    assert heights(X, method, backend=backend) == pytest.approx(expected["heights"], rel=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("rows", "columns"), [(100, 7), (2500, 3), (4000, 3), (2000, 20), (5000, 20), (1200, 100)]
)
def test_the_default_plan_gives_scipys_tree(method, rows, columns):
    X = np.random.default_rng(0).normal(size=(rows, columns))
    Z, expected = gpuhc.linkage(X, method), hierarchy.linkage(X, method)
    assert np.array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9)


def test_mcquitty_is_weighted():
    assert np.array_equal(gpuhc.linkage(LINE, "mcquitty"), hierarchy.linkage(LINE, "weighted"))


@pytest.mark.parametrize("method", METHODS)
def test_identical_rows_merge_first_and_in_order(method):
    Z = gpuhc.linkage(np.ones((5000, 2)), method)
    assert not Z[:, 2].any()
    assert np.array_equal(Z[:, 3], np.arange(2, 5001))
    X = np.random.default_rng(0).integers(-1, 2, size=(900, 3)) * np.resize([1.0, -1.0], (900, 1))
    check_tree(gpuhc.linkage(X, method), distances(X), method)


def test_parallel_rows_are_never_below_zero(backend):
    X = np.outer([1, 1, 3, 0.1, 7e5], [0.1, 0.7, 0.3])
    found = heights(X, "average", "cosine", backend=backend)
    assert ((found >= 0) & (found < 1e-30)).all()


def test_two_rows_give_one_merge(backend):
    for method in METHODS:
        assert gpuhc.linkage([[0, 0], [3, 4]], method, backend=backend).tolist() == [[0, 1, 5, 2]]


def read_only(X):
    X = X.astype(np.float64)
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint8),
        lambda X: X > 100,
        lambda X: X.astype(np.float16),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: np.asfortranarray(X, np.float64),
        lambda X: X.astype(np.float64)[::-1, ::2],
        read_only,
        np.ndarray.tolist,
    ],
)
def test_any_type_and_layout_gives_the_result_of_float64(backend, convert):
    y = convert(np.random.default_rng(0).integers(0, 256, size=(12, 9)))
    before = np.array(y)
    expected = gpuhc.linkage(np.array(y, np.float64, order="C"), "ward", backend=backend)
    assert np.array_equal(gpuhc.linkage(y, "ward", backend=backend), expected)
    assert np.array_equal(y, before)


@pytest.mark.parametrize("columns", [3, 70])
def test_pdist_is_scipys(backend, columns):
    X = np.random.default_rng(0).normal(size=(600 if backend == "cpu" else 20, columns)) + 1e6
    X[1] = X[0] + 1e-7
    np.testing.assert_allclose(gpuhc.pdist(X, backend=backend), pdist(X), rtol=1e-9)
    assert gpuhc.pdist(X[:1], backend=backend).shape == (0,)


def test_a_correlation_matrix_is_accepted_despite_rounding(backend):
    X = np.random.default_rng(0).normal(size=(14, 9))
    X[1] = 3 * X[0]
    D = 1 - np.corrcoef(X)
    D[0, 1], D[1, 0] = -2e-16, 1e-16
    Z = gpuhc.linkage(D, "average", "precomputed", backend=backend)
    assert Z[0, 2] == 0
    check_tree(Z, distances(X, "correlation"), "average", absolute=2e-15)


@pytest.mark.parametrize("diagonal", [0, 1e-7])
def test_a_square_matrix_with_no_metric_draws_scipys_warning(diagonal):
    with pytest.warns(hierarchy.ClusterWarning, match="precomputed"):
        gpuhc.linkage(distances(LINE) + diagonal * np.eye(4))


@pytest.mark.parametrize("count", [46_342, 65_537, 92_683])
def test_offsets_past_32_bits(count, tmp_path):
    """On a sparse file, which takes no room but for the cell that is written."""
    length = count * (count - 1) // 2
    values = np.memmap(tmp_path / "condensed", np.float32, "w+", shape=length).view(np.ndarray)
    device, tile = CpuDevice(1), np.full((1, 1), 7.0)
    device.for_cells(cells.store_condensed, (1, 1), tile, values, count, count - 2, count - 1)
    assert values[-1] == 7
    given = cells.Given(values, cells.condensed_start(count, np.arange(count)), 1.0)
    first, second, out = np.int32([count - 1]), np.int32([count - 2]), np.empty(1)
    device.for_each(cells.read_pair, 1, given, first, second, out)
    assert out[0] == 7
