"""Any cut can be described: by k, height or size, the dynamic one, or the user's own labels."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import calinski_harabasz_score, silhouette_samples

import gpuhc
from gpuhc.engine import loading
from gpuhc.tree.scores import medoids, scorer, widths
from tests.trees import DATA, blobs, medoid_rows

POINTS = blobs(150)[0]
RAW = {"standardize": False}
SCATTERED = np.random.default_rng(1).choice([0, 2, 3, 9], len(POINTS))
CUTS = {
    "by height": lambda tree: tree.cut(height=np.median(tree.linkage[:, 2])),
    "by size": lambda tree: tree.cut(min_size=8),
    "dynamic": lambda tree: tree.dynamic_cut(6, 4),
    "scattered": lambda tree: SCATTERED,
    "many scattered": lambda tree: np.arange(len(POINTS)) % 67,
}


@pytest.mark.parametrize("name", CUTS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_labels_are_described_as_their_definitions_say(name, metric, backend):
    tree = gpuhc.cluster(POINTS, "average", metric, backend=backend, **RAW)
    labels, distances = CUTS[name](tree), squareform(pdist(POINTS, metric))
    inside, profile = labels > 0, tree.profile(labels)
    grouped = pd.DataFrame(POINTS[inside]).groupby(labels[inside])
    assert profile.sizes.to_dict() == grouped.size().to_dict()
    assert profile.left_out == (labels == 0).sum()
    np.testing.assert_allclose(profile.means, grouped.mean())
    np.testing.assert_allclose(profile.quartiles, grouped.quantile([0, 0.25, 0.5, 0.75, 1]))
    explained = grouped.transform("mean").var(ddof=0) / POINTS[inside].var(axis=0)
    np.testing.assert_allclose(profile.eta_squared, explained)

    expected = silhouette_samples(
        distances[inside][:, inside], labels[inside], metric="precomputed"
    )
    found = tree.silhouettes(labels)
    np.testing.assert_allclose(found[inside], expected, atol=1e-10)
    assert np.isnan(found[~inside]).all()
    means = pd.Series(expected).groupby(labels[inside]).mean()
    np.testing.assert_allclose(profile.silhouettes, means, atol=1e-10)

    table, rows = tree.table(labels), medoid_rows(distances, labels)
    assert profile.medoids.tolist() == [str(row) for row in rows]
    assert np.flatnonzero(table["representative"]).tolist() == sorted(rows)
    assert table["cluster"].tolist() == labels.tolist() == tree.predict(POINTS, labels).tolist()
    assert table["title"].tolist() == [tree.titles(labels).get(label, "") for label in labels]


def test_cuts_that_share_a_pass_score_as_their_labels_do():
    weights = 1 + np.arange(len(POINTS)) % 3
    tree = gpuhc.cluster(POINTS, "average", sample_weight=weights)
    for k in range(2, 10):
        cut = tree.describe(k, min_size=12)
        expected = tree.profile(cut.labels).silhouettes
        np.testing.assert_allclose(cut.profile.silhouettes, expected, atol=1e-12)
    assert cut.left_out > 0


def test_a_weight_counts_as_so_many_rows_in_any_cut():
    weights = 1 + np.arange(len(POINTS)) % 3
    weighted = gpuhc.cluster(POINTS, sample_weight=weights)
    repeated = gpuhc.cluster(POINTS.repeat(weights, axis=0))
    for labels in (SCATTERED, np.arange(len(POINTS)) % 67):
        ours, theirs = weighted.profile(labels), repeated.profile(labels.repeat(weights))
        for part in ("sizes", "means", "quartiles", "eta_squared", "silhouettes"):
            np.testing.assert_allclose(getattr(ours, part), getattr(theirs, part), atol=1e-10)
        assert weighted.titles(labels) == repeated.titles(labels.repeat(weights))


def test_several_levels_at_once():
    tree = gpuhc.cluster(POINTS)
    assert tree.cut([2, 10]).T.tolist() == [tree.cut(2).tolist(), tree.cut(10).tolist()]
    assert tree.cut(range(1, 151)).max(axis=0).tolist() == list(range(1, 151))
    table = tree.table([2, 10])
    kinds = ("cluster", "title", "representative")
    assert list(table) == ["name", *(f"{kind}_{k}" for k in (2, 10) for kind in kinds)]
    assert table["title_10"].tolist() == tree.table(10)["title"].tolist()
    assert table.equals(tree.table(tree.cut([2, 10])))


def test_text_labels_become_titles():
    tree, labels = gpuhc.cluster([[0], [1], [5], [6], [9]]), ["low", "low", "high", "high", None]
    assert tree.titles(labels) == {1: "low", 2: "high"}
    assert tree.cut(pd.Series(labels)).tolist() == [1, 1, 2, 2, 0]


def test_the_remembered_cut_is_the_default():
    tree = gpuhc.cluster(POINTS)
    tree.remember(tree.describe(dynamic=True, min_size=6, deep_split=4), titles={2: "Families"})
    labels = tree.dynamic_cut(6, 4)
    for same in (tree, tree.reorder()):
        assert same.cut().tolist() == same.predict(POINTS).tolist() == labels.tolist()
        assert same.titles()[2] == same.titles(labels)[2] == "Families"
        assert "shape of the branches" in same.describe().how
    assert "Families" not in tree.titles(2).values()
    assert set(tree.table(titles={1: "Students"})["title"]) >= {"Students", "Families"}
    assert tree.titles()[1] != "Students"


def test_a_cut_with_no_cluster():
    tree = gpuhc.cluster(POINTS)
    labels = tree.dynamic_cut(151)
    assert tree.titles(labels) == {}
    assert "In no cluster: 150" in repr(tree.profile(labels))
    assert tree.profile(labels).quartiles.empty
    assert not tree.profile(labels).eta_squared.any()
    assert not tree.table(labels)["representative"].any()
    assert not tree.predict(POINTS[:2], labels, by="linkage").any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tree: tree.profile([1, 2, 1]), "each of the 150 input rows"),
        (lambda tree: tree.table(np.ones(149, int)), "each of the 150 input rows"),
        (lambda tree: tree.titles(SCATTERED - 1), "add 1 to its labels"),
        (lambda tree: tree.titles(SCATTERED / 2), "whole number"),
        (lambda tree: tree.titles(3, titles={4: "a"}), "names cluster 4"),
        (lambda tree: tree.table([2, 3], titles={1: "a"}), "one cut"),
        (lambda tree: tree.cut([]), "empty"),
        (lambda tree: tree.cut([2, 151]), "from 1 to 150"),
        (lambda tree: tree.cut(SCATTERED, height=1), "Leave out height="),
        (lambda tree: tree.describe(3, dynamic=True), "Leave out k="),
    ],
)
def test_bad_cuts(call, message):
    with pytest.raises(ValueError, match=message):
        call(gpuhc.cluster(POINTS))


def test_the_variance_ratio():
    tree = gpuhc.cluster(POINTS, **RAW)
    expected = [calinski_harabasz_score(POINTS, tree.cut(k)) for k in range(2, 21)]
    np.testing.assert_allclose(tree.scores()["calinski_harabasz"], expected)
    assert tree.suggest_k("calinski_harabasz") == np.argmax(expected) + 2 == 4


def test_an_inversion_is_not_called_a_tie():
    inverted = gpuhc.cluster(DATA / "usarrests.csv", "centroid").describe(12)
    tied = gpuhc.cluster([[0], [1], [2], [3]], "single").describe(2)
    assert [("inversion" in text, "tie" in text) for text in inverted.cautions] == [(True, False)]
    assert [("inversion" in text, "tie" in text) for text in tied.cautions] == [(False, True)]


def with_outliers(n):
    points, owners = blobs(n)
    far = 60 * np.random.default_rng(2).normal(size=(30, 5))
    return np.vstack([points, far]), np.append(owners, [-1] * len(far))


@pytest.mark.parametrize(
    ("method", "metric"), [("single", "euclidean"), ("average", "euclidean"), ("average", "gower")]
)
def test_the_default_cut_sets_outliers_aside(method, metric):
    points, owners = with_outliers(1000)
    tree = gpuhc.cluster(points, method, metric, **RAW)
    cut = tree.describe()
    assert cut.k == len(set(zip(cut.labels[:1000], owners, strict=False))) == 4
    assert cut.left_out >= 28
    assert f"{cut.left_out} rows are set aside" in cut.cautions[0]
    assert tree.cut(**cut.rule).tolist() == tree.cut().tolist()
    assert "min_size=10" in tree.describe(4).cautions[-1]
    judged = gpuhc.compare(points, method, metric, **RAW).iloc[0]
    assert (judged["k"], judged["set_aside"]) == (4, cut.left_out)


def test_the_suggested_k_passes_over_a_cut_that_only_peels():
    tree = gpuhc.cluster(np.vstack([POINTS, np.full(5, 500)]), "average", **RAW)
    assert tree.scores()["silhouette"].idxmax() == 2
    assert tree.suggest_k() == 5
    assert np.bincount(tree.cut()).tolist()[0] == 1


def test_a_small_distinct_group_is_not_taken_for_outliers():
    points = np.random.default_rng(0).normal(size=(600, 6))
    points[:24] += 15
    assert np.bincount(gpuhc.cluster(points, "average", **RAW).cut()).tolist() == [0, 24, 576]


def test_a_tree_that_only_peels_has_one_cluster_and_ranks_last():
    points = 1.02 ** np.arange(300)[:, None]
    cut = gpuhc.cluster(points, "single").describe()
    assert cut.k == 1
    assert "only peels off outliers" in cut.how
    assert gpuhc.compare(points, ["single", "ward"])["method"].tolist() == ["ward", "single"]


@pytest.mark.parametrize(
    ("longitudes", "expected"),
    [([179.98, -179.98], 180), ([179.5, -178.5], -179.5), ([359, 3], 1), ([-10, 30], 10)],
)
@pytest.mark.parametrize(("metric", "unit"), [("km", 1), ("haversine", np.pi / 180)])
def test_longitudes_come_round(longitudes, expected, metric, unit):
    places = np.array([[1, longitudes[0]], [1, longitudes[1]], [70, 90]]) * unit
    profile = gpuhc.cluster(places, metric=metric).profile([1, 1, 2])
    assert profile.means.iloc[0, 1] == pytest.approx(expected * unit)
    assert profile.quartiles.loc[1, 0.5].iloc[1] == pytest.approx(expected * unit)
    assert profile.eta_squared.iloc[1] > 0.8


def test_a_height_in_kilometres_is_refused_for_radians():
    tree = gpuhc.cluster([[0.1, 0.2], [0.3, 0.2], [0.2, 1]], metric="haversine")
    with pytest.raises(ValueError, match=r"radians.*km"):
        tree.cut(height=25)


def test_the_maps_shares_are_of_the_positive_eigenvalues():
    tree = gpuhc.cluster(DATA / "mtcars.csv", target="columns")
    assert tree.scoring.map().explained.round(2).tolist() == [0.73, 0.23]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("height", "many"), [(6.0, False), (1.6, True), (0.0, True)])
def test_a_tree_that_stops_at_a_height(height, many):
    whole = gpuhc.cluster(POINTS, "average", **RAW)
    tree = gpuhc.cluster(POINTS, "average", max_height=height, **RAW)
    labels = whole.cut(height=height)
    k = labels.max()
    assert (k > 50) == many
    assert tree.cut().tolist() == tree.cut(k).tolist() == labels.tolist()
    assert tree.table().equals(whole.table(labels))
    assert tree.predict(POINTS + 1, by="linkage").tolist() == (
        whole.predict(POINTS + 1, k, by="linkage").tolist()
    )
    ours, theirs = tree.scores(), whole.scores(max(k, 20)).loc[k:]
    np.testing.assert_allclose(ours.iloc[:, 2:], theirs.iloc[:, 2:], atol=1e-12)
    rules = ("silhouette", "gap", "elbow", "calinski_harabasz")
    assert min(tree.suggest_k(by) for by in rules) == k
    for labels_by_size in (tree.cut(min_size=3), tree.cut(max_size=90), tree.dynamic_cut(5)):
        crossed = pd.crosstab(labels_by_size, labels).drop(0, errors="ignore")
        assert ((crossed > 0).sum(axis=1) == 1).all()
    assert np.isnan([tree.coefficient(), tree.cophenetic_correlation()]).all()
    assert tree.reorder().cut().tolist() == labels.tolist()
    assert json.loads(tree.to_json())["heights"].count(None) == k - 1
    assert not {"inf", "nan"} & {tree.to_newick()[at:][:3] for at in range(3000)}
    with pytest.raises(ValueError, match=f"{k} clusters are left"):
        tree.profile(k - 1)
    with pytest.raises(ValueError, match="max_height"):
        tree.cut(height=height + 0.1)


def cloud(kind, columns):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(900, columns))
    return {
        "normal": points,
        "skewed and far away": np.exp(points) + 1e7,
        "half copies": np.where(rng.random((900, 1)) < 0.5, 0, points),
        "an outlier": points * np.append(1e9, np.ones(899))[:, None],
        "a lattice": points.round(),
        "a sphere": points / np.linalg.norm(points, axis=1, keepdims=True),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["normal", "skewed and far away", "half copies", "an outlier", "a lattice", "a sphere"]
)
@pytest.mark.parametrize(
    ("metric", "columns"),
    [("euclidean", 3), ("euclidean", 40), ("cityblock", 5), ("sqeuclidean", 5)],
)
def test_medoids_are_exact_without_all_pairs(kind, metric, columns, monkeypatch):
    points = cloud(kind, columns)
    weights = np.random.default_rng(1).pareto(3, 900) + 0.1
    labels = np.repeat([1, 2, 3, 4, 5], [720, 100, 50, 28, 2])
    monkeypatch.setattr(medoids, "MOST_PAIRS", (720**2 - 1, 0))
    profile = gpuhc.cluster(points, "single", metric, sample_weight=weights, **RAW).profile(labels)
    expected = medoid_rows(squareform(pdist(points, metric)) * weights, labels)
    assert profile.medoids.astype(int).tolist() == expected
    assert profile.exact_medoids


def test_gower_medoids_in_closed_form(monkeypatch):
    penguins = pd.read_csv(DATA / "penguins.csv").dropna()
    tree, labels = gpuhc.cluster(penguins, metric="gower"), 1 + np.arange(len(penguins)) % 3
    monkeypatch.setattr(medoids, "MOST_PAIRS", (0, 0))
    monkeypatch.setattr(medoids, "BOUNDED", (10, 10))
    expected = medoid_rows(tree.scoring.distances(np.arange(len(penguins))), labels)
    assert tree.describe(labels).medoids.tolist() == expected
    assert tree.profile(labels).exact_medoids


def test_a_shortlisted_medoid_is_marked(monkeypatch):
    points, labels = cloud("normal", 4), np.ones(900, int)
    monkeypatch.setattr(medoids, "MOST_PAIRS", (1000, 0))
    tree = gpuhc.cluster(points, "single", "chebyshev", **RAW)
    assert tree.describe(1).medoids == medoid_rows(squareform(pdist(points, "chebyshev")), labels)
    assert not tree.profile(1).exact_medoids
    assert tree.profile(1, exact=True).exact_medoids


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
@pytest.mark.parametrize("k", [60, 290, 900])
def test_many_clusters_are_scored_on_a_sample_that_does_not_grow(metric, k, monkeypatch):
    monkeypatch.setattr(scorer, "SCORES", (1000, 500))
    monkeypatch.setattr(widths, "_SCORED_LEAVES", (250, 250))
    tree = gpuhc.cluster(blobs(1200)[0], "complete", metric)
    cut, exact = tree.describe(k), tree.silhouettes(k, exact=True)
    assert 0 < cut.widths.sampled <= 500
    assert cut.widths.weights.sum() == pytest.approx(1200)
    np.testing.assert_allclose(cut.widths.widths, exact[cut.widths.leaves], atol=0.02)
    assert cut.silhouette == pytest.approx(exact.mean(), abs=0.03)
    assert cut.profile.of(cut.largest(10)).silhouettes.notna().all()


@pytest.mark.filterwarnings("error")
def test_separate_parts_of_a_graph():
    points = np.append(np.r_[0:5, 20:25, 40:45, 43.5], [90, 99])[:, None]
    edges = np.array([(a, a + 1) for a in range(15) if a != 9]).T
    graph = sparse.coo_array((np.ones(edges.shape[1]), edges), (18, 18))
    tree = gpuhc.cluster(points, "average", connectivity=graph, **RAW)
    assert tree.scores().index[0] == tree.suggest_k("gap") == 4
    assert tree.cut(min_size=6).tolist() == [1] * 10 + [2] * 6 + [0, 0]
    assert tree.cut(3, min_size=2).tolist() == [1] * 5 + [2] * 5 + [3] * 6 + [0, 0]
    assert tree.cut().tolist() == [1] * 5 + [2] * 5 + [3] * 6 + [4, 5]
    assert "4 separate parts" in tree.describe(2).cautions[0]
    assert np.isfinite([tree.describe(2).height, tree.describe(2).silhouette]).all()
    assert tree.predict(points, 2, by="linkage").max() == 2


def test_listed_pairs_score_as_their_full_matrix():
    full = np.minimum(squareform(pdist(POINTS)), 3.5)
    listed = sparse.csr_array(np.where(full < 3.5, full, 0))
    tree = gpuhc.cluster(listed, metric="precomputed", unlisted=3.5)
    whole, labels = gpuhc.cluster(full, metric="precomputed"), tree.cut(height=3)
    assert tree.table(labels).equals(whole.table(labels))
    np.testing.assert_allclose(tree.silhouettes(labels), whole.silhouettes(labels), atol=1e-12)
    new = sparse.csr_array(([0.0, 2.0, 1.0], ([0, 2, 2], [7, 8, 9])), (3, len(POINTS)))
    found, distances = tree.predict(new, labels, return_distance=True)
    assert (found.tolist(), distances.tolist()) == ([labels[7], 0, labels[9]], [0, 3.5, 1])


def test_listed_pairs_suggest_the_groups_that_they_link():
    pairs = sparse.coo_array((np.linspace(0, 0.2, 40), np.arange(80).reshape(40, 2).T), (80, 80))
    tree = gpuhc.cluster(pairs, metric="precomputed", unlisted=1)
    assert tree.cut().tolist() == np.repeat(np.arange(1, 41), 2).tolist()


def test_listed_pairs_are_described_in_linear_memory(monkeypatch):
    for name in ("SCORES", "MAP"):
        monkeypatch.setattr(scorer, name, (1000, 500))
    n = 30_000
    steps = np.random.default_rng(0).random(n - 1)
    tree = gpuhc.cluster(sparse.diags_array(steps, offsets=1), metric="precomputed", unlisted=1)
    tracemalloc.start()
    cut = tree.describe(height=0.9)
    assert tree.table(cut)["representative"].sum() == cut.k > 5000
    assert cut.silhouette > 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n / 4


def test_scores_load_the_data_once(monkeypatch):
    tree, loads = gpuhc.cluster(POINTS, metric="spearman"), []
    load = loading.load_points
    monkeypatch.setattr(loading, "load_points", lambda *given: loads.append(1) or load(*given))
    tree.scores(), tree.cophenetic_correlation(), tree.table(SCATTERED), tree.coordinates()
    assert len(loads) == 1
