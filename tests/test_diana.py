import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import cophenet, fcluster
from scipy.spatial.distance import pdist, squareform

import gpuhc
from gpuhc.distances.source import Source
from gpuhc.engine.algorithms import diana
from tests.replay import check_format

DATA = Path(__file__).parent / "data"


def naive_diana(condensed):
    """The cophenetic distances, by the definition. Sums run in the order of the rows."""
    whole = squareform(condensed)
    cophenetic, waiting = np.zeros_like(whole), [np.arange(len(whole))]
    while waiting:
        members = waiting.pop()
        distances, group = whole[np.ix_(members, members)], np.zeros(len(members), bool)
        group[distances.cumsum(axis=0)[-1].argmax()] = True
        while (~group).sum() > 1:
            to_rest = distances[~group].cumsum(axis=0)[-1] / ((~group).sum() - 1)
            gains = np.where(group, -1, to_rest - distances[group].cumsum(axis=0)[-1] / group.sum())
            if gains.max() <= 0:
                break
            group[gains.argmax()] = True
        cophenetic[np.ix_(members[group], members[~group])] = distances.max()
        waiting += [part for part in (members[group], members[~group]) if len(part) > 1]
    return squareform(cophenetic + cophenetic.T)


def check(Z, condensed):
    check_format(Z, len(squareform(condensed)), "diana")
    np.testing.assert_allclose(cophenet(Z), naive_diana(condensed), rtol=1e-9)


def normal(count, columns=3, seed=0):
    return np.random.default_rng(seed).normal(size=(count, columns))


@pytest.fixture(params=[1, 7, None], ids=["one line", "seven lines", "ample"])
def small_cache(request, monkeypatch):
    if request.param:
        divide_all = diana.divide_all

        def with_little_memory(source, weights, memory):
            least = diana.bytes_to_divide(source.count)
            return divide_all(source, weights, least + 8 * source.count * (request.param - 1))

        monkeypatch.setattr("gpuhc.engine.build.divide_all", with_little_memory)
    monkeypatch.setattr(diana, "_SMALL_CLUSTER", 5)


def test_usarrests_has_the_tree_of_r(backend):
    expected = json.loads((DATA / "expected.json").read_text())["usarrests_diana"]
    X = np.genfromtxt(DATA / "usarrests.csv", delimiter=",", skip_header=1)[:, 1:]
    Z = gpuhc.linkage((X - X.mean(axis=0)) / X.std(axis=0, ddof=1), "diana", backend=backend)
    np.testing.assert_allclose(Z[:, 2], expected["heights"], rtol=1e-11)
    labels = fcluster(Z, expected["k"], "maxclust")
    assert len(set(zip(labels, expected["labels"], strict=True))) == expected["k"] == labels.max()


def test_the_tree_s_tools_give_the_figures_of_r():
    expected = json.loads((DATA / "expected.json").read_text())["usarrests_diana"]
    tree = gpuhc.cluster(DATA / "usarrests.csv", "diana")
    assert tree.cut(expected["k"]).tolist() == expected["labels"]
    assert tree.coefficient() == pytest.approx(expected["divisive_coefficient"], rel=1e-9)


def test_by_hand(backend):
    Z = gpuhc.linkage([[0], [2], [5], [11]], "diana", backend=backend)
    assert Z.tolist() == [[0, 1, 2, 2], [2, 4, 5, 3], [3, 5, 11, 4]]
    assert gpuhc.linkage([[0], [2]], "diana", backend=backend).tolist() == [[0, 1, 2, 2]]


@pytest.mark.usefixtures("small_cache")
@pytest.mark.parametrize("columns", [2, 45])
def test_any_cache_gives_the_definition(columns, backend):
    X = normal(70 if backend == "cpu" else 20, columns)
    check(gpuhc.linkage(X, "diana", backend=backend), pdist(X))


@pytest.mark.usefixtures("small_cache")
def test_every_kind_of_input(backend):
    X = normal(19, 6) * (normal(19, 6, 1) > -0.5)
    given = pdist(X, "cosine")
    for y, metric in ((given, "euclidean"), (squareform(given), "precomputed")):
        check(gpuhc.linkage(y, "diana", metric, backend=backend), given)
    check(gpuhc.linkage(sparse.csr_array(X), "diana", "cosine", backend=backend), given)


@pytest.mark.parametrize("limit", [None, "40kB"])
def test_a_function_is_called_once_a_pair_where_the_distances_fit(limit):
    X, calls = normal(80), []
    Z = gpuhc.linkage(
        X, "diana", lambda a, b: calls.append(1) or abs(a - b).sum(), memory_limit=limit
    )
    check(Z, pdist(X, "cityblock"))
    assert (len(calls) == 80 * 79 // 2) == (limit is None)


@pytest.mark.parametrize("metric", ["cityblock", "euclidean", "hamming", "jaccard"])
@pytest.mark.parametrize("seed", range(5))
def test_ties_fall_as_in_plain_sums(metric, seed):
    """As they do in R, also where only rounding parts two gains."""
    X = np.random.default_rng(seed).integers(0, 3, (50, 6))
    given = pdist(X > 0 if metric == "jaccard" else X, metric)
    check(gpuhc.linkage(given, "diana"), given)


@pytest.mark.usefixtures("small_cache")
@pytest.mark.parametrize("seed", range(6))
def test_weights_count_as_repeated_rows(seed):
    X, weights = normal(30, seed=seed), np.random.default_rng(seed).integers(1, 5, 30)
    firsts = weights.cumsum() - weights
    repeated = squareform(naive_diana(pdist(X.repeat(weights, axis=0))))
    Z = gpuhc.linkage(X, "diana", sample_weight=weights)
    np.testing.assert_allclose(squareform(cophenet(Z)), repeated[np.ix_(firsts, firsts)], 1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_any_weights_give_a_tree_of_diameters(seed):
    rng = np.random.default_rng(seed)
    X = normal(25, seed=seed).round(seed % 2)
    weights = 10 ** rng.uniform(*[(-12, 15), (-1, 1), (0, 2)][seed % 3], 25)
    Z = gpuhc.linkage(X, "diana", sample_weight=weights)
    check_format(Z, 25, "diana")
    members = [[row] for row in range(25)]
    for left, right, height, _ in Z:
        members.append(members[int(left)] + members[int(right)])
        assert height == pytest.approx(pdist(X[members[-1]]).max(), rel=1e-12)


def test_equal_weights_below_one_change_nothing():
    X = normal(40)
    check(gpuhc.linkage(X, "diana", sample_weight=np.full(40, 0.25)), pdist(X))


@pytest.mark.usefixtures("small_cache")
def test_far_outliers_leave_no_trace_in_the_sums():
    X = normal(40)
    X[:4] *= [[1e8], [1e17], [1e40], [1e100]]
    check(gpuhc.linkage(X, "diana"), pdist(X))


@pytest.mark.parametrize("scale", [2.0**660, 2.0**-660])
def test_huge_and_tiny_values(scale):
    X = normal(20)
    check(gpuhc.linkage(X * scale, "diana"), pdist(X) * scale)


AWKWARD = {
    "identical": np.ones((600, 2)),
    "five values": normal(5)[np.arange(600) % 5],
    "growing gaps": np.cumsum(1.001 ** np.arange(600))[:, None],
    "peeled one by one": np.diag(np.arange(1.0, 601)),
    "all equally far": np.eye(600),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_takes_few_distances(name, monkeypatch):
    computed, tile = [], Source.tile

    def counting(source, rows, columns):
        computed.append(len(rows.slots) * len(columns.slots))
        return tile(source, rows, columns)

    monkeypatch.setattr(Source, "tile", counting)
    for constant, value in {"_SMALL_CLUSTER": 20, "_BATCH": 16, "_AMPLE_CELLS": 0}.items():
        monkeypatch.setattr(diana, constant, value)
    Z = gpuhc.linkage(AWKWARD[name], "diana")
    check_format(Z, 600, "diana")
    assert Z[-1, 2] == pytest.approx(pdist(AWKWARD[name]).max())
    assert sum(computed) < 3 * 600**2


def test_ctrl_c_is_heard_in_mid_split(monkeypatch):
    def interrupt(fraction):
        if 0.3 < fraction < 0.9:
            raise KeyboardInterrupt

    monkeypatch.setattr("gpuhc.support.progress._REPORT_EVERY", 0)
    with pytest.raises(KeyboardInterrupt):
        gpuhc.linkage(normal(1500), "diana", progress=interrupt)


def test_memory_threads_and_progress():
    X, fractions = normal(1500), []
    expected = gpuhc.linkage(X, "diana", threads=1)
    tracemalloc.start()
    Z = gpuhc.linkage(X, "diana", threads=3, memory_limit="3MB", progress=fractions.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6
    np.testing.assert_array_equal(Z, expected)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    with pytest.raises(MemoryError, match="Diana on 1,500 rows needs"):
        gpuhc.linkage(X, "diana", memory_limit="100kB")
