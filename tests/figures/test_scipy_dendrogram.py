import inspect
import itertools

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from gpuhc.views.figures.scipy_dendrogram import dendrogram

POINTS = np.random.default_rng(0).normal(size=(40, 3))


def chain(n):
    Z = np.column_stack(
        [np.arange(1, n), np.arange(n - 1, 2 * n - 2), np.arange(1, n), range(2, n + 1)]
    )
    Z[0, :2] = 0, 1
    return Z.astype(float)


def test_has_scipys_signature():
    def arguments(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert arguments(dendrogram) == arguments(hierarchy.dendrogram)


@pytest.mark.parametrize("method", ["single", "ward", "centroid"])
def test_result_is_scipys(method):
    Z = hierarchy.linkage(POINTS, method)
    truncations = [(None, 30), ("lastp", 7), ("lastp", 1), ("lastp", 0), ("lastp", 99)]
    truncations += [("level", 2), ("mtica", 0)]
    sorts = [{}] + [
        {key: direction}
        for key in ("count_sort", "distance_sort")
        for direction in (True, "descending")
    ]
    for (mode, p), sort, threshold in itertools.product(truncations, sorts, [None, 0, 1.0]):
        options = dict(p=p, truncate_mode=mode, color_threshold=threshold, no_plot=True, **sort)
        assert dendrogram(Z, **options) == hierarchy.dendrogram(Z, **options), options


@pytest.mark.parametrize(
    "options",
    [
        {"labels": [f"row {i}" for i in range(40)]},
        {"leaf_label_func": lambda node: f"<{node}>"},
        {"link_color_func": lambda node: f"C{node % 7}"},
        {"show_leaf_counts": False},
    ],
)
def test_labels_and_colours_are_scipys(options):
    Z = hierarchy.linkage(POINTS, "average")
    options = dict(options, p=25, truncate_mode="lastp", no_plot=True)
    assert dendrogram(Z, **options) == hierarchy.dendrogram(Z, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"p": 6, "truncate_mode": "lastp", "show_contracted": True, "orientation": "left"},
        {"p": 25, "truncate_mode": "lastp", "show_contracted": True},
        {"orientation": "bottom", "leaf_font_size": 7, "leaf_rotation": 30},
        {"orientation": "right", "no_labels": True},
    ],
)
def test_drawing_is_scipys_to_the_pixel(options):
    Z = hierarchy.linkage(POINTS, "average")

    def drawn(function):
        canvas = FigureCanvasAgg(Figure())
        function(Z, ax=canvas.figure.subplots(), **options)
        canvas.draw()
        return np.array(canvas.buffer_rgba())

    np.testing.assert_array_equal(drawn(dendrogram), drawn(hierarchy.dendrogram))


def test_scipys_palette_is_used():
    Z = hierarchy.linkage(POINTS, "ward")
    hierarchy.set_link_color_palette(["m", "c", "y"])
    try:
        found = dendrogram(Z, color_threshold=2, no_plot=True)
        assert found == hierarchy.dendrogram(Z, color_threshold=2, no_plot=True)
    finally:
        hierarchy.set_link_color_palette(None)
    assert {"m", "c", "y"} < set(found["color_list"])


def test_a_link_at_infinity_runs_out_of_the_picture():
    ax = Figure().subplots()
    dendrogram([[0, 1, 2, 2], [2, 3, np.inf, 3]], ax=ax)
    assert ax.get_ylim() == (0, 2.1)


def test_a_chain_100_000_deep():
    result = dendrogram(chain(100_000), no_plot=True)
    assert result["leaves"] == [*range(99_999, 1, -1), 0, 1]


def test_many_leaves_are_labelled_as_they_come_into_view():
    ax = Figure().subplots()
    result = dendrogram(chain(6_000), ax=ax)
    assert 40 <= len(ax.get_xticklabels()) <= 80
    ax.set_xlim(100, 149)
    assert [label.get_text() for label in ax.get_xticklabels()] == result["ivl"][10:15]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"orientation": "up"}, ValueError, "orientation"),
        ({"labels": ["a"]}, ValueError, "1 labels"),
        ({"truncate_mode": "first"}, ValueError, "truncate_mode"),
        ({"p": "3"}, TypeError, "p must"),
        ({"link_color_func": lambda node: 3}, TypeError, "link_color_func"),
    ],
)
def test_bad_arguments(options, error, words):
    with pytest.raises(error, match=words):
        dendrogram(chain(5), no_plot=True, **options)
