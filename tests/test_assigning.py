"""`predict` and the dynamic cut."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

import gpuhc
from gpuhc.tree.predict import narrowing
from tests.trees import DATA, blobs, by_first_appearance

RNG = np.random.default_rng(0)
POINTS, NEW = RNG.standard_t(4, size=(24, 3)), 1.5 * RNG.normal(size=(300, 3))


def lance_williams(method, a, b, between, size_a, size_b):
    """A new row's distance to a merged cluster, from those to its parts."""
    size = size_a + size_b
    ward = ((size_a + 1) * a + (size_b + 1) * b - between) / (size + 1)
    return {
        "single": np.minimum(a, b),
        "complete": np.maximum(a, b),
        "average": (size_a * a + size_b * b) / size,
        "weighted": (a + b) / 2,
        "centroid": (size_a * a + size_b * b) / size - size_a * size_b * between / size**2,
        "median": (a + b) / 2 - between / 4,
        "ward": ward,
        "ward.D": ward,
    }[method]


def expected_labels(tree, distances, k, weights=None):
    """Carry each new row's distances through the tree's own merges."""
    n, method = len(tree.names), tree.method.name
    power = 2 if method in ("ward", "centroid", "median") else 1
    sizes = np.ones(n) if weights is None else weights
    factors = 2 * sizes / (sizes + 1) if method.startswith("ward") else 1
    alive = dict(enumerate(zip((factors * distances**power).T, sizes, range(n), strict=True)))
    for node, (left, right, height, _) in enumerate(tree.linkage[: n - k], n):
        (a, size_a, leaf), (b, size_b, _) = alive.pop(left), alive.pop(right)
        merged = lance_williams(method, a, b, height**power, size_a, size_b)
        alive[node] = merged, size_a + size_b, leaf
    heights, _, leaves = zip(*alive.values(), strict=True)
    return tree.cut(k)[np.array(leaves)[np.argmin(heights, axis=0)]].tolist()


METHODS = ["single", "complete", "average", "weighted", "centroid", "median", "ward", "ward.D"]


@pytest.mark.parametrize("method", METHODS)
def test_predict_follows_the_linkage(method, backend):
    new = NEW if backend == "cpu" else NEW[:20]
    tree = gpuhc.cluster(POINTS, method, standardize=False, backend=backend)
    assert tree.predict(new, 5, by="linkage").tolist() == expected_labels(
        tree, cdist(new, POINTS), 5
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["dense", "sparse", "precomputed"])
def test_predict_with_weights(method, kind):
    weights, distances = 0.5 + np.arange(24) % 4, cdist(NEW, POINTS)
    data, new, metric = {
        "dense": (POINTS, NEW, "euclidean"),
        "sparse": (sparse.csr_array(POINTS), sparse.csr_array(NEW), "euclidean"),
        "precomputed": (pdist(POINTS), distances, "precomputed"),
    }[kind]
    tree = gpuhc.cluster(data, method, metric, standardize=False, sample_weight=weights)
    for k in (2, 6, 24):
        assert tree.predict(new, k, by="linkage").tolist() == expected_labels(
            tree, distances, k, weights
        )


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "mahalanobis"])
def test_predict_uses_the_stored_scaling(metric):
    points, new = POINTS * [1, 50, 3], NEW * [9, 50, 3]
    tree = gpuhc.cluster(pd.DataFrame(points, columns=list("abc")), "average", metric)
    scale = points.std(axis=0, ddof=1) if tree.info["standardized"] else 1
    options = {"VI": np.linalg.inv(np.cov(points.T))} if metric == "mahalanobis" else {}
    expected = expected_labels(tree, cdist(new / scale, points / scale, metric, **options), 4)
    assert (
        tree.predict(pd.DataFrame(new, columns=list("abc"))[list("cab")], 4, by="linkage").tolist()
        == expected
    )
    assert tree.predict(new[0], 4, by="linkage").tolist() == expected[:1]


def test_predict_on_a_divisive_tree_takes_the_mean_distance():
    tree = gpuhc.cluster(POINTS, "diana", standardize=False)
    means = pd.DataFrame(cdist(POINTS, NEW)).groupby(tree.cut(4)).mean()
    assert tree.predict(NEW, 4, by="linkage").tolist() == means.idxmin().tolist()


@pytest.mark.parametrize("method", METHODS)
def test_predict_on_a_tree_of_one_row(method):
    assert gpuhc.cluster(POINTS[:1], method).predict(NEW[:2], 1, by="linkage").tolist() == [1, 1]


@pytest.mark.parametrize(
    "metric", ["euclidean", "cityblock", "cosine", "correlation", "seuclidean", "chebyshev"]
)
@pytest.mark.parametrize("count", [1, 60])
def test_predict_takes_the_nearest_row(metric, count, backend):
    tree = gpuhc.cluster(POINTS, "complete", metric, standardize=False, backend=backend)
    options = {"V": POINTS.var(axis=0, ddof=1)} if metric == "seuclidean" else {}
    distances = cdist(NEW[:count], POINTS, metric, **options)
    expected, least = tree.cut([3, 9])[distances.argmin(axis=1)], distances.min(axis=1)
    labels, found = tree.predict(NEW[:count], [3, 9], return_distance=True)
    assert labels.tolist() == expected.tolist()
    np.testing.assert_allclose(found, least, rtol=1e-9, atol=1e-15)
    limit = np.sort(found)[count // 2]
    near = tree.predict(NEW[:count], 9, max_distance=limit)
    assert near.tolist() == np.where(found <= limit, expected[:, 1], 0).tolist()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize("offset", [3, 200])
def test_narrowing_never_loses_the_nearest_row(metric, dtype, offset, monkeypatch):
    """The rows differ by less than a product in float32 can tell."""
    monkeypatch.setattr(narrowing, "_LEAST_CELLS", 0)
    rng = np.random.default_rng(0)
    centers = offset + 40 * rng.random((5, 30))
    points = centers[np.arange(200) % 5] + rng.random((200, 30)) * (
        2 if dtype == np.uint8 else 1e-3
    )
    points, new = points.astype(dtype), centers + 1e-3 * rng.random((5, 30))
    tree = gpuhc.cluster(points, "single", metric, standardize=False)
    expected = cdist(new, points, metric).argmin(axis=1)
    assert (tree.predict(new, np.arange(1, 201)) - 1).tolist() == expected.tolist()


def test_a_trees_own_rows_keep_their_clusters():
    twins = np.vstack([POINTS, POINTS[:3]])
    gapped = np.vstack([POINTS, POINTS[:3] * [1, np.nan, 1]])
    for data, options in [
        (twins, {}),
        (sparse.csr_array(twins), {"metric": "cosine"}),
        (cdist(twins, twins), {"metric": "precomputed"}),
        (gapped, {"missing": "pairwise"}),
    ]:
        tree = gpuhc.cluster(data, **options)
        assert tree.predict(data, 27).tolist() == list(range(1, 28))
    assert tree.predict(gapped[::-1], 27).tolist() == list(range(27, 0, -1))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed"])
def test_the_linkages_rule_for_any_labels(metric):
    points, new = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (POINTS, NEW))
    data, asked = (pdist(points), cdist(new, points)) if metric == "precomputed" else (points, new)
    tree = gpuhc.cluster(data, "ward", metric)
    for labels in (np.arange(24) % 4, tree.cut(min_size=4)):
        clusters = [points[labels == label] for label in range(1, labels.max() + 1)]
        rises = [((new - c.mean(axis=0)) ** 2).sum(1) * len(c) / (len(c) + 1) for c in clusters]
        expected = np.argmin(rises, axis=0) + 1
        assert tree.predict(asked, labels, by="linkage").tolist() == expected.tolist()


def test_predict_from_similarities():
    given, new = 100 - 5 * cdist(POINTS, POINTS), 100 - 5 * cdist(NEW, POINTS)
    tree = gpuhc.cluster(given, metric="precomputed", similarity=100)
    labels, distances = tree.predict(new, 5, return_distance=True)
    assert labels.tolist() == tree.cut(5)[new.argmax(axis=1)].tolist()
    np.testing.assert_allclose(distances, 100 - new.max(axis=1))


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("options", [{}, {"metric": "euclidean", "log": True}])
def test_predict_places_new_variables(options):
    cars = pd.read_csv(DATA / "mtcars.csv")
    cars.loc[3, "hp"] = np.nan
    tree = gpuhc.cluster(cars, target="columns", **options)
    labels, distances = tree.predict(cars[["wt", "mpg"]], 4, return_distance=True)
    assert labels.tolist() == [tree.cut(4)[tree.names.index(name)] for name in ("wt", "mpg")]
    np.testing.assert_allclose(distances, 0, atol=1e-12)
    assert tree.predict(cars["wt"].to_numpy(), 4).tolist() == labels[:1].tolist()


def test_predict_on_a_mixed_table():
    penguins = pd.read_csv(DATA / "penguins.csv")
    tree = gpuhc.cluster(penguins, "single", "gower")
    assert tree.predict(penguins, 6).tolist() == tree.cut(6).tolist()
    assert 0 in tree.cut(6)
    new = penguins.iloc[[0, 200]].assign(island="Elsewhere")
    assert tree.predict(new, 6).tolist() == tree.cut(6)[[0, 200]].tolist()


def test_new_rows_follow_the_rule_for_missing_values():
    points, new = [[0, 0], [1, 0], [9, 9], [9, 8]], [[np.nan, 8], [0, 1], [np.nan, np.nan]]
    assert gpuhc.cluster(points).predict(new, 2).tolist() == [0, 1, 0]
    assert gpuhc.cluster(points, missing="pairwise").predict(new, 2).tolist() == [2, 1, 0]
    with pytest.raises(ValueError, match="New row 0 has a missing value"):
        gpuhc.cluster(points, missing="error").predict(new, 2)


@pytest.mark.parametrize(
    ("data", "options", "new", "message"),
    [
        (POINTS, {}, [[1, 2]], "built on 3 columns"),
        (POINTS, {}, [[1, 2, 3], [1, np.inf, 3]], "New row 1 has an infinite"),
        (POINTS, {"metric": "cosine"}, [[np.nan, 1, 1], [0, 0, 0]], "New row 1 is all zeros"),
        (POINTS, {"target": "columns"}, POINTS[:2], "the same 24 rows"),
        (pdist(POINTS), {"metric": "precomputed"}, NEW, "distance to all 24"),
        (pdist(POINTS), {"metric": "precomputed"}, -np.ones(24), "row 0, column 0 is -1"),
    ],
)
def test_bad_new_rows(data, options, new, message):
    with pytest.raises(ValueError, match=message):
        gpuhc.cluster(data, **options).predict(new, 2)


@pytest.mark.parametrize("method", ["average", "ward", "complete"])
def test_the_dynamic_cut_finds_blobs(method):
    points, owners = blobs(400)
    labels = gpuhc.cluster(points, method, standardize=False).dynamic_cut(deep_split=0)
    assert labels.tolist() == by_first_appearance(owners)


def test_the_dynamic_cut_hands_out_strays_and_leaves_outliers(backend):
    points = np.array([0, 1, 2, 3, 4, 30, 31, 32, 33, 34, -40, 130]) + np.arange(12) ** 2 / 1000
    tree = gpuhc.cluster(points[:, None], "average", standardize=False, backend=backend)
    assert tree.dynamic_cut(4, 3).tolist() == [1] * 5 + [2] * 5 + [1, 0]


def test_a_deeper_split_gives_more_clusters_of_at_least_min_size():
    tree = gpuhc.cluster(np.random.default_rng(0).random((500, 2)), "average")
    sizes = [np.bincount(tree.dynamic_cut(10, depth))[1:] for depth in range(5)]
    counts = [len(found) for found in sizes]
    assert counts == sorted(counts)
    assert counts[0] < counts[-1]
    assert min(found.min() for found in sizes) >= 10
    assert not tree.dynamic_cut(501).any()


def test_the_dynamic_cut_finds_as_many_clusters_as_r():
    """The counts are those of dynamicTreeCut's `cutreeDynamic`, run on the same trees."""
    points = np.random.default_rng(0).random((500, 2))
    for method, counts in [("average", [10, 14, 15, 15, 15]), ("ward", [7, 8, 12, 15, 15])]:
        tree = gpuhc.cluster(points, method, standardize=False)
        assert [tree.dynamic_cut(20, depth).max() for depth in range(5)] == counts
