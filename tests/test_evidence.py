import json
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics

import gpuhc
from gpuhc.kernels.tree.branches import count_shared
from gpuhc.tree.evidence import gap, reweighting, stability
from gpuhc.tree.evidence.agreement import Agreement
from gpuhc.tree.topology import Topology
from gpuhc.views.evidence_words import known_groups, stability_note, stability_word

DATA = Path(__file__).parent / "data"
R = json.loads((DATA / "evidence.json").read_text())

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def noise(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def planted(rows, columns, strength=6.0):
    """Row i is in group i % 3."""
    return noise(rows, columns) + strength * noise(3, columns, 1)[np.arange(rows) % 3]


def branches(linkage):
    members = [frozenset([leaf]) for leaf in range(len(linkage) + 1)]
    for left, right in linkage[:, :2].astype(int):
        members.append(members[left] | members[right])
    return members[len(linkage) + 1 :]


@pytest.fixture(scope="module")
def states():
    return gpuhc.cluster(DATA / "usarrests.csv")


def test_agreement_matches_scikit_learn():
    random = np.random.default_rng(0)
    for clusters, groups in ((1, 1), (1, 4), (5, 3), (200, 200)):
        labels, known = random.integers(1, clusters + 1, 300), random.integers(groups, size=300)
        known[:150] = labels[:150] % groups
        found = Agreement(labels, known)
        assert found.adjusted_rand == pytest.approx(metrics.adjusted_rand_score(known, labels))
        expected = metrics.normalized_mutual_info_score(known, labels)
        assert found.mutual_information == pytest.approx(expected)
        np.testing.assert_array_equal(found.table, pd.crosstab(labels, known))


def test_agreement_counts_what_it_leaves_out():
    found = Agreement(np.array([1, 1, 0, 7, 7, 7]), ["b", "b", "b", None, "a", "a"])
    assert (found.left_out, found.adjusted_rand) == (2, 1)
    assert found.table.to_dict() == {"a": {1: 0, 7: 2}, "b": {1: 2, 7: 0}}
    with pytest.raises(ValueError, match="each of the 2 rows"):
        Agreement(np.array([1, 2]), ["a"])


def test_agreement_separates_planted_groups_from_noise():
    known = np.arange(300) % 3
    assert gpuhc.cluster(planted(300, 6)).agreement(known, 3).adjusted_rand > 0.95
    assert abs(gpuhc.cluster(noise(300, 6)).agreement(known, 3).adjusted_rand) < 0.03


def test_known_groups_are_neither_names_nor_measurements():
    frame = pd.DataFrame(
        {"kind": [*"aab"] * 10, "code": [1.0, 2, np.nan] * 10, "flag": [True, False] * 15}
        | {"name": list(map(str, range(30))), "size": [0.5, 1.5] * 15, "age": np.arange(30) // 2}
    )
    assert known_groups(frame) == ["kind", "code", "flag"]


def test_stability_matches_fpc(states):
    np.testing.assert_array_equal(states.cut(4), R["stability"]["labels"])
    # A draw's Jaccard index has a deviation of up to 0.17, so this is 3.5 standard errors.
    np.testing.assert_allclose(states.stability(4, 1000), R["stability"]["jaccard"], atol=0.023)


@pytest.mark.parametrize(("method", "metric"), [("ward", "euclidean"), ("average", "cosine")])
def test_stability_separates_planted_groups_from_noise(method, metric):
    real = gpuhc.cluster(planted(300, 6), method, metric).stability(3, 30)
    chance = gpuhc.cluster(noise(300, 6), method, metric).stability(3, 30)
    assert list(real.index) == [1, 2, 3]
    assert real.min() > 0.95 > 0.6 > chance.max()
    assert stability_word(real.min()) == "highly stable"


def test_outliers_that_a_cut_sets_aside_do_not_unsettle_it():
    points = np.vstack([planted(300, 6), 40 * noise(12, 6, 2)])
    tree = gpuhc.cluster(points, "average", standardize=False)
    assert tree.stability(tree.cut(3, min_size=20), 30).min() > 0.95


def test_clusters_from_different_levels_are_matched_with_branches():
    # The two tight groups join long before the wide one is whole.
    points = noise(300, 2) * np.repeat([0.01, 0.01, 5], 100)[:, None]
    points[:, 0] += np.repeat([0, 1, 100], 100)
    tree = gpuhc.cluster(points, standardize=False)
    found = tree.stability(np.repeat([2, 5, 9], 100), 20)
    assert found.to_dict() == {2: 1, 5: 1, 9: 1}
    assert tree.stability(np.arange(300) % 2 + 1, 20).max() < 0.6


def test_a_large_tree_is_tested_on_subsamples_and_says_so(monkeypatch):
    monkeypatch.setattr(stability, "MOST_ROWS", 100)
    found = gpuhc.cluster(planted(600, 6)).stability(3, 10)
    assert found.min() > 0.95
    assert "10 subsamples of 100 rows" in stability_note(found)


def test_stability_is_the_same_from_any_form_of_the_input():
    points = noise(40, 5)
    expected = gpuhc.cluster(points, "average", standardize=False).stability(4, 10)
    for data, metric in (
        (pdist(points), "precomputed"),
        (squareform(pdist(points)), "precomputed"),
        (sparse.csr_array(points), "euclidean"),
        (points, lambda a, b: np.linalg.norm(a - b)),
    ):
        tree = gpuhc.cluster(data, "average", metric, standardize=False)
        pd.testing.assert_series_equal(tree.stability(4, 10), expected)


def test_shared_branches_are_those_with_the_same_leaves():
    for seed in range(30):
        points = noise(25, 2, seed)
        first, second = (hierarchy.linkage(points, method) for method in ("average", "centroid"))
        shape, counts = Topology(first), np.zeros(24, np.int64)
        count_shared(second, shape.children, shape.starts, shape.sizes, counts)
        assert counts.tolist() == [branch in branches(second) for branch in branches(first)]


@pytest.mark.parametrize(
    ("name", "file", "options"),
    [("wine variables", "wine.csv", {"target": "columns"}), ("cars", "mtcars.csv", {})],
)
def test_support_matches_pvclust(name, file, options):
    tree, expected = gpuhc.cluster(DATA / file, **options), pd.DataFrame(R[name])
    np.testing.assert_allclose(tree.linkage[:, 2], expected["height"], rtol=1e-6)
    found = tree.support(2000)
    # Both sides have Monte Carlo error. That of bp is at most 0.004 each.
    np.testing.assert_allclose(found["bp"], expected["bp"], atol=0.02)
    assert (abs(found["au"] - expected["au"]) <= 0.003 + 4 * 2**0.5 * expected["au_error"]).all()


def test_support_separates_planted_groups_from_noise():
    tree = gpuhc.cluster(planted(24, 200, 1), "average", "correlation")
    found = tree.support(100)
    merges = [branches(tree.linkage).index(frozenset(range(group, 24, 3))) for group in range(3)]
    assert (found.loc[merges] > 0.99).all(axis=None)
    chance = gpuhc.cluster(noise(24, 200), "average", "correlation")
    is_large = chance.linkage[:-1, 3] >= 6
    assert (chance.support(100)["bp"][:-1][is_large] < 0.1).all()


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        *(("average", name) for name in ("euclidean", "sqeuclidean", "cosine", "correlation")),
        *(("ward", name) for name in ("euclidean", "cosine")),
        ("complete", "abs_correlation"),
    ],
)
def test_one_product_gives_the_trees_of_resampled_copies(method, metric, monkeypatch):
    weights = np.arange(1, 13) if metric == "euclidean" else None
    tree = gpuhc.cluster(planted(12, 30, 0.4) + 5, method, metric, sample_weight=weights)
    monkeypatch.setattr(reweighting, "_TERM_CELLS", 1)
    quick = tree.support(8)
    monkeypatch.setattr(reweighting, "_MOST_ROWS", 0)
    pd.testing.assert_frame_equal(tree.support(8), quick)
    assert quick["bp"].between(0.05, 0.95).any()


@pytest.mark.parametrize("metric", ["correlation", "spearman"])
def test_draws_in_which_a_row_is_constant_are_passed_over(metric):
    points = noise(8, 8)
    points[0, 2:] = 0
    found = gpuhc.cluster(points, "average", metric).support(20)
    assert ((found >= 0) & (found <= 1)).all(axis=None)
    assert found["bp"].iloc[-1] == 1


def test_gap_statistic_matches_clusgap(states):
    found = states.gap_statistic(6, 300)
    # R sums over half of the pairs.
    np.testing.assert_allclose(found["log_within"] - np.log(2), R["gap"]["log_within"], rtol=1e-6)
    np.testing.assert_allclose(found["gap"], R["gap"]["gap"], atol=0.02)
    np.testing.assert_allclose(found["error"], R["gap"]["error"], rtol=0.2)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "correlation"])
def test_gap_statistic_separates_planted_groups_from_noise(metric):
    for points, k in ((planted(150, 8), 3), (noise(150, 8), 1)):
        gaps = gpuhc.cluster(points, metric=metric).gap_statistic(6, 20)
        assert gap.first_sufficient_k(gaps) == k


@pytest.mark.parametrize(
    ("method", "metric"),
    [("ward", "euclidean"), ("average", "euclidean"), ("ward", "cosine"), ("single", "cityblock")],
)
def test_gap_statistic_starts_from_the_trees_own_sums_of_squares(method, metric):
    tree = gpuhc.cluster(noise(40, 4), method, metric, sample_weight=np.arange(40) % 3 + 1)
    found = np.exp(tree.gap_statistic(5, 2)["log_within"][1:])
    np.testing.assert_allclose(found, tree.scores(5)["within_ss"])


def test_gap_statistic_of_a_large_tree_is_from_a_sample(monkeypatch):
    monkeypatch.setattr(gap, "MOST_ROWS", 90)
    tree = gpuhc.cluster(planted(300, 6))
    gaps = tree.gap_statistic(5, 10)
    assert (gaps.attrs["sampled"], gap.first_sufficient_k(gaps)) == (90, 3)
    assert tree.gap_statistic(5, 2, exact=True).attrs["sampled"] == 0


def test_what_cannot_be_resampled_is_refused():
    given = gpuhc.cluster(pdist(noise(9, 3)), "average", "precomputed")
    with pytest.raises(ValueError, match="stability"):
        given.support()
    with pytest.raises(ValueError, match="silhouette"):
        given.gap_statistic()
    with pytest.raises(ValueError, match="at least three"):
        gpuhc.cluster(noise(9, 2)).support()
    with pytest.raises(ValueError, match="draws"):
        given.stability(2, 0)


def test_threads_share_a_memory_limit_that_one_tree_fits():
    points = noise(500, 4)
    free, tight = (
        gpuhc.cluster(points, "weighted", threads=8, memory_limit=limit) for limit in (None, "8MB")
    )
    assert tight.stability(3, 8).equals(free.stability(3, 8))


JOBS = {
    "stability": lambda tree, seed: tree.stability(3, 12, seed),
    "support": lambda tree, seed: tree.support(12, seed),
    "gap": lambda tree, seed: tree.gap_statistic(4, 12, seed),
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_seed_gives_one_result_at_any_thread_count(job):
    one, three = (gpuhc.cluster(noise(40, 25), threads=threads) for threads in (1, 3))
    assert job(one, 5).equals(job(three, 5))
    assert not job(one, 5).equals(job(one, 6))


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_progress_is_reported_and_an_interrupt_leaves_no_thread(job):
    seen, stop = [], threading.Event()

    def watch(fraction):
        seen.append(fraction)
        if stop.is_set() and fraction > 0:
            raise KeyboardInterrupt

    tree = gpuhc.cluster(noise(40, 25), threads=3, progress=watch)
    job(tree, 0)
    assert seen[-1] == 1
    stop.set()
    with pytest.raises(KeyboardInterrupt):
        job(tree, 0)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gpuhc")]


def test_agreement_with_an_annotation():
    tree = gpuhc.cluster(DATA / "wine.csv", annotate="cultivar")
    found = tree.agreement("cultivar", 3)
    assert found.table.to_numpy().tolist() == [[59, 5, 0], [0, 58, 0], [0, 8, 48]]
    known = pd.read_csv(DATA / "wine.csv")["cultivar"]
    assert found.adjusted_rand == pytest.approx(metrics.adjusted_rand_score(known, tree.cut(3)))
    with pytest.raises(ValueError, match="it has 'cultivar'"):
        tree.agreement("region", 3)


def test_agreement_counts_a_weighted_row_as_its_copies():
    weights, known = np.arange(30) % 4 + 1, np.arange(30) % 2
    tree = gpuhc.cluster(noise(30, 2), sample_weight=weights)
    expected = metrics.adjusted_rand_score(known.repeat(weights), tree.cut(3).repeat(weights))
    assert tree.agreement(known, 3).adjusted_rand == pytest.approx(expected)


def test_the_indicators_of_a_category_are_drawn_together():
    # Two categories are √2 apart, as are two values of the number that stands in for them.
    frame, kinds = pd.DataFrame(noise(12, 4)).add_prefix("x"), np.arange(12) % 2
    as_category = gpuhc.cluster(frame.assign(kind=kinds), categories="kind", standardize=False)
    as_number = gpuhc.cluster(frame.assign(kind=kinds * 2**0.5), standardize=False)
    pd.testing.assert_frame_equal(as_category.support(30), as_number.support(30))
