import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.stats import zscore

import gpuhc
from gpuhc.views.annotations import color_keys
from tests.figures.reading import DATA, color_at, part, texts, tick_names

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def cells(figure):
    ax = part(figure, "cells")
    values = np.ma.filled((ax.images or ax.collections)[0].get_array(), np.nan)
    return pd.DataFrame(values, tick_names(ax.yaxis) or None, tick_names(ax.xaxis) or None)


def table(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("r", axis=0).add_prefix("g")


def test_heatmap_is_the_standardized_table_in_the_order_of_the_tree(states):
    ax = part(states.plot_heatmap(4), "cells")
    rows, columns = (
        [label.get_text() for label in a.get_ticklabels()] for a in (ax.yaxis, ax.xaxis)
    )
    assert rows == [states.names[leaf] for leaf in hierarchy.leaves_list(states.linkage)]
    frame = pd.read_csv(DATA / "usarrests.csv", index_col=0)
    expected = ((frame - frame.mean()) / frame.std(ddof=0)).loc[rows, columns]
    np.testing.assert_allclose(ax.collections[0].get_array(), expected)


def test_variables_are_chosen_by_variance_before_scaling_whatever_the_cut():
    frame = table(30, 400) * np.linspace(1, 2, 400)
    tree = gpuhc.cluster(frame)
    shown = cells(tree.plot_heatmap(3))
    assert set(shown.columns) == set(frame.var().nlargest(60).index)
    assert shown.equals(cells(tree.plot_heatmap(7)))
    few = tree.plot_heatmap(3, variables=5)
    assert set(cells(few).columns) == set(frame.var().nlargest(5).index)
    assert any("The 5 most variable of 400" in text for text in texts(few))


def test_variables_stand_under_their_own_tree():
    frame = table(40, 12)
    figure = gpuhc.cluster(frame).plot_heatmap(2)
    expected = hierarchy.linkage(frame.T, "average", "correlation")
    assert list(cells(figure).columns) == list(frame.columns[hierarchy.leaves_list(expected)])
    heights = [elbow[1, 1] for elbow in part(figure, "columns").collections[0].get_segments()]
    np.testing.assert_allclose(np.unique(heights) / max(heights), expected[:, 2] / expected[-1, 2])


def test_named_variables_keep_their_order_unless_clustered(states):
    names = ["Rape", "Murder", "UrbanPop"]
    figure = states.plot_heatmap(2, variables=names, cluster_variables=False)
    assert list(cells(figure).columns) == names
    assert not part(figure, "columns").collections
    for wrong, words in ((["Arson"], "'Arson' is not"), ([], "empty"), (0, "at least 1")):
        with pytest.raises(ValueError, match=words):
            states.plot_heatmap(2, variables=wrong)


def test_scales():
    frame = np.exp(table(20, 5))
    genes = gpuhc.cluster(frame, "average", "correlation")
    shown = cells(genes.plot_heatmap(2)).reindex_like(frame)
    np.testing.assert_allclose(shown, zscore(frame, axis=1))
    logged = gpuhc.cluster(frame, log=["g1"]).plot_heatmap(2, scale="none")
    expected = frame.assign(g1=np.log1p(frame["g1"]))
    np.testing.assert_allclose(cells(logged).reindex_like(frame), expected)
    with pytest.raises(ValueError, match="scale="):
        genes.plot_heatmap(2, scale="columns")


def test_a_band_is_the_mean_of_its_rows():
    points = np.random.default_rng(0).integers(256, size=(3000, 2), dtype=np.uint8)
    tree = gpuhc.cluster(points)
    expected = points[hierarchy.leaves_list(tree.linkage)].reshape(1000, 3, 2).mean(axis=1)
    np.testing.assert_allclose(cells(tree.plot_heatmap(2, scale="none")), expected)


def test_annotations_stand_beside_their_rows_also_when_rows_were_dropped():
    frame = pd.read_csv(DATA / "penguins.csv").iloc[::3].reset_index(drop=True)
    with pytest.warns(UserWarning, match="Left out"):
        tree = gpuhc.cluster(frame, annotate=["species", "sex"])
    figure = tree.plot_heatmap(3)
    in_order = frame.iloc[tree.rows[hierarchy.leaves_list(tree.linkage)]]
    for place, key in enumerate(color_keys(tree), 1):
        bar = part(figure, "bars").collections[place]
        drawn = [color_at(bar, (place + 0.5, row + 0.5)) for row in range(len(in_order))]
        legend = dict(zip(key.labels, key.colors, strict=True))
        assert drawn == [legend.get(value, "#ffffff") for value in in_order[key.name]]
    assert {"species", "Gentoo", "sex", "missing"} <= set(texts(figure))


def test_nothing_is_cut_off_or_covered_and_all_of_it_is_vector(tmp_path):
    frame = table(40, 30).add_suffix(" with a long name", axis=0)
    notes = {"type": [f"type number {row % 14}" for row in range(40)], "age": np.arange(40.0)}
    figure = gpuhc.cluster(frame, annotate=notes).plot_heatmap(3, titles={1: "Controls"})
    assert "1: Controls" in texts(figure)
    ax, keys = part(figure, "cells"), part(figure, "keys")
    pieces = [*ax.get_xticklabels(), *ax.get_yticklabels(), *keys.artists, *figure.texts]
    boxes = [piece.get_window_extent() for piece in pieces] + [keys.child_axes[0].get_tightbbox()]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert all(box.padded(-1).count_overlaps(boxes) == 1 for box in boxes)
    figure.savefig(tmp_path / "heatmap.svg")
    assert "<image" not in (tmp_path / "heatmap.svg").read_text(encoding="utf-8")
