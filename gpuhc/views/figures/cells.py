"""What a heatmap shows of a table: which variables, on what scale, and in what order."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from gpuhc.distances.methods import METHODS
from gpuhc.distances.metrics import METRICS
from gpuhc.engine.build import build_linkage
from gpuhc.support.keywords import keyword
from gpuhc.support.settings import Settings
from gpuhc.tree.cuts.flat import check_count
from gpuhc.tree.topology import Topology
from gpuhc.views.outline import Floats, Indices, evenly_spaced_leaves
from gpuhc.views.variables import (
    MOST_CATEGORIES,
    common_categories,
    is_categorical,
    means_and_deviations,
)

if TYPE_CHECKING:
    from gpuhc.tree.clustering import Clustering

# By default all of up to 100 variables are shown, and of more, as many as fit a page.
MOST_VARIABLES, PAGE_OF_VARIABLES = 100, 60
MOST_BANDS = 1_000
# The variables are compared on this many rows, and measured in blocks of this many values.
_COMPARED_ROWS, _BLOCK_CELLS = 20_000, 1 << 22
SCALES = ("variables", "rows", "none")


class Cells(NamedTuple):
    # (bands of leaves, bands of columns), both in the order of their trees.
    values: Floats
    names: list[str]
    column_tree: Topology | None
    scale: str
    notes: list[str]


def table_cells(
    tree: Clustering,
    table: pd.DataFrame,
    variables: Any,
    cluster_variables: bool,
    scale: str | None,
) -> Cells:
    """Nothing here looks at the clusters: variables that were picked to fit them always do."""
    if scale not in (None, *SCALES):
        raise ValueError(f"scale= is one of {', '.join(map(repr, SCALES))}, not {scale!r}.")
    if variables is None:
        variables = MOST_VARIABLES if table.shape[1] <= MOST_VARIABLES else PAGE_OF_VARIABLES
    chosen = _chosen(tree, table, variables)
    numbers, names = _as_numbers(tree, table.iloc[:, chosen])
    scale = scale or _usual_scale(tree, table)
    if scale == "rows":
        numbers = _standard_scores(numbers.T, None).T
    elif scale == "variables":
        numbers = _standard_scores(numbers, tree.sample_weight)

    notes, n = [], tree.topology.n_leaves
    if len(chosen) < table.shape[1] and isinstance(variables, Integral):
        notes.append(f"The {len(chosen):,} most variable of {table.shape[1]:,} variables.")
    kinds = [kind for kind in table.dtypes.iloc[chosen] if isinstance(kind, pd.CategoricalDtype)]
    if any(len(kind.categories) > MOST_CATEGORIES for kind in kinds):
        notes.append(f"A variable's {MOST_CATEGORIES} commonest categories.")
    if tree.info.get("log"):
        notes.append("Logarithms as in the clustering.")
    column_tree, order = None, np.arange(len(names))
    if cluster_variables and len(names) > 2 and n > 2:
        column_tree = _column_tree(numbers[evenly_spaced_leaves(tree.topology, _COMPARED_ROWS)])
        order = column_tree.order
        notes.append("Variables by average linkage on correlation.")
    values = _bands(_bands(numbers[tree.topology.order])[:, order].T).T
    for count, word in ((n, "rows"), (len(names), "variables")):
        if count > MOST_BANDS:
            merged = "up to 2" if count < 2 * MOST_BANDS else f"about {count / MOST_BANDS:,.0f}"
            notes.append(f"Each band is the mean of {merged} {word}.")
    return Cells(values, [names[column] for column in order], column_tree, scale, notes)


def _usual_scale(tree: Clustering, table: pd.DataFrame) -> str:
    """Correlation compares the rows' shapes, which their levels would drown: as for genes."""
    by_shape = tree.metric.name in ("correlation", "abs_correlation", "spearman")
    is_tall = table.shape[0] > table.shape[1] and not tree.prepared.standardized
    return "rows" if by_shape and is_tall else "variables"


def _chosen(tree: Clustering, table: pd.DataFrame, variables: Any) -> Indices:
    if not isinstance(variables, str) and not np.iterable(variables):
        count = check_count("variables", variables, 1)
        if count >= table.shape[1]:
            return np.arange(table.shape[1])
        return np.sort(np.argsort(-_deviations(tree, table), kind="stable")[:count])
    names = [variables] if isinstance(variables, str) else [str(name) for name in variables]
    places = {str(name): place for place, name in enumerate(table.columns)}
    unknown = [name for name in names if name not in places]
    if unknown or not names:
        problem = f"{unknown[0]!r} is not one of them" if unknown else "the list is empty"
        raise ValueError(
            f"{keyword('variables')} is a count, or names among the tree's variables, such as "
            f"{next(iter(places))!r}: {problem}."
        )
    return np.array([places[name] for name in dict.fromkeys(names)])


def _deviations(tree: Clustering, table: pd.DataFrame) -> Floats:
    """By variable, before scaling. Categories have the summed variance of their indicators."""
    deviations = np.zeros(table.shape[1])
    is_category = np.array([isinstance(kind, pd.CategoricalDtype) for kind in table.dtypes])
    for place in np.flatnonzero(is_category):
        shares = table.iloc[:, place].value_counts(normalize=True)
        deviations[place] = np.sqrt((shares * (1 - shares)).sum())
    numeric, step = np.flatnonzero(~is_category), max(_BLOCK_CELLS // len(table), 1)
    for block in np.split(numeric, range(step, len(numeric), step)):
        numbers = _logged(tree, table.iloc[:, block])
        deviations[block] = means_and_deviations(numbers, tree.sample_weight)[1]
    return deviations


def _as_numbers(tree: Clustering, table: pd.DataFrame) -> tuple[Floats, list[str]]:
    """A variable of categories becomes a column of 0 and 1 for each of its commonest."""
    if not any(isinstance(kind, pd.CategoricalDtype) for kind in table.dtypes):
        return _logged(tree, table), [str(name) for name in table.columns]
    columns: dict[str, Any] = {}
    for name, column in table.items():
        if not is_categorical(column):
            columns[str(name)] = _logged(tree, column.to_frame())
            continue
        for category in common_categories(column, tree.sample_weight):
            columns[f"{name}: {category}"] = np.where(column.isna(), np.nan, column == category)
    return np.column_stack(list(columns.values())), list(columns)


def _logged(tree: Clustering, table: pd.DataFrame) -> Floats:
    """The numbers, with the logarithms that they were clustered by."""
    numbers, encoding = table.to_numpy(float, copy=True), tree.prepared.encoding
    if encoding is None or not encoding.log:
        return numbers
    if tree.prepared.target == "columns":
        return np.log1p(numbers, out=numbers, where=np.isin(tree.names, encoding.log)[:, None])
    return np.log1p(numbers, out=numbers, where=table.columns.isin(encoding.log))


def _standard_scores(numbers: Floats, weights: Floats | None) -> Floats:
    means, deviations = means_and_deviations(numbers, weights)
    return (numbers - means) / np.where(deviations > 0, deviations, np.inf)


def _column_tree(numbers: Floats) -> Topology:
    """Between standard scores, the squared distance is a multiple of 1 - r. Gaps count as 0."""
    scores = np.nan_to_num(_standard_scores(numbers, None)).T.copy()
    how = METHODS["average"], METRICS["sqeuclidean"], None, Settings("cpu", progress=False)
    return Topology(build_linkage(scores, *how)[0])


def _bands(numbers: Floats) -> Floats:
    """The means of neighbouring rows, where there are more than a picture has room for."""
    if len(numbers) <= MOST_BANDS:
        return numbers
    starts = np.linspace(0, len(numbers), MOST_BANDS, endpoint=False).astype(np.int64)
    present = ~np.isnan(numbers)
    counts = np.add.reduceat(present, starts, dtype=np.int64)
    sums = np.add.reduceat(np.where(present, numbers, 0), starts)
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
