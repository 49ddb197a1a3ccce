import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import gpuhc
from gpuhc.tree.cuts.flat import cut_nodes, label_leaves
from gpuhc.tree.topology import Topology
from gpuhc.views.colors import cluster_colors
from gpuhc.views.grouping import Grouping
from gpuhc.views.maps import map_frame
from gpuhc.views.outline import Outline
from gpuhc.views.variables import box_limits
from tests.figures.reading import DATA, FIGURES, collections, hexes, part, texts, tip_labels

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture(scope="module")
def chain():
    """Each of 100,000 points joins all those before it."""
    return gpuhc.cluster(np.arange(100_000.0)[:, None] ** 2, "single", standardize=False)


def test_dendrogram_draws_the_tree(states):
    ax = states.plot(1).axes[0]
    expected = hierarchy.dendrogram(states.linkage, labels=states.names, no_plot=True)
    assert tip_labels(ax.figure) == expected["ivl"]
    elbows = collections(ax, LineCollection)[0].get_segments()
    drawn = sorted((10 * elbow[0, 0], elbow[0, 1], elbow[1, 1]) for elbow in elbows)
    legs = [
        leg
        for x, y in zip(expected["icoord"], expected["dcoord"], strict=True)
        for leg in ((x[0], y[0], y[1]), (x[3], y[3], y[2]))
    ]
    np.testing.assert_allclose(drawn, sorted(legs))


def test_each_box_holds_its_cluster_up_to_the_cut(states):
    ax = states.plot(height=5.0).axes[0]
    labels = dict(zip(states.names, states.cut(height=5.0), strict=True))
    places = {text.get_text(): text.xy[0] for text in ax.texts}
    assert ax.lines[0].get_ydata()[0] == 5.0
    boxes = [path.get_extents() for path in collections(ax, PolyCollection)[1].get_paths()]
    assert len(boxes) == 4
    for box in boxes:
        inside = [text for text, x in places.items() if box.x0 < x < box.x1]
        members = [labels[text] for text in inside if text in labels]
        assert members == [members[0]] * list(labels.values()).count(members[0])
        assert str(members[0]) in inside
        assert (box.y0, box.y1) == (0, 5.0)


def test_a_large_tree_collapses_to_branches_that_count_every_row(chain):
    labels = tip_labels(chain.plot(3))
    assert len(labels) == 60
    assert sum(int(label.strip("()").replace(",", "")) for label in labels) == 100_000


def test_a_cut_at_infinity_is_one_cluster(states):
    assert Grouping.of(states, height=math.inf).height == Grouping.of(states, 1).height


def test_max_leaves(states):
    assert sorted(tip_labels(states.plot(2, max_leaves=2))) == ["(19)", "(31)"]
    assert any("several clusters" in text for text in texts(states.plot(5, max_leaves=3)))
    with pytest.raises(ValueError, match="max_leaves"):
        states.plot(2, max_leaves=0)


@pytest.mark.parametrize("figure", FIGURES)
def test_a_chain_100_000_deep(chain, figure):
    drawn = getattr(chain, figure)(3)
    mark = {"plot": "top 60", "plot_profile": "99,998 rows", "plot_heatmap": "mean of about 100"}
    assert any(mark.get(figure, "sample of") in text for text in texts(drawn))
    assert len(drawn.findobj()) < 3_000


def test_a_cluster_has_one_number_and_colour_in_every_figure(states):
    k = 30
    labels = states.cut(k)
    colors = np.array(Grouping.of(states, k).colors)
    in_order = labels[hierarchy.leaves_list(states.linkage)]
    left_to_right = in_order[np.diff(in_order, prepend=0) != 0]

    dendrogram = states.plot(k)
    feet = collections(dendrogram.axes[0], PolyCollection)[2]
    assert hexes(feet.get_facecolors()) == list(colors[left_to_right])
    numbers = [text.get_text() for text in dendrogram.axes[0].texts if text.get_text().isdigit()]
    assert numbers == [str(number) for number in left_to_right]
    legend = dendrogram.legends[0]
    assert [line.get_color() for line in legend.get_lines()] == list(colors[1:])
    assert legend.texts[0].get_text() == f"1: {states.titles(k)[1]} ({np.sum(labels == 1)} rows)"

    dots = states.plot_map(k).axes[0].collections[0]
    rows = np.abs(dots.get_offsets()[:, None] - states.coordinates()).sum(axis=2).argmin(axis=1)
    assert hexes(dots.get_facecolors()) == list(colors[labels[rows]])

    strip = part(states.plot_heatmap(k), "bars").collections[0]
    assert hexes(strip.get_facecolors()) == list(colors[left_to_right])

    bars = states.plot_scores(k).axes[1].patches
    assert hexes(bar.get_facecolor() for bar in bars) == list(colors[np.sort(labels)])

    panel = states.plot_profile(k).axes[-1]
    shown = [int(label.get_text()) for label in panel.get_xticklabels()]
    assert hexes(box.get_edgecolor() for box in panel.patches) == list(colors[shown])


@pytest.mark.parametrize("method", ["single", "ward", "centroid"])
def test_neighbours_differ_and_a_split_changes_one_colour(method):
    shape = Topology(hierarchy.linkage(np.random.default_rng(1).normal(size=(300, 2)), method))
    before = np.array(cluster_colors(shape, np.ones(300, int)) * 300)
    for k in range(2, 301):
        tops = cut_nodes(shape, k)
        colors = dict(zip(tops, cluster_colors(shape, label_leaves(shape, tops)), strict=True))
        nodes = sorted(colors, key=shape.starts.__getitem__)
        channels = [bytes.fromhex(colors[node][1:]) for node in nodes]
        assert min(map(math.dist, channels, channels[1:])) >= 80
        assert k > 40 or len(set(colors.values())) == k
        after = np.repeat([colors[node] for node in nodes], shape.sizes[nodes])
        assert len(set(after[after != before])) == 1
        before = after


@pytest.mark.parametrize("figure", FIGURES)
def test_names_stay_text(figure):
    names = ["$x$", r"$\nonsense{$", "a_b^c", "_hidden", "two\nlines", "</script>"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 6)), names, names)
    drawn = getattr(gpuhc.cluster(frame), figure)(2)
    shown = set(texts(drawn))
    assert {*names[:4], "</script>"} <= shown
    assert not any("two\n" in text for text in shown)
    assert not any(text.get_parse_math() for text in drawn.findobj(Text) if "$" in text.get_text())


def test_letters_that_no_font_has_give_one_warning(tmp_path):
    # These code points are unassigned.
    frame = pd.DataFrame({"x": [0, 1, 5.0]}, index=["\u0378", "\u0379", "\u0380"])
    with pytest.warns(UserWarning, match="font.family") as caught:
        gpuhc.cluster(frame).plot().savefig(tmp_path / "tree.png")
    assert len(caught) == 1


def test_silhouette_plot_has_every_width(states):
    ax = states.plot_scores(4).axes[1]
    labels, widths = states.cut(4), states.silhouettes(4)
    expected = widths[np.lexsort([-widths, labels])]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], expected)


def test_score_curves(states):
    curves = [ax.lines[0].get_ydata() for ax in states.plot_scores().axes if not ax.patches]
    expected = states.scores()[["silhouette", "within_ss", "height"]].to_numpy().T
    np.testing.assert_array_equal(curves, expected)


def test_box_plots_are_in_original_units(states):
    frame = pd.read_csv(DATA / "usarrests.csv")
    panel = next(ax for ax in states.plot_profile(4).axes if ax.get_title("left") == "Assault")
    boxes = [(box.get_y(), box.get_y() + box.get_height()) for box in panel.patches]
    expected = frame.groupby(states.cut(4))["Assault"].quantile([0.25, 0.75]).unstack()
    np.testing.assert_allclose(boxes, expected)


def test_precomputed_distances():
    distances = squareform(pdist(np.random.default_rng(0).normal(size=(12, 3))))
    tree = gpuhc.cluster(distances, "average", "precomputed")
    order = hierarchy.leaves_list(tree.linkage)
    cells = part(tree.plot_heatmap(3), "cells").collections[0].get_array()
    np.testing.assert_allclose(cells, distances[np.ix_(order, order)])
    assert sum("such as" in text for text in texts(tree.plot_profile(3))) == 3


def test_clustered_variables_are_called_variables():
    tree = gpuhc.cluster(DATA / "mtcars.csv", target="columns")
    assert {"11 variables in 2 clusters", "mpg"} <= set(texts(tree.plot(2)))
    assert part(tree.plot_heatmap(2), "cells").collections[0].get_array().shape == (11, 11)


def test_categories_are_shown_as_shares():
    tree = gpuhc.cluster(DATA / "penguins.csv", "average", "gower", missing="pairwise")
    assert {"species", "Gentoo", "100%"} <= set(texts(tree.plot_profile(3)))
    assert "species: Gentoo" in texts(tree.plot_heatmap(3))


@pytest.mark.parametrize(
    "points",
    [np.ones((1, 3)), np.eye(2, 3), np.ones((5, 3)), 1e200 * np.vander(np.arange(5.0), 3)],
    ids=["one row", "two rows", "identical rows", "huge values"],
)
def test_degenerate_trees(points):
    tree = gpuhc.cluster(points, standardize=False)
    for figure in FIGURES:
        if figure == "plot_scores" and len(points) == 1:
            with pytest.raises(ValueError, match="at least two"):
                tree.plot_scores()
        else:
            assert any("cluster" in text for text in texts(getattr(tree, figure)()))


def overlapping(artists):
    boxes = [artist.get_window_extent() for artist in artists]
    return sum(box.count_overlaps(boxes) - 1 for box in boxes)


def test_names_and_numbers_do_not_overlap_at_30_clusters(states):
    figure = states.plot_scores(30)
    figure.draw_without_rendering()
    names = [text for text in figure.axes[1].texts if text.get_text() in states.names]
    assert len(names) == 50
    assert overlapping(names) == 0


def test_map_keeps_its_title_and_every_number_in_sight():
    # Two coordinates show little of these clusters, so their middles fall together.
    tree = gpuhc.cluster(np.random.default_rng(0).normal(size=(300, 20)))
    figure = tree.plot_map(20)
    figure.draw_without_rendering()
    badges = [text for text in figure.axes[0].texts if text.get_text().isdigit()]
    assert len(badges) == 20
    assert overlapping(badges) == 0
    assert figure.axes[0].get_tightbbox().y1 <= figure.bbox.y1


def test_drawing_into_given_axes(states):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert states.plot(3, ax=left) is states.plot_map(3, ax=right) is figure
    assert figure.axes == [left, right]
    assert left.collections
    assert len(right.collections[0].get_offsets()) == 50


def test_a_notebook_shows_a_tree_and_its_figures(states):
    for image in (states._repr_png_(), states.plot()._repr_png_()):
        assert image.startswith(b"\x89PNG")


def test_pyplot_is_used_only_once_the_user_has_imported_it():
    script = """
import sys
from gpuhc.views.figures.style import new_figure
import gpuhc.views.report.page
new_figure(1, 1)
assert "matplotlib.pyplot" not in sys.modules
import matplotlib.pyplot as plt
plt.switch_backend("agg")
assert new_figure(1, 1) is plt.gcf()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=DATA.parents[1])


def test_a_sample_misses_no_branch(chain):
    outline = Outline.of(chain.topology, 50)
    leaves = outline.sample(chain.topology, 500)
    assert len(set(leaves)) == 500
    assert set(outline.tips_of(chain.topology, leaves)) == set(range(50))


def test_far_outliers_do_not_flatten_a_chart():
    assert box_limits(np.array([[0, 1, 2, 3, 1000], [1, 2, 3, 5, 6.0]])) == (0, 11)
    points = np.random.default_rng(0).uniform(size=(5_000, 2))
    points[0] = 1000
    low, high = map_frame(points)
    assert (low == points.min(axis=0)).all()
    assert (high > 1).all()
    assert (high < 1.5).all()
