"""Which columns of a table are variables, which one names the rows, and which are left out."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuhc.distances.metrics import Metric
from gpuhc.support.keywords import keyword
from gpuhc.tables.prepare import identifiers
from gpuhc.tables.prepare.columns import (
    DATE,
    WORDS,
    Column,
    finish_column,
    inspect_column,
    read_categories,
)
from gpuhc.tables.prepare.encoding import CATEGORY, NUMBER, RANK, spread_out
from gpuhc.tables.prepare.roles import Roles
from gpuhc.tables.prepare.vectors import holds_vectors, read_vectors
from gpuhc.tables.read.cells import TEXT, cell_text, quoted, read_numbers
from gpuhc.tables.read.headings import words_of
from gpuhc.tables.read.table import Table, loosely, series_text

TEXT_REASON, NOT_CHOSEN = "text", "not chosen"
_EARLIER_CLUSTER = re.compile(r"cluster(_\d+)?(_previous)*")
_EARLIER_DETAIL = re.compile(r"(title|distance|representative)(_\d+)?(_previous)*")
_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_MOST_NOTES = 50


@dataclass
class Selection:
    """The variables as one matrix in their own units, with categories as codes."""

    matrix: Any
    variables: list[str]
    place: Callable[[int], str]
    kinds: list[str] = field(default_factory=list)  # empty if all are numbers
    categories: dict[str, list[str]] = field(default_factory=dict)
    # The length of each column of vectors, which gives that many variables.
    vectors: dict[str, int] = field(default_factory=dict)
    names: list[str] | None = None
    label: str | None = None
    unused: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def describe_row(self, row: int) -> str:
        place = self.place(row)
        if self.label is None or self.names is None:
            return place
        name = quoted([self.names[row]])
        return place if place.endswith(name) else f"{place} ({name})"

    def describe_cell(self, row: int, variable: int) -> str:
        return f"{self.describe_row(row)}, column {quoted([self.variables[variable]])}"


def stack(columns: dict[str, Column], table: Table) -> Selection:
    """A column of vectors has a matrix for its values."""
    vectors = {name: c.values.shape[1] for name, c in columns.items() if c.values.ndim == 2}
    variables = spread_out(columns, vectors)
    if len(columns) == 1 and vectors:
        matrix = next(iter(columns.values())).values
    else:
        types = {column.values.dtype for column in columns.values()}
        dtype = types.pop() if len(types) == 1 else np.dtype(np.float64)
        matrix, start = np.empty((table.length, len(variables)), dtype, order="F"), 0
        for name, column in columns.items():
            stop = start + vectors.get(name, 1)
            matrix[:, start:stop], start = column.values.reshape(table.length, -1), stop
    kinds = [
        NUMBER if column.kind == DATE else column.kind
        for name, column in columns.items()
        for _ in range(vectors.get(name, 1))
    ]
    return Selection(
        matrix,
        variables,
        table.place,
        kinds if set(kinds) != {NUMBER} else [],
        {name: c.categories for name, c in columns.items() if c.kind in (CATEGORY, RANK)},
        vectors,
    )


def select(table: Table, roles: Roles, metric: Metric, *, of_rows: bool = True) -> Selection:
    takes_categories = metric.takes_categories and of_rows

    def is_vectors(name: str) -> bool:
        return name not in roles.categories and holds_vectors(
            table, name, expects_bits=metric.takes_bits
        )

    free = [name for name in table.columns if name not in roles.reserved]
    chosen = roles.columns
    if chosen is None:
        chosen = _obvious_columns(free, metric, is_vectors)
    if chosen is not None:
        chosen = [*chosen, *(n for n in roles.categories if n not in (*chosen, *roles.annotated))]
        free = [name for name in free if name not in chosen]
    label = roles.label
    if label is None and roles.names is None:
        has_vectors = any(map(is_vectors, chosen or ()))
        label = (has_vectors and identifiers.find_text(table, free)) or identifiers.find_label(
            table,
            free,
            takes_categories=takes_categories and chosen is None,
            prefers_text=metric.on_globe,
        )

    variables: dict[str, Column] = {}
    unused: dict[str, str] = {}
    left_aside = {label, roles.weight, *roles.annotated}
    for name in [n for n in table.columns if n not in left_aside] if chosen is None else chosen:
        found: Column | str
        if name in roles.categories:
            found = read_categories(table, name) if of_rows else TEXT_REASON
        elif chosen is not None and is_vectors(name):
            found = Column(NUMBER, read_vectors(table, name))
        else:
            found = _variable(table, name, takes_categories, is_chosen=chosen is not None)
        if isinstance(found, str) or np.isnan(found.values).all():
            unused[name] = found if isinstance(found, str) else "empty"
        else:
            variables[name] = found
    _check_variables(table, variables, unused, is_chosen=chosen is not None)
    if chosen is not None:
        unused = {name: NOT_CHOSEN for name in free if name != label}

    selection = stack(_latitude_first(variables) if metric.on_globe else variables, table)
    selection.unused, selection.label = unused, label
    selection.names = row_names(table, label)
    selection.notes = [*table.notes, *_notes(table, variables, unused)]
    if label is None and table.index is not None and table.index.name is not None:
        selection.label = str(table.index.name)
    return selection


def row_names(table: Table, label: str | None) -> list[str] | None:
    if label is not None:
        return table.text(label).tolist()
    if table.index is not None:
        return series_text(table.index).tolist()
    if table.row_numbers is not None:
        return list(map(str, range(1, table.length + 1)))
    return None


def _obvious_columns(
    free: list[str], metric: Metric, is_vectors: Callable[[str], bool]
) -> list[str] | None:
    """The one column of vectors, or the coordinates for a distance on the globe."""
    if metric.on_globe:
        pair = [[n for n in free if axis & {*words_of(n)}] for axis in (_LATITUDE, _LONGITUDE)]
        if len(pair[0]) == len(pair[1]) == 1 and pair[0] != pair[1]:
            return pair[0] + pair[1]
    found = [] if metric.name == "gower" else list(filter(is_vectors, free))
    if len(found) > 1:
        raise ValueError(
            f"The columns {quoted(found)} each hold vectors. Choose one, as in "
            f"{keyword('columns', found[0])}."
        )
    return found or None


def _latitude_first(variables: dict[str, Column]) -> dict[str, Column]:
    first, *_ = names = list(variables)
    is_turned = _LONGITUDE & {*words_of(first)} or _LATITUDE & {*words_of(names[-1])}
    return dict(reversed(variables.items())) if is_turned else variables


def _variable(table: Table, name: str, takes_categories: bool, *, is_chosen: bool) -> Column | str:
    """The column, or the reason to leave it out."""
    if table.is_vectors(name):
        return "lists"
    column = inspect_column(table, name)
    if not is_chosen:
        if column.kind == NUMBER and identifiers.is_padded_codes(table, name):
            column = Column(WORDS)
        if reason := _reason_to_leave_out(table, name, column):
            return reason
    if column.kind in (CATEGORY, RANK, WORDS) and not takes_categories:
        return TEXT_REASON
    return finish_column(table, name, column)


def _reason_to_leave_out(table: Table, name: str, column: Column) -> str | None:
    if column.kind == DATE:
        return identifiers.DATES
    reason = identifiers.judge_column(table, name, column)
    if reason == identifiers.UNCLEAR:
        raise ValueError(
            f"Column {quoted([name])} has whole numbers that could be identifiers or measurements. "
            f"If they name things, use {keyword('label', name)} or {keyword('annotate', name)}. "
            f"If they measure something, list the variables with {keyword('columns')}."
        )
    if reason or len(table.columns) == 1:
        return reason
    if _is_earlier_result(table, name):
        return "an earlier result"
    is_unnamed = table.headers is not None and not table.header(name)
    if is_unnamed and 2 * (table.text(name) == "").sum() > table.length:
        return "no header, mostly empty"
    return None


def _is_earlier_result(table: Table, name: str) -> bool:
    if _EARLIER_DETAIL.fullmatch(name):
        names = list(table.columns)
        place = names.index(name)
        has_title = any(other.startswith("title") for other in names[max(place - 1, 0) : place + 1])
        before = names[max(place - 2, 0) : place]
        return has_title and any(map(_EARLIER_CLUSTER.fullmatch, before))
    return bool(_EARLIER_CLUSTER.fullmatch(name) and np.strings.isdigit(table.text(name)).all())


def _check_variables(
    table: Table, variables: dict[str, Column], unused: dict[str, str], *, is_chosen: bool
) -> None:
    way_out = (
        f"{keyword('categories')} makes indicators of text, and {keyword('metric', 'gower')} "
        "takes all of it as categories."
    )
    for name, reason in unused.items() if is_chosen else ():
        if reason == "empty":
            raise ValueError(f"Column {quoted([name])} has no values. Leave it out.")
        example = quoted(dict.fromkeys(map(cell_text, table.sample(name))), 3)
        raise ValueError(
            f"Column {quoted([name])} is not numbers ({example}). Leave it out; or {way_out}"
        )
    if variables:
        return
    if is_chosen or not table.columns:
        raise ValueError("There are no columns to cluster. Give at least one.")
    if table.row_numbers is not None and len(table.columns) == 1:
        way_out += (
            " If the columns ran together, name the separator, such as "
            f"{keyword('separator', ';')}."
        )
    raise ValueError(
        f"There is no column of numbers to cluster among {quoted(table.columns)}. Choose columns "
        f"with {keyword('columns')}; or {way_out}"
    )


def _notes(table: Table, variables: dict[str, Column], unused: dict[str, str]) -> list[str]:
    """Notes are kept with the tree, so they quote no cell of an unused column."""
    notes = []
    if units := [f"{name} in {column.unit}" for name, column in variables.items() if column.unit]:
        notes.append(f"Read numbers without their units: {quoted(units)}.")
    for name, column in variables.items():
        spellings: dict[str, str] = {}
        for category in column.categories:
            other = spellings.setdefault(loosely(category).rstrip("."), category)
            if other != category:
                notes.append(
                    f"In column {quoted([name])}, {quoted([other, category])} count as two "
                    "categories. Spell them alike if they are one."
                )
                break
    # Measurements such as <5 beside 7.5 count as text, which their owner would not expect.
    for name in [name for name in unused if unused[name] == TEXT_REASON][:_MOST_NOTES]:
        top = np.array([cell_text(cell) for cell in table.columns[name][:200].tolist()], TEXT)
        numbers = read_numbers(top, table.decimal)
        if numbers.unreadable.any() and np.isfinite(numbers.values).mean() >= 0.2:
            notes.append(
                f"Column {quoted([name])} has numbers, but also other text, as in "
                f"{table.place(int(numbers.unreadable.argmax()))}. "
                "Correct those cells to make it a variable."
            )
    return notes
