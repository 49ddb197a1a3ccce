"""Bad input gets a message that names the row, the column or the argument."""

import numpy as np
import pytest

import gpuhc
from tests.routes import distances

X = np.random.default_rng(0).normal(size=(6, 3))
D = distances(X)


def changed(array, *cells):
    array = array.copy()
    for place, value in cells:
        array[place] = value
    return array


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e305])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "seuclidean"])
def test_a_value_that_is_not_finite(backend, value, metric):
    with pytest.raises(ValueError, match=r"Row 4 has .* in column 2"):
        gpuhc.linkage(changed(X, ((4, 2), value)), "average", metric, backend=backend)


def test_the_first_faulty_row_is_named_however_many_there_are():
    rows = np.ones((5000, 3))
    rows[900:] = np.nan
    with pytest.raises(ValueError, match="Row 900 "):
        gpuhc.linkage(rows, "average", "cosine")


@pytest.mark.parametrize(("metric", "row"), [("cosine", 0.0), ("correlation", 0.1)])
def test_a_row_with_no_direction(backend, metric, row):
    with pytest.raises(ValueError, match="Row 3 is"):
        gpuhc.linkage(changed(X, (3, row)), "average", metric, backend=backend)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (changed(D, ((1, 4), 9.0)), "row 1, column 4 is 9.0, but row 4, column 1 has"),
        (changed(D, ((1, 4), -0.5), ((4, 1), -0.5)), "row 1, column 4 is -0.5.*negative"),
        (changed(D, ((1, 4), np.nan)), "row 1, column 4 is nan"),
        (changed(D, ((4, 1), np.nan)), "row 4, column 1 is nan"),
        (changed(D, ((2, 2), np.nan)), "row 2, column 2 is nan"),
        (np.corrcoef(X), "row 0, column 0 is .*similarities"),
        (np.array([1.0, 2, -3]), "row 1, column 2 is -3.0"),
        (np.array([1.0, np.inf, 3]), "row 0, column 2 is inf"),
        (np.ones(4), "n\\(n - 1\\)/2"),
        (X, "square or condensed"),
    ],
)
def test_a_matrix_that_holds_no_distances(backend, y, message):
    with pytest.raises(ValueError, match=message):
        gpuhc.linkage(y, "ward", "precomputed", backend=backend)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("cell", [(3, 1500), (1500, 3), (1400, 1500)])
@pytest.mark.parametrize(("value", "problem"), [(7.0, "symmetric"), (np.inf, "finite")])
def test_a_fault_far_into_a_square_matrix(order, cell, value, problem):
    distances = np.asarray(1.0 - np.eye(1600), order=order)
    distances[cell] = value
    with pytest.raises(ValueError, match=f"row {cell[0]}, column {cell[1]} .*{value}.*{problem}"):
        gpuhc.linkage(distances, "average", "precomputed")


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        (X[:1], ValueError, "at least two observations"),
        (X[:0], ValueError, "at least two observations"),
        ([], ValueError, "at least two observations"),
        (X[:, :0], ValueError, "no columns"),
        (X[None], ValueError, "two dimensions"),
        ("data.csv", ValueError, "use gpuhc.cluster"),
        ([[1, 2], [3]], ValueError, "different lengths"),
        ([[1, 2], [3, "x"]], ValueError, "row 1, column 1: 'x' is not a number"),
        ([[1, 2], [None, 3]], ValueError, "Row 1 has nan in column 0"),
        (np.ma.masked_greater(X, 1.0), ValueError, "has nan in column"),
        (X * 1j, TypeError, "real numbers"),
        (np.broadcast_to(0.0, (2 * 10**9, 1)), ValueError, "limit is 1,000,000,000"),
    ],
)
def test_data_of_the_wrong_kind(y, error, message):
    with pytest.raises(error, match=message):
        gpuhc.linkage(y)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "wart"}, ValueError, "Unknown method 'wart'.*ward"),
        ({"method": None}, TypeError, "method must be"),
        ({"metric": "euclidian"}, ValueError, "Unknown metric"),
        ({"method": "ward", "metric": "cosine"}, ValueError, 'method="average".*unit length'),
        ({"method": "centroid", "metric": "cityblock"}, ValueError, "Euclidean metric only"),
        ({"metric": "minkowski", "p": 0}, ValueError, "p must be"),
        ({"p": 3}, ValueError, "minkowski"),
        ({"backend": "gpu"}, ValueError, "backend must be"),
        ({"threads": 0}, ValueError, "threads"),
        ({"threads": 1.5}, TypeError, "threads"),
        ({"memory_limit": "lots"}, ValueError, "memory_limit"),
        ({"memory_limit": -1}, ValueError, "memory_limit"),
        ({"progress": "yes"}, TypeError, "progress"),
        ({"sample_weight": [1, 2]}, ValueError, "each of the 6 rows"),
        ({"sample_weight": [1, 1, 0, 1, 1, 1]}, ValueError, "Row 2 has sample_weight 0"),
        ({"sample_weight": [1, 1, 1, np.nan, 1, 1]}, ValueError, "Row 3 has sample_weight nan"),
    ],
)
def test_a_wrong_argument(options, error, message):
    with pytest.raises(error, match=message):
        gpuhc.linkage(X, **options)
