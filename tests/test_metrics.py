"""Every metric of the table, against SciPy, its definition, or R."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

import gpuhc
from gpuhc.distances import metrics
from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import METRICS, find_metric
from gpuhc.engine.build import build_linkage
from gpuhc.engine.clusters.matrix import condensed_matrix
from gpuhc.engine.loading import open_distances
from gpuhc.engine.plan import Job, routes_for
from gpuhc.kernels.elementary import exp2, log2
from gpuhc.support.settings import Settings
from gpuhc.tables.prepare.fitting import encode_for_metric
from tests.replay import ROUNDING, check_tree
from tests.test_diana import check as check_diana

DATA = Path(__file__).parent / "data"
NAMES = sorted(METRICS.keys() - {"precomputed"})
WITH_GAPS = [name for name in NAMES if METRICS[name].with_gaps]
NAN = np.nan


def power(name):
    return 1.5 if name == "minkowski" else None


def rows_for(name, count, columns):
    rng = np.random.default_rng(columns)
    if METRICS[name].on_globe:
        return rng.uniform(-1, 1, (count, 2)) * [0.5, 1] * (180 if name == "km" else np.pi)
    if METRICS[name].binary:
        flags = rng.random((count, 14 * columns)) < 0.3
        flags[:, 0] = True
        return flags
    X = rng.normal(size=(count, columns)) * rng.uniform(0.5, 3, columns)
    X[:, 1:] *= rng.random((count, columns - 1)) < 0.8
    if name in ("hamming", "matching"):
        return X.round()
    return np.abs(X) if name == "jensenshannon" else X


def haversine(a, b):
    half = np.sin((a - b) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(half[0] + np.cos(a[0]) * np.cos(b[0]) * half[1]))


def expected(X, name, p=None):
    if name == "average":
        return distance.pdist(X) / np.sqrt(X.shape[1])
    if name == "spearman":
        return distance.pdist(rankdata(X, axis=1), "correlation")
    if name == "abs_correlation":
        return 1 - abs(1 - distance.pdist(X, "correlation"))
    if name == "km":
        return 6371 * distance.pdist(np.radians(X), haversine)
    if name == "gower":
        return distance.pdist(X / np.ptp(X, axis=0), "cityblock") / X.shape[1]
    options = {"p": p} if p else {}
    return distance.pdist(X, haversine if name == "haversine" else name, **options)


def both_ways(X, metric, backend):
    """The distances from tiles, which must be those of single pairs."""
    with open_distances(X, metric, Settings(backend)) as source:
        first, second = (side.astype(np.int32) for side in np.triu_indices(len(X), 1))
        by_pairs, by_tiles = source.restore(source.pairs(first, second)), condensed_matrix(source)
    np.testing.assert_allclose(by_pairs, by_tiles, rtol=1e-10, atol=ROUNDING * by_tiles.max())
    return by_tiles


def pairwise(X, name, backend="cpu", p=None):
    return both_ways(np.array(X), find_metric(name, p, pairwise=True).on_numbers(), backend)


@pytest.mark.parametrize("name", NAMES)
def test_distances_in_few_and_many_columns(name, backend):
    for count, columns in (
        [(70, 3), (70, 13), (70, 45)] if backend == "cpu" else [(18, 3), (13, 11)]
    ):
        X, p = rows_for(name, count, columns), power(name)
        found = both_ways(X, find_metric(name, p).on_numbers(), backend)
        np.testing.assert_allclose(found, expected(X, name, p), rtol=1e-10, atol=ROUNDING)


@pytest.mark.parametrize("name", NAMES)
def test_every_route_gives_an_exact_tree(name, backend):
    X, p = rows_for(name, 40 if backend == "cpu" else 9, 5), power(name)
    X[7] = X[2]
    metric, given = find_metric(name, p).on_numbers(), expected(X, name, p)
    for method in map(find_method, ("single", "complete", "average")):
        for route in routes_for(Job(len(X), X.shape[1], method, metric, True)):
            Z, info = build_linkage(X, method, metric, None, Settings(backend, route=route))
            assert info["route"] == route
            check_tree(Z, squareform(given), method.name, absolute=ROUNDING)


@pytest.mark.parametrize("name", sorted({*NAMES} - {"hamming", "matching", "spearman"}))
def test_diana_takes_every_metric(name):
    X, p = rows_for(name, 30, 9), power(name)
    check_diana(gpuhc.linkage(X, "diana", name, p=p), gpuhc.pdist(X, name, p=p))


def test_every_name_that_scipy_takes_means_the_same():
    for alias, info in distance._METRIC_ALIAS.items():
        name = info.canonical_name
        if name != "kulczynski1":  # A similarity, which SciPy 1.17 dropped.
            X = rows_for(find_metric(alias).name, 9, 4)
            np.testing.assert_allclose(gpuhc.pdist(X, alias), distance.pdist(X, name), rtol=1e-10)


def test_the_names_of_r_and_scikit_learn():
    same = {"l1": "cityblock", "Manhattan": "cityblock", "l2": "euclidean", "rms": "average"}
    same |= {"maximum": "chebyshev", "infinity": "chebyshev", "p": "minkowski"}
    same |= {"binary": "jaccard", "Tanimoto": "jaccard", "pearson": "correlation"}
    same |= {"sokalmichener": "rogerstanimoto", "nan_euclidean": "euclidean"}
    assert {alias: find_metric(alias).name for alias in same} == same


def test_the_manual_lists_every_name():
    page = (Path(__file__).parents[1] / "docs" / "metrics.md").read_text()
    assert [name for name in (*METRICS, *metrics._ALIASES) if f"`{name}`" not in page] == []


@pytest.mark.parametrize("columns", [1, 3, 20])
@pytest.mark.parametrize("p", [0.3, 1, 1.5, 2, 3, 4, 7, 40.5, np.inf, None])
def test_minkowski_powers(p, columns):
    X = rows_for("minkowski", 12, columns)
    X[3] = X[1]
    found = both_ways(X, find_metric("minkowski", p), "cpu")
    np.testing.assert_allclose(found, distance.pdist(X, "minkowski", p=p or 2), rtol=1e-12)


@pytest.mark.parametrize("columns", [2, 20])
def test_a_great_power_does_not_overflow(columns):
    X = np.outer([0, 1e-100, 1e100], np.ones(columns))
    found = gpuhc.pdist(X, "minkowski", p=1000)
    np.testing.assert_allclose(found, np.array([1e-100, 1e100, 1e100]) * columns**0.001, 1e-12)


def test_the_logarithm_and_the_power():
    values = [5e-324, 1e-310, 1e270, *np.geomspace(1e-3, 2, 500), 1 - 1e-16, 1 + 1e-9]
    np.testing.assert_allclose([log2(value) for value in values], np.log2(values), rtol=1e-14)
    powers = [*np.linspace(-3, 3, 500), -1021.7, 1023.4]
    np.testing.assert_allclose([exp2(value) for value in powers], np.exp2(powers), rtol=1e-14)
    assert (log2(1.0), exp2(0.0), exp2(1e9)) == (0, 1, np.inf)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
@pytest.mark.parametrize(
    "name", [name for name in NAMES if name not in ("haversine", "km", "sqeuclidean")]
)
def test_huge_and_tiny_values(name, scale):
    X, p = rows_for(name, 9, 4), power(name)
    right = expected(X, name, p) * scale ** (METRICS[name].degree or 0)
    found = gpuhc.pdist(X * scale, name, p=p)
    np.testing.assert_allclose(found, right, rtol=1e-10, atol=ROUNDING * right.max())


@pytest.mark.parametrize(
    "name", ["euclidean", "seuclidean", "mahalanobis", "correlation", "gower", "minkowski"]
)
def test_an_offset_changes_nothing(name):
    X, p = (rows_for(name, 60, 45) * 1024).round(), power(name)
    np.testing.assert_allclose(gpuhc.pdist(X + 1e12, name, p=p), expected(X, name, p), rtol=1e-9)


def test_canberra_keeps_a_tiny_column_beside_a_huge_one():
    assert gpuhc.pdist([[1e300, 1e-300], [1e300, 3e-300]], "canberra") == pytest.approx([0.5])


@pytest.mark.parametrize("gap", [1e-7, 1e-3, 0.009, 0.011, 0.3])
def test_jensen_shannon_does_not_cancel(gap):
    """Against the series in exact fractions. SciPy's own is off by 1% at the smallest gap."""
    a, b = [0.5 + gap, 0.5 - gap], [0.5 - gap, 0.5 + gap]
    tilt = (Fraction(a[0]) - Fraction(b[0])) / (Fraction(a[0]) + Fraction(b[0]))
    divergence = sum(tilt ** (2 * k) / (2 * k * (2 * k - 1)) for k in range(1, 40))
    assert gpuhc.pdist([a, b], "jensenshannon") == pytest.approx(math.sqrt(divergence), rel=1e-9)


@pytest.mark.parametrize("name", ["cosine", "correlation"])
def test_parallel_rows_are_never_below_zero(name, backend):
    X = np.outer([1, 1, 3, 0.1, 7e5], [0.1, 0.7, 0.3, -0.9])
    heights = gpuhc.linkage(X, "average", name, backend=backend)[:, 2]
    assert heights[0] == 0
    assert 0 <= heights.min() <= heights.max() < 1e-30


@pytest.mark.parametrize("name", NAMES)
def test_types_and_layouts_give_the_result_of_float64(name):
    X = np.random.default_rng(0).integers(0, 200, (12, 4)) * (np.arange(48).reshape(12, 4) % 5 > 0)
    X = X[:, :2] % 2 if METRICS[name].on_globe else X
    right = gpuhc.pdist(X.astype(np.float64), name, p=power(name))
    for form in (X.astype(np.uint8), X.astype(np.float16), np.asfortranarray(X), X.astype(">f8")):
        form.flags.writeable = False
        np.testing.assert_allclose(gpuhc.pdist(form, name, p=power(name)), right, rtol=1e-12)


@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis"])
def test_weights_count_in_the_variances(name):
    X, weights = rows_for(name, 12, 3), np.arange(12) % 4 + 1
    repeated = gpuhc.linkage(X.repeat(weights, axis=0), "average", name)[-11:, 2]
    Z = gpuhc.linkage(X, "average", name, sample_weight=weights)
    np.testing.assert_allclose(Z[:, 2], repeated, rtol=1e-10)
    tree = gpuhc.cluster(X, "average", name, sample_weight=weights)
    np.testing.assert_array_equal(tree.linkage, Z)
    whole = gpuhc.cluster(X.repeat(weights, axis=0), "average", name)
    np.testing.assert_allclose(tree.silhouettes(3).repeat(weights), whole.silhouettes(3), 1e-9)


def test_hamming_on_flags_is_counted_on_bits(backend):
    X = rows_for("jaccard", 9, 5)
    found = both_ways(X, find_metric("matching"), backend)
    np.testing.assert_allclose(found, distance.pdist(X, "hamming"), rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "rows", "right"),
    [
        ("canberra", [[0, 1, -1], [0, 3, 1]], 1.5),  # R leaves 0 / 0 out and scales up: 2.25.
        ("jaccard", [[0, 2, 5], [0, 3, 0]], 0.5),  # All but 0 is present, as in R's "binary".
        ("dice", [[0, 2, 5], [0, 3, 0]], 1 / 3),
        *((name, [[0, 0], [0, 0]], 0) for name in ("jaccard", "dice", "sokalsneath", "yule")),
        ("braycurtis", [[0, 0], [0, 0]], 0),
        ("russellrao", [[1, 0], [1, 0]], 0.5),
        ("gower", [[5, 1, 0], [5, 9, 0]], 1 / 3),  # A constant column counts, as in daisy.
        ("haversine", [[0, -np.pi / 2], [0, np.pi / 2]], np.pi),
        ("haversine", [[0.5, -np.pi], [0.5, np.pi]], 0),
        ("jensenshannon", [[3, 0], [0, 5]], math.sqrt(math.log(2))),
    ],
)
def test_conventions(name, rows, right):
    assert gpuhc.pdist(rows, name) == pytest.approx([right], abs=1e-15)


def test_missing_values_give_the_distances_of_r():
    rows, right = [[0, 1], [NAN, 3], [4, 4]], [2.828427, 5, 1.414214]
    np.testing.assert_allclose(pairwise(rows, "euclidean"), right, atol=1e-6)
    np.testing.assert_allclose(gpuhc.pdist(rows, "nan_euclidean"), right, atol=1e-6)


@pytest.mark.parametrize("name", WITH_GAPS)
def test_each_pair_uses_the_columns_that_both_have(name, backend):
    X, p = rows_for(name, 9, 9).astype(float), power(name)
    X[np.arange(9), np.arange(9) % 4], X[1, 5:7] = NAN, NAN
    ranges = np.nanmax(X, axis=0) - np.nanmin(X, axis=0)
    # The root of the sum that R scales up to all columns.
    root = {"euclidean": 2, "sqeuclidean": 1, "cityblock": 1, "canberra": 1, "minkowski": p}

    def on_common(a, b):
        common = ~np.isnan(a - b)
        if name == "gower":
            return (abs(a - b) / ranges)[common].mean()
        plain = expected(np.array([a[common], b[common]]), name, p)[0]
        return plain / common.mean() ** (1 / root.get(name, np.inf))

    np.testing.assert_allclose(pairwise(X, name, backend, p), distance.pdist(X, on_common), 1e-10)


@pytest.mark.parametrize(("scale", "offset"), [(1e200, 0), (1e-200, 0), (1, 1e12)])
def test_pairwise_correlation_is_that_of_pandas_at_any_scale(scale, offset):
    X = (rows_for("correlation", 6, 21) * 100).round()
    X[np.arange(6), np.arange(6)] = NAN
    right = squareform(1 - pd.DataFrame(X.T).corr().to_numpy(), checks=False)
    np.testing.assert_allclose(pairwise(X * scale + offset, "correlation"), right, rtol=1e-10)


@pytest.mark.parametrize("name", WITH_GAPS)
def test_rows_with_nothing_in_common_are_named(name):
    X = [[NAN] * 4, [1, 2, 4, 3], [2, 1, 4, 5]]
    with pytest.raises(ValueError, match="Row 0 has no distance to row 1"):
        pairwise(X, name, p=power(name))


def test_gower_on_penguins_is_that_of_daisy(backend):
    right = json.loads((DATA / "expected.json").read_text())["penguins_gower"]["distances"]
    metric = find_metric("gower")
    encoded = encode_for_metric(pd.read_csv(DATA / "penguins.csv"), metric)
    found = both_ways(encoded[:8], metric, backend)
    np.testing.assert_allclose(squareform(found), right, rtol=1e-11)
    complete = [0, 1, 2, 4, 5]
    found = both_ways(encoded[complete], metric, backend)
    np.testing.assert_allclose(squareform(found), np.array(right)[complete][:, complete], 1e-11)


def test_gower_leaves_out_a_trait_that_both_lack(backend):
    metric = find_metric("gower")
    frame = pd.DataFrame({"size": [0, 1, 4, NAN], "wings": [False, False, True, False]})
    found = both_ways(encode_for_metric(frame, metric), metric, backend)
    np.testing.assert_allclose(found, [0.25, 1, 0, 0.875, 0, 1])


def test_gower_on_plain_numbers_has_no_traits():
    np.testing.assert_allclose(gpuhc.pdist([[-1, 0], [-1, 10], [1, 5]], "gower"), [0.5, 0.75, 0.75])


@pytest.mark.parametrize("name", sorted({*NAMES} - {"gower"}))
@pytest.mark.parametrize("value", [NAN, np.inf])
def test_a_value_that_is_not_finite_is_named(name, value):
    X = rows_for(name, 9, 3).astype(float)
    X[4, 1] = value
    with pytest.raises(ValueError, match=f"Row 4 has {value} in column 1"):
        gpuhc.linkage(X, "average", name)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("cosine", [[1, 2], [0, 0]], "Row 1 is all zeros"),
        ("correlation", [[1, 2, 4], [0.1, 0.1, 0.1]], "Row 1 is constant"),
        ("correlation", [[1, 2, 4], [0.3, 0.1 + 0.2, 0.3]], "Row 1 is constant"),
        ("spearman", [[7, 7, 7], [1, 2, 4]], "Row 0 is constant"),
        ("jensenshannon", [[1, 2], [3, -1]], "Row 1 is not a distribution"),
        ("jensenshannon", [[1, 2], [0, 0]], "Row 1 is not a distribution"),
        ("braycurtis", [[1, 2], [3, 4], [-3, -4]], "Row 1 has no distance to row 2"),
        ("haversine", [[0.9, 0.2], [48.9, 2.4]], "Row 1 .* in radians"),
        ("haversine", [[0, 0, 0], [1, 1, 1]], "two columns"),
        ("seuclidean", [[1, 5], [2, 5], [4, 5]], "Column 1 is constant"),
        ("mahalanobis", [[1, 2], [2, 4], [4, 8], [5, 10]], "combination of others"),
        ("mahalanobis", [[1, 2, 3], [2, 1, 5]], "more rows than columns"),
        ("gower", [[1, NAN], [NAN, 2], [3, 4]], "Row 0 has no distance to row 1"),
        ("gower", [[1, 0], [np.inf, 2]], "Row 1 has inf in column 0"),
        (
            "eucildean",
            [[1], [2]],
            "Unknown metric 'eucildean'. Choose from: abs_correlation, average, ",
        ),
    ],
)
def test_refusals(name, rows, message, backend):
    with pytest.raises(ValueError, match=message):
        gpuhc.linkage(rows, "average", name, backend=backend)


@pytest.mark.parametrize("method", ["ward", "ward.D", "centroid", "median"])
def test_methods_on_means_take_euclidean_only(method):
    X = rows_for("euclidean", 9, 3)
    for name in {*NAMES} - {"euclidean"}:
        with pytest.raises(ValueError, match=r'method="average".*unit length'):
            gpuhc.linkage(X, method, name, p=power(name))
    same = gpuhc.linkage(X, method, "minkowski", p=2)
    np.testing.assert_array_equal(same, gpuhc.linkage(X, method))


def test_a_metric_that_cannot_skip_missing_values_says_so():
    with pytest.raises(ValueError, match=r'spearman distance cannot skip.*missing="drop"'):
        pairwise([[1, 2, NAN], [3, 1, 2]], "spearman")


@pytest.mark.parametrize(
    ("name", "p", "error"),
    [
        ("cosine", 3, ValueError),
        *(("minkowski", p, ValueError) for p in (0, -1, NAN)),
        ("minkowski", "3", TypeError),
        ("minkowski", True, TypeError),
        (None, None, TypeError),
    ],
)
def test_bad_arguments(name, p, error):
    with pytest.raises(error, match=r"^(p|metric)[ =]"):
        gpuhc.pdist([[1, 2], [3, 1]], name, p=p)
