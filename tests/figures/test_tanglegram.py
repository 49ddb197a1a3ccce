import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import gpuhc
from gpuhc.views import untangling
from gpuhc.views.untangling import correlate_trees, count_crossings, matching_leaves
from tests.figures.reading import DATA, texts, tick_names

FRAME = pd.read_csv(DATA / "usarrests.csv", index_col=0)


def sides(figure):
    """Each tree's names from top to bottom."""
    return [
        [name for _, name in sorted(zip(ax.get_yticks(), tick_names(ax.yaxis), strict=True))]
        for ax in figure.axes[::2]
    ]


def cophenetic(tree, names):
    heights = squareform(hierarchy.cophenet(tree.linkage))
    return squareform(pd.DataFrame(heights, tree.names, tree.names).loc[names, names])


def test_one_tree_from_shuffled_rows_untangles_whole(states):
    figure = gpuhc.tanglegram(states, gpuhc.cluster(FRAME.sample(frac=1, random_state=0)))
    left, right = sides(figure)
    assert left == right
    assert "Two trees of 50 rows: cophenetic correlation 1.00" in texts(figure)


def test_lines_join_equal_names_and_cross_less_than_before(states):
    other = gpuhc.cluster(FRAME, "single")
    figure = gpuhc.tanglegram(states, other, 4)
    left, right = sides(figure)
    lines = figure.axes[1].collections[0].get_segments()
    ends = np.rint([line[[0, -1], 1] for line in lines]).astype(int)
    assert sorted(left[a] for a, b in ends if left[a] == right[b]) == sorted(FRAME.index)
    before = count_crossings(states.topology.starts[:50], other.topology.starts[:50])
    assert count_crossings(*ends.T) < before / 3
    for tree, names in ((states, left), (other, right)):
        places = np.array([names.index(name) for name in tree.names])
        for node in range(50, 99):
            assert np.ptp(places[tree.topology.members(node)]) == tree.topology.sizes[node] - 1


@pytest.mark.parametrize("method", ["average", "centroid"])
def test_the_correlation_is_scipys_on_the_rows_that_both_hold(states, method):
    other = gpuhc.cluster(FRAME.sample(40, random_state=0), method)
    found = correlate_trees(states.topology, other.topology, matching_leaves(states, other))
    expected = np.corrcoef(cophenetic(states, other.names), cophenetic(other, other.names))[0, 1]
    assert found == pytest.approx(expected, rel=1e-12)


def test_large_trees_are_sampled_and_say_so(monkeypatch):
    monkeypatch.setattr(untangling, "MOST_COMPARED", 200)
    points = np.random.default_rng(0).normal(size=(500, 2))
    figure = gpuhc.tanglegram(gpuhc.cluster(points), gpuhc.cluster(points, "average"), 2)
    words = " ".join(text.get_text() for text in figure.texts)
    assert "from a sample of 200 rows" in words
    assert "Shown are 120 rows" in words


def test_trees_over_other_rows_are_refused(states):
    for other in (FRAME.to_numpy()[:20], FRAME.add_prefix("New ", axis=0)):
        with pytest.raises(ValueError, match="same rows"):
            gpuhc.tanglegram(states, gpuhc.cluster(other))
    with pytest.raises(TypeError, match="ndarray"):
        gpuhc.tanglegram(states, states.linkage)
