"""Figures of cuts other than a plain k, and of what stands beside the clusters."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import gpuhc
from gpuhc.tree.topology import Topology
from gpuhc.views.annotations import color_keys
from gpuhc.views.grouping import Grouping
from gpuhc.views.maps import map_view
from gpuhc.views.outline import Outline
from gpuhc.views.variables import category_shares
from tests.figures.reading import FIGURES, collections, color_at, hexes, texts, tip_labels

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def noise(rows, columns=2):
    return np.random.default_rng(0).normal(size=(rows, columns))


@pytest.mark.parametrize("figure", FIGURES)
def test_own_labels_keep_their_numbers_and_label_0_is_counted(states, figure):
    labels = np.array([0, 70, 30, 30])[states.cut(4) - 1]
    titles = {} if figure == "plot_scores" else {"titles": {70: "$West$"}}
    shown = texts(getattr(states, figure)(labels, **titles))
    words = " ".join(shown)
    assert "70: $West$" in words if titles else "70" in shown
    assert any(count in words for count in ("7 in no", "In no cluster (7 rows)"))


def test_labels_that_are_no_branches_colour_each_leaf(states):
    labels = np.arange(50) % 3
    ax, colors = states.plot(labels).axes[0], Grouping.of(states, labels).colors
    bar = collections(ax, PolyCollection)[1]
    foot = bar.get_paths()[0].vertices[:4, 1].mean()
    drawn = [color_at(bar, (place + 0.5, foot)) for place in range(50)]
    assert drawn == [
        colors[label] if label else "#ffffff" for label in labels[states.topology.order]
    ]
    assert not ax.lines


def test_a_colour_stays_with_its_cluster_when_outliers_are_set_aside():
    points = np.vstack([noise(200), 30 * noise(5) + 50])
    tree = gpuhc.cluster(points, "average", standardize=False)
    groupings = [Grouping.of(tree, tree.cut(k, min_size=10)) for k in (2, 3)]
    before, after = (np.array(grouping.colors)[grouping.cut.codes] for grouping in groupings)
    assert len(set(after[after != before])) == 1


def test_a_thinned_tree_joins_its_leaves_where_the_whole_one_does():
    linkage = hierarchy.linkage(noise(80), "centroid")
    topology, heights = Topology(linkage), squareform(hierarchy.cophenet(linkage))
    outline = Outline.through(topology, np.arange(0, 80, 7))
    members = [[tip] for tip in outline.tips]
    for (left, right), node in zip(outline.children, outline.nodes[12:], strict=True):
        assert (heights[np.ix_(members[left], members[right])] == topology.heights[node]).all()
        members.append(members[left] + members[right])
    assert members[-1] == list(outline.tips)


def test_a_large_tree_shows_clusters_that_lie_below_its_top():
    tree = gpuhc.cluster(noise(1500), "single")
    figure = tree.plot(tree.cut(3, min_size=40))
    assert {"1", "2", "3"} <= set(texts(figure))
    assert any("evenly spaced" in text for text in texts(figure))


def test_of_very_many_clusters_the_largest_are_shown():
    points = np.vstack([noise(300), np.full((4, 2), 9.0)])
    figure = gpuhc.cluster(points).plot(height=0)
    assert {"300", "301", "302", "303"} <= set(tip_labels(figure))
    assert any("16 largest" in text for text in texts(figure))


def test_parts_that_do_not_merge_are_joined_by_dots():
    points = np.array([[0.0], [2], [5], [11], [40]])
    figure = gpuhc.cluster(points, "average", max_height=4, standardize=False).plot()
    real, dotted, _ = collections(figure.axes[0], LineCollection)
    assert {elbow[1, 1] for elbow in real.get_segments()} == {2, 4}
    assert len(dotted.get_segments()) == 4  # three stalks and their rail
    assert np.isfinite(figure.axes[0].get_ylim()).all()
    assert any("3 parts that do not merge" in text for text in texts(figure))


def test_no_line_is_drawn_through_an_inversion():
    figure = gpuhc.cluster([[0, 0], [2, 0], [1, 1.8]], "centroid", standardize=False).plot(2)
    assert not figure.axes[0].lines
    assert any("inversion" in text for text in texts(figure))


def test_support_is_written_on_its_branches_and_into_newick():
    tree = gpuhc.cluster([[0.0], [1], [5], [7]], "single", standardize=False, label=[*"abcd"])
    support = pd.DataFrame({"bp": [0.91, 0.4, 1], "au": [0.97, 0.62, 1]})
    assert tree.to_newick(support) == "((a:1.0,b:1.0)97/91:3.0,(c:2.0,d:2.0)62/40:2.0);"
    ax = tree.plot(1, support=support).axes[0]
    places = {text.get_text(): tuple(text.xy) for text in ax.texts}
    assert [places[text] for text in ("97", "91", "62", "40")] == [(1, 1), (1, 1), (3, 2), (3, 2)]
    assert ax.collections[-1].get_offsets().tolist() == [[1, 1]]
    with pytest.raises(ValueError, match="3 merges"):
        tree.to_newick(support[:2])


def test_annotations_colour_the_leaves_and_the_map():
    kinds = np.array([*"abc"])[np.arange(30) % 3]
    notes = {"kind": kinds, "age": np.arange(30) / 2, "note": [f"n{row}" for row in range(30)]}
    tree = gpuhc.cluster(noise(30), annotate=notes)
    kind, age = color_keys(tree)
    colors = np.array(kind.colors)[np.arange(30) % 3]
    assert (kind.labels, age.limits) == ([*"abc"], (0, 14.5))

    ax = tree.plot(1).axes[0]
    bar = collections(ax, PolyCollection)[1]
    level = bar.get_paths()[0].vertices[:4, 1].mean()
    drawn = [color_at(bar, (place + 0.5, level)) for place in range(30)]
    assert drawn == list(colors[tree.topology.order])

    assert len(tree.plot_map(2).axes) == 3
    dots = tree.plot_map(2, color_by="kind").axes[0].collections[0]
    rows = np.abs(dots.get_offsets()[:, None] - tree.coordinates()).sum(axis=2).argmin(axis=1)
    assert hexes(dots.get_facecolors()) == list(colors[rows])
    with pytest.raises(ValueError, match="'kind', 'age'"):
        tree.plot_map(2, color_by="size")


def test_codes_are_shown_as_typed(tmp_path):
    (tmp_path / "t.csv").write_text("x,year,agent\n1,1999,007\n2,2008,007\n4,1999,12\n8,,12\n")
    from_file = gpuhc.cluster(tmp_path / "t.csv", annotate=["year", "agent"])
    assert [key.labels for key in color_keys(from_file)] == [["1999", "2008"], ["007", "12"]]
    from_lists = gpuhc.cluster(noise(4), annotate={"year": [1999, 2008, 1999, np.nan]})
    assert color_keys(from_lists)[0].labels == ["1999", "2008"]


def test_places_are_mapped_across_the_date_line():
    places = np.array([[-17, 178.0], [-17.5, 179.9], [-16, -179.9], [-14, -172]])
    tree = gpuhc.cluster(places, "complete", "km")
    expected = [[178, -17], [179.9, -17.5], [180.1, -16], [188, -14]]
    np.testing.assert_allclose(map_view(tree).points, expected)
    radians = gpuhc.cluster(np.radians(places), "complete", "haversine")
    np.testing.assert_allclose(map_view(radians).points, expected)
    assert {"Longitude", "180°", "174°W"} <= set(texts(tree.plot_map(2)))
    world = np.column_stack([np.zeros(12), np.arange(-170.0, 180, 30)])
    assert (map_view(gpuhc.cluster(world, "single", "km")).points[:, 0] == world[:, 1]).all()


def test_a_rare_category_that_fills_a_cluster_is_shown():
    makes = [*"abcdefg" * 6, "rare", "rare", None]
    frame = pd.DataFrame({"make": makes, "x": np.arange(45.0)})
    tree = gpuhc.cluster(frame, "average", "gower", missing="pairwise")
    shares = category_shares(tree.profile(np.repeat([1, 2], [42, 3])), "make")
    assert list(shares.columns) == [*"abcdef", "rare", "others", "missing"]
    np.testing.assert_allclose(shares.iloc[:, -3:], [[0, 1 / 7, 0], [2 / 3, 0, 1 / 3]], atol=1e-12)
