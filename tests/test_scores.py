"""Every score against its definition on a full matrix of distances."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import silhouette_samples

import gpuhc
from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.distances.metrics import METRICS
from gpuhc.support.settings import Settings
from gpuhc.tree.scores import coordinates, pairs, scorer
from tests.trees import blobs

POINTS = np.random.default_rng(0).normal(size=(37, 4)) + 3 * (np.arange(37) % 3)[:, None]


def manhattan(a, b):
    return np.abs(a - b).sum()


def with_gaps():
    points = POINTS.copy()
    points[::5, 1] = np.nan
    gaps = np.abs(points[:, None] - points)
    return points, {"metric": "cityblock", "missing": "pairwise"}, np.nanmean(gaps, axis=2) * 4


def mixed():
    table = pd.DataFrame({"x": POINTS[:, 0], "kind": np.where(POINTS[:, 1] > 3, "a", "b")})
    numbers = np.abs(POINTS[:, :1] - POINTS[:, 0]) / np.ptp(POINTS[:, 0])
    kinds = table["kind"].to_numpy(str)
    return table, {"metric": "gower"}, (numbers + (kinds[:, None] != kinds)) / 2


def plain(metric, data=POINTS, **options):
    return data, {"metric": metric, **options}, squareform(pdist(POINTS, metric))


BITS = np.random.default_rng(1).random((37, 70)) < 0.4
INPUTS = {
    "ward": plain("euclidean"),
    "centroid": plain("euclidean", method="centroid"),
    "cosine": plain("cosine"),
    "precomputed": (pdist(POINTS), {"metric": "precomputed"}, squareform(pdist(POINTS))),
    "gower": mixed(),
    "sqeuclidean": plain("sqeuclidean", method="complete"),
    "seuclidean": plain("seuclidean", method="single"),
    "pairwise": with_gaps(),
    "sparse": plain("euclidean", sparse.csr_array(POINTS)),
    "sparse cosine": plain("cosine", sparse.csr_array(POINTS)),
    "function": (POINTS, {"metric": manhattan}, squareform(pdist(POINTS, "cityblock"))),
    "russellrao": (BITS, {"metric": "russellrao"}, squareform(pdist(BITS, "russellrao"))),
    "columns": (POINTS.T, {"target": "columns"}, squareform(pdist(POINTS, "correlation"))),
}
ON_EVERY_BACKEND = ["ward", "cosine", "precomputed", "gower", "russellrao"]


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(CpuDevice, "tuning", CpuDevice.tuning._replace(side=10))


def build(name, backend="cpu"):
    data, options, distances = INPUTS[name]
    return gpuhc.cluster(data, standardize=False, backend=backend, **options), distances


def within(squares, labels):
    inside = (labels == label for label in set(labels))
    return sum(squares[np.ix_(rows, rows)].sum() / (2 * rows.sum()) for rows in inside)


def cmdscale(distances):
    centering = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-0.5 * centering @ distances**2 @ centering)
    return (vectors * np.sqrt(values.clip(0)))[:, :-3:-1]


def assert_same_axes(found, expected, tolerance=1e-9):
    signs = np.sign((found * expected).sum(axis=0))
    np.testing.assert_allclose(found * signs, expected, atol=tolerance * np.abs(expected).max())


def check_scores(tree, distances):
    scores = tree.scores(8)
    squares = distances if tree.metric.squared_euclidean else distances**2
    assert scores.index.tolist() == list(range(2, 9))
    assert scores.attrs["sampled"] == 0
    for k in scores.index:
        labels = tree.cut(k)
        widths = silhouette_samples(distances, labels, metric="precomputed")
        np.testing.assert_allclose(tree.silhouettes(k), widths, atol=1e-10)
        assert scores.loc[k, "silhouette"] == pytest.approx(widths.mean(), rel=1e-10)
        assert scores.loc[k, "within_ss"] == pytest.approx(within(squares, labels), rel=1e-10)
        profile = tree.profile(k)
        np.testing.assert_allclose(
            profile.silhouettes, pd.Series(widths).groupby(labels).mean(), atol=1e-10
        )
        totals = pd.Series((distances * (labels[:, None] == labels)).sum(axis=1).round(9))
        assert profile.medoids.tolist() == [tree.names[i] for i in totals.groupby(labels).idxmin()]
    expected = hierarchy.cophenet(tree.linkage, squareform(distances, checks=False))[0]
    assert tree.cophenetic_correlation() == pytest.approx(expected, rel=1e-10)
    assert_same_axes(tree.coordinates(), cmdscale(distances))
    np.testing.assert_allclose(tree.scoring.distances(np.arange(len(distances))), distances)


@pytest.mark.parametrize("name", ON_EVERY_BACKEND)
@pytest.mark.usefixtures("small_tiles")
def test_scores(name, backend):
    check_scores(*build(name, backend))


@pytest.mark.parametrize("name", [name for name in INPUTS if name not in ON_EVERY_BACKEND])
@pytest.mark.usefixtures("small_tiles")
def test_scores_of_other_inputs(name):
    check_scores(*build(name))


@pytest.mark.parametrize("name", ["ward", "cosine", "gower"])
@pytest.mark.usefixtures("small_tiles")
def test_scores_with_little_room(name, backend, monkeypatch):
    """Rows go a few at a time, and the map's matrix is streamed."""
    tree, distances = build(name, backend)
    monkeypatch.setattr(pairs, "_MOST_CELLS", 120)
    monkeypatch.setattr(pairs.Pairs, "has_room", lambda *_: False)
    check_scores(tree, distances)


@pytest.mark.parametrize("name", ["ward", "cosine", "gower"])
def test_k_up_to_the_number_of_rows(name, monkeypatch):
    monkeypatch.setattr(scorer, "_TOPS", (4,))
    tree, distances = build(name)
    scores = tree.scores(1000)
    assert scores.index[-1] == 37
    assert scores.loc[37, ["silhouette", "within_ss"]].tolist() == [0, 0]
    for k in (5, 36):
        widths = silhouette_samples(distances, tree.cut(k), metric="precomputed")
        np.testing.assert_allclose(tree.silhouettes(k), widths, atol=1e-10)
        assert scores.loc[k, "silhouette"] == pytest.approx(widths.mean())
    assert tree.profile(37).medoids.tolist() == tree.names


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_a_weight_counts_as_copies(metric, backend):
    points, weights = POINTS[:14], 1 + np.arange(14) % 3
    weighted = gpuhc.cluster(points, metric=metric, sample_weight=weights, backend=backend)
    repeated = gpuhc.cluster(points.repeat(weights, axis=0), metric=metric)
    firsts = np.cumsum(weights) - weights
    np.testing.assert_allclose(weighted.scores(10), repeated.scores(10), atol=1e-12)
    np.testing.assert_allclose(weighted.silhouettes(9), repeated.silhouettes(9)[firsts])
    assert weighted.cophenetic_correlation() == pytest.approx(repeated.cophenetic_correlation())
    assert weighted.coefficient() == pytest.approx(repeated.coefficient())
    assert_same_axes(weighted.coordinates(), repeated.coordinates()[firsts])
    assert weighted.profile(3).sizes.tolist() == repeated.profile(3).sizes.tolist()
    assert firsts[weighted.profile(3).medoids.astype(int)].tolist() == [
        int(name) for name in repeated.profile(3).medoids
    ]


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "precomputed"])
@pytest.mark.parametrize(("factor", "offset"), [(1e200, 0), (1e-200, 0), (1, 1e9)])
def test_extreme_scales(metric, factor, offset):
    points = np.round(POINTS * 1024)
    if metric == "precomputed":
        points, offset = pdist(points), 0
    usual, extreme = (
        gpuhc.cluster(data, "average", metric, standardize=False)
        for data in (points, points * factor + offset)
    )
    np.testing.assert_allclose(extreme.silhouettes(4), usual.silhouettes(4))
    assert extreme.cophenetic_correlation() == pytest.approx(usual.cophenetic_correlation())
    assert extreme.suggest_k("elbow") == usual.suggest_k("elbow") == 3
    assert_same_axes(extreme.coordinates() / factor, usual.coordinates())
    assert extreme.dynamic_cut(5).tolist() == usual.dynamic_cut(5).tolist()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_threads_change_no_bit(metric, monkeypatch):
    monkeypatch.setattr(CpuDevice, "tuning", CpuDevice.tuning._replace(side=48))
    monkeypatch.setattr(coordinates, "_STORED", 0)
    points = blobs(600)[0]

    def results(threads):
        tree = gpuhc.cluster(points, metric=metric, threads=threads)
        found = tree.scores(), tree.silhouettes(60), tree.cophenetic_correlation()
        found += tree.coordinates(), tree.predict(points + 1, 9), tree.reorder().linkage
        return [np.asarray(result).tobytes() for result in found]

    assert results(1) == results(5)


@pytest.mark.parametrize("shape", [(600, 3), (30, 600), (2, 600)])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("limit", [None, "2MB"])
def test_the_iterative_solver(shape, metric, limit, monkeypatch):
    monkeypatch.setattr(coordinates, "_STORED", 20)
    points = np.random.default_rng(0).normal(size=shape)
    tree = gpuhc.cluster(points, metric=metric, standardize=False, memory_limit=limit)
    assert_same_axes(tree.coordinates(), cmdscale(squareform(pdist(points, metric))), 1e-6)


@pytest.fixture
def low_limits(monkeypatch):
    for name in ("SCORES", "WIDTHS", "MAP"):
        monkeypatch.setattr(scorer, name, (1000, 500))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.usefixtures("low_limits")
def test_a_sample_is_marked_and_close(weighted):
    points = np.vstack([blobs(2000)[0], np.full((2, 5), 60) + np.eye(2, 5)])
    weights = np.random.default_rng(0).pareto(2, len(points)) + 0.1 if weighted else None
    tree = gpuhc.cluster(points, metric="cityblock", sample_weight=weights)
    scores, exact = tree.scores(), tree.scores(exact=True)
    assert 400 < scores.attrs["sampled"] == tree.profile(5).sampled < 800
    assert exact.attrs["sampled"] == tree.profile(5, exact=True).sampled == 0
    assert all("sample of" in repr(shown) for shown in (scores, tree.profile(5)))
    np.testing.assert_allclose(scores["silhouette"], exact["silhouette"], atol=0.03)
    np.testing.assert_allclose(scores["within_ss"], exact["within_ss"], rtol=0.1)
    assert tree.suggest_k() == tree.suggest_k(exact=True)
    assert tree.profile(5).medoids.iloc[-1] in ("2000", "2001")

    fit = tree.cophenetic_correlation()
    assert f"sample of {fit.sampled}" in repr(fit)
    assert fit == pytest.approx(tree.cophenetic_correlation(exact=True), abs=0.02)
    with pytest.warns(UserWarning, match="sample of .* exact=True"):
        widths = tree.silhouettes(5)
    np.testing.assert_allclose(widths, tree.silhouettes(5, exact=True), atol=0.1)
    with pytest.warns(UserWarning, match="sample of .* exact=True"):
        points = tree.coordinates()
    agreement = np.corrcoef(points.T, tree.coordinates(exact=True).T).diagonal(2)
    assert np.abs(agreement).min() > 0.99


@pytest.mark.filterwarnings("error")
@pytest.mark.usefixtures("low_limits")
def test_closed_forms_are_never_sampled():
    points = blobs(1200)[0]
    by_angle, by_ward = gpuhc.cluster(points, metric="cosine"), gpuhc.cluster(points)
    assert by_angle.scores().attrs["sampled"] == 0
    assert by_angle.silhouettes(4).mean() == pytest.approx(by_angle.scores().loc[4, "silhouette"])
    assert np.array_equal(by_ward.coordinates(), by_ward.coordinates(exact=True))
    sampled, exact = (by_ward.scores(exact=exact)["within_ss"] for exact in (False, True))
    np.testing.assert_allclose(sampled, exact, rtol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
@pytest.mark.parametrize("n", [1, 2, 30])
@pytest.mark.filterwarnings("error")
def test_rows_that_are_all_alike(metric, n):
    tree = gpuhc.cluster(np.full((n, 3), 0.1), metric=metric)
    assert {tree.suggest_k(by) for by in ("silhouette", "gap", "elbow")} == {1}
    assert len(tree.scores()) == min(n, 20) - 1
    assert not tree.scores().drop(columns="calinski_harabasz").to_numpy().any()
    assert tree.scores()["calinski_harabasz"].isna().all()
    assert np.isnan([tree.cophenetic_correlation(), tree.coefficient()]).all()
    assert tree.coordinates().tolist() == [[0, 0]] * n
    assert tree.profile(1).medoids.tolist() == ["0"]
    assert tree.dynamic_cut(1).tolist() == tree.predict(np.ones((n, 3)), 1).tolist() == [1] * n
    assert tree.reorder().cut(1).tolist() == [1] * n


def test_two_rows():
    tree = gpuhc.cluster([[0, 0], [3, 4]], standardize=False)
    assert tree.scores().drop(columns="calinski_harabasz").to_dict("index") == {
        2: {"height": 5, "gap": 5, "silhouette": 0, "within_ss": 0}
    }
    assert np.isnan(tree.cophenetic_correlation())
    np.testing.assert_allclose(tree.coordinates(), [[2.5, 0], [-2.5, 0]])


def test_equal_distances_have_no_correlation():
    assert np.isnan(gpuhc.cluster(np.eye(9) * 0.3, "average").cophenetic_correlation())


def test_the_three_rules_find_clear_clusters():
    tree = gpuhc.cluster(np.eye(4).repeat(30, axis=0) * 20 + blobs(120)[0][:, :4] % 1)
    assert [tree.suggest_k(by) for by in ("silhouette", "gap", "elbow")] == [4, 4, 4]
    assert tree.suggest_k(k_max=3) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tree: tree.scores(1), "k_max must be at least 2"),
        (lambda tree: tree.scores(exact="yes"), "True, False or None"),
        (lambda tree: tree.suggest_k("knee"), "'gap', 'elbow'"),
        (lambda tree: tree.silhouettes(1), "at least 2"),
        (lambda tree: tree.profile(38), "from 1 to 37"),
        (lambda tree: tree.dynamic_cut(deep_split=5), "from 0 to 4"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(build("ward")[0])


@pytest.mark.parametrize("score", ["scores", "cophenetic_correlation", "coordinates"])
def test_progress_is_reported_and_can_stop_the_work(score):
    def report(fraction):
        fractions.append(fraction)
        if stopping:
            raise KeyboardInterrupt

    fractions, stopping = [], False
    tree = gpuhc.cluster(POINTS, metric="cityblock", progress=report)
    stopping = True
    with pytest.raises(KeyboardInterrupt):
        getattr(tree, score)()
    fractions, stopping = [], False
    getattr(tree, score)()
    assert fractions == sorted(fractions)
    assert fractions[0] < fractions[-1] == 1


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_no_score_holds_a_matrix(metric):
    """A condensed one would take 36 MB, and the sums from each row to 1,000 clusters 48 MB."""
    limit = 8_000_000
    for n in (60, 3000):  # The first round compiles.
        tree = gpuhc.cluster(blobs(n)[0], metric=metric, memory_limit=limit)
        tracemalloc.start()
        tree.scores(), tree.silhouettes(n // 3), tree.cophenetic_correlation(), tree.coordinates()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < limit + 1000 * n


def test_a_stored_matrix_is_summed_in_stripes(backend, monkeypatch):
    monkeypatch.setattr(CpuDevice, "tuning", CpuDevice.tuning._replace(side=16))
    rng, distances = np.random.default_rng(3), squareform(pdist(POINTS))
    # Some leaves are left out, and the first group is missing from most stripes.
    leaves, starts, shares = rng.permutation(37)[:35], np.array([0, 1, 20, 35]), rng.random(35)
    settings = Settings(backend, progress=False)
    with pairs.open_pairs(distances, METRICS["precomputed"], settings, None) as opened:
        sums = opened.sums_within(pairs.LeafGroups(leaves, starts, shares))[0] * opened.unit
    expected = np.add.reduceat(distances[np.ix_(leaves, leaves)] * shares[:, None], starts[:-1])
    np.testing.assert_allclose(sums, expected, rtol=1e-12)
