"""Which columns of a table are variables, which one names the rows, and which are left out."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.tables.prepare.columns import DATE, Column, read_categories, read_column
from gpuhc.tables.prepare.encoding import CATEGORY, NUMBER, RANK
from gpuhc.tables.read.cells import MISSING_CATEGORY, quoted, read_numbers
from gpuhc.tables.read.table import Table, find_columns, series_text

TEXT_REASON = "text"
# Headers of columns that name things. Whole numbers under them are not measurements.
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|name|label|sku|no\.?|nr\.?|#|row|rownames|index|unnamed: 0)"
    r"|.*[a-z](ID|Id)"
)
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4})([ T][\d:.+ APMZ-]+)?")
_FEW_ROWS = 10
_MOST_NOTES = 50


@dataclass
class Selection:
    """The variables as one matrix in their own units, with categories as codes."""

    matrix: Any
    variables: list[str]
    place: Callable[[int], str]
    kinds: list[str] = field(default_factory=list)  # empty if all are numbers
    categories: dict[str, list[str]] = field(default_factory=dict)
    names: list[str] | None = None
    label: str | None = None
    unused: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def stack(columns: dict[str, Column], table: Table) -> Selection:
    matrix = np.empty((table.length, len(columns)), order="F")
    for position, column in enumerate(columns.values()):
        matrix[:, position] = column.values
    kinds = [NUMBER if column.kind == DATE else column.kind for column in columns.values()]
    return Selection(
        matrix,
        list(columns),
        table.place,
        kinds if set(kinds) != {NUMBER} else [],
        {name: c.categories for name, c in columns.items() if c.kind in (CATEGORY, RANK)},
    )


def select(
    table: Table,
    *,
    columns: Sequence[object] | None,
    label: object | None,
    categories: Sequence[object],
    weights: str | None,
    takes_categories: bool,
) -> Selection:
    names = list(table.columns)
    chosen = None if columns is None else find_columns(columns, names)
    declared = set(find_columns(categories, names))
    reserved = {*(chosen or ()), *declared, weights}
    if label is None:
        free = [name for name in names if name not in reserved]
        label = find_label(table, free, takes_categories=takes_categories and chosen is None)
    else:
        label = find_columns([label], names)[0]
    headers = dict(zip(names, table.headers or names, strict=True))

    variables: dict[str, Column] = {}
    unused: dict[str, str] = {}
    for name in names if chosen is None else chosen:
        if chosen is None and name in (label, weights):
            continue
        if chosen is None and name not in declared:
            reason = _reason_to_leave_out(table, name, headers[name], takes_categories)
            if reason:
                unused[name] = reason
                continue
        is_category = name in declared or (chosen is None and _is_padded_codes(table, name))
        column = read_categories(table, name) if is_category else read_column(table, name)
        if np.isnan(column.values).all():
            unused[name] = "empty"
        elif column.kind in (CATEGORY, RANK) and not takes_categories:
            unused[name] = TEXT_REASON
        elif column.kind == DATE and chosen is None:
            unused[name] = "dates"
        else:
            variables[name] = column
    _check_variables(table, variables, unused, chosen)
    if chosen is not None:
        used = {*chosen, label, weights}
        unused = {name: "not chosen" for name in names if name not in used}

    selection = stack(variables, table)
    selection.unused, selection.label = unused, label
    selection.names = row_names(table, label)
    selection.notes = [
        *table.notes,
        *_notes(variables, suggest_label=chosen is None and not label),
        *_partly_numbers(table, [name for name in unused if unused[name] == TEXT_REASON]),
    ]
    if label is None and table.index is not None and table.index.name is not None:
        selection.label = str(table.index.name)
    return selection


def row_names(table: Table, label: str | None) -> list[str] | None:
    if label is not None:
        return table.text(label).tolist()
    if table.index is not None:
        return series_text(table.index).tolist()
    if table.row_numbers is not None:
        return [str(number) for number in range(1, table.length + 1)]
    return None


def find_label(table: Table, candidates: list[str], *, takes_categories: bool) -> str | None:
    """The column that names the rows: an unnamed first one, distinct text, or an identifier."""
    if not candidates or len(table.columns) == 1:
        return None
    first = next(iter(table.columns))
    if candidates[0] == first and table.headers is not None and table.headers[0] == "":
        return first
    if table.index is not None and table.index.dtype.kind not in "iu":
        return None
    identifiers = (n for n in candidates if _is_identifier(table, n) and _is_distinct(table, n))
    if takes_categories:
        # In a handful of rows, a category can be distinct by chance.
        from_file = table.row_numbers is not None
        candidates = (
            [first] if first in candidates and (from_file or table.length >= _FEW_ROWS) else []
        )
    for name in candidates:
        is_names = _is_text(table, name) or _is_padded_codes(table, name)
        if is_names and _is_distinct(table, name):
            return next(identifiers, name) if name != first else name
    return next(identifiers, None)


def _is_text(table: Table, name: str) -> bool:
    column = table.columns[name]
    if isinstance(column, pd.Series):
        if column.dtype.kind != "O" or not isinstance(column.iloc[0], str):
            return False
        return not read_numbers(series_text(column.iloc[:200]), table.decimal).mostly_numbers
    return not read_numbers(column[:200], table.decimal).mostly_numbers


def _is_distinct(table: Table, name: str) -> bool:
    """Nearly so: two customers can share a name."""
    return len(set(table.text(name).tolist())) >= 0.9 * table.length


def _is_identifier(table: Table, name: str) -> bool:
    if len(name) > 100 or not _IDENTIFIER.fullmatch(name):
        return False
    numbers = read_numbers(table.text(name), table.decimal or ".")
    whole = numbers.values == np.floor(numbers.values)
    return bool(numbers.unreadable.any() or (whole | np.isnan(numbers.values)).all())


def _is_padded_codes(table: Table, name: str) -> bool:
    """Postcodes and article numbers such as 007, whose leading zeros no measurement has."""
    column = table.columns[name]
    if isinstance(column, pd.Series) and column.dtype.kind != "O":
        return False
    cells = table.text(name)
    digits = cells[np.strings.isdigit(cells)]
    lengths = np.strings.str_len(digits)
    if not (np.strings.startswith(digits, "0") & (lengths > 1)).any():
        return False
    if any((np.strings.find(cells, mark) >= 0).any() for mark in ".,"):
        return False
    is_first = name == next(iter(table.columns))
    return bool(lengths.min() == lengths.max() > 2) or (is_first and _is_distinct(table, name))


def _reason_to_leave_out(
    table: Table, name: str, header: str, takes_categories: bool
) -> str | None:
    if len(table.columns) == 1:
        return None
    if _is_identifier(table, name):
        repeats_as_category = takes_categories and _is_text(table, name)
        if _is_distinct(table, name) or not repeats_as_category:
            return "an identifier"
    if re.fullmatch(r"cluster(_previous)*", name) and np.strings.isdigit(table.text(name)).all():
        return "an earlier result"
    if not header and 2 * (table.text(name) == "").sum() > table.length:
        return "no header, mostly empty"
    return "dates" if _is_written_dates(table, name) else None


def _is_written_dates(table: Table, name: str) -> bool:
    """As categories, no two days would be alike."""
    column = table.columns[name]
    if isinstance(column, pd.Series):
        return column.dtype == object and pd.api.types.infer_dtype(column) in ("date", "datetime")
    cells = (cell for cell in column[:200].tolist() if cell not in MISSING_CATEGORY)
    return bool(_DATE.fullmatch(next(cells, ""))) and all(map(_DATE.fullmatch, cells))


def _check_variables(
    table: Table, variables: dict[str, Column], unused: dict[str, str], chosen: list[str] | None
) -> None:
    text = [name for name, reason in unused.items() if reason == TEXT_REASON]
    way_out = 'metric="gower" clusters text as categories.'
    if chosen is not None and text:
        example = quoted(read_categories(table, text[0]).categories, 3)
        raise ValueError(
            f"Column {quoted(text[:1])} is not numbers ({example}). Leave it out; or {way_out}"
        )
    if chosen is not None and unused:
        raise ValueError(f"Column {quoted(unused, 1)} has no values. Leave it out.")
    if variables:
        return
    if chosen is not None or not table.columns:
        raise ValueError("There are no columns to cluster. Give at least one.")
    separator = ' If the columns ran together, name the separator, such as separator=";".'
    ran_together = table.row_numbers is not None and len(table.columns) == 1
    raise ValueError(
        f"There is no column of numbers among {quoted(table.columns)}. Choose columns with "
        f"columns=; or {way_out}{separator * ran_together}"
    )


def _partly_numbers(table: Table, text_columns: list[str]) -> list[str]:
    """Measurements such as <5 beside 7.5 count as text, which their owner would not expect."""
    notes = []
    for name in text_columns[:_MOST_NOTES]:
        cells = table.text(name)[:200]
        numbers = read_numbers(cells, table.decimal)
        if numbers.unreadable.any() and np.isfinite(numbers.values).mean() >= 0.2:
            notes.append(
                f"Column {quoted([name])} has numbers, but also cells such as "
                f"{quoted(dict.fromkeys(cells[numbers.unreadable].tolist()), 2)}. "
                "Correct those to make it a variable."
            )
    return notes


def _notes(variables: dict[str, Column], *, suggest_label: bool) -> list[str]:
    notes = []
    if units := [f"{name} in {column.unit}" for name, column in variables.items() if column.unit]:
        notes.append(f"Read numbers without their units: {quoted(units)}.")
    name, first = next(iter(variables.items()))
    counts = len(first.values) >= _FEW_ROWS and (np.diff(first.values) == 1).all()
    if suggest_label and counts and first.kind == NUMBER and len(variables) > 1:
        notes.append(
            f"Column {quoted([name])} counts the rows and was used as a variable. "
            "If it only names them, choose it with label=."
        )
    for name, column in variables.items():
        spellings: dict[str, str] = {}
        for category in column.categories:
            other = spellings.setdefault(category.casefold().rstrip("."), category)
            if other != category:
                notes.append(
                    f"In column {quoted([name])}, {quoted([other, category])} count as two "
                    "categories. Spell them alike if they are one."
                )
                break
    return notes
