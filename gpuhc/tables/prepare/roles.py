"""The columns that a caller named, and the names and annotations that come from elsewhere."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from gpuhc.support.keywords import keyword
from gpuhc.tables.options import TableOptions, key_list
from gpuhc.tables.prepare import identifiers
from gpuhc.tables.prepare.columns import inspect_column, read_categories
from gpuhc.tables.prepare.encoding import CATEGORY, NUMBER, RANK
from gpuhc.tables.read.cells import quoted
from gpuhc.tables.read.files import read_lines
from gpuhc.tables.read.frames import frame_table, is_frame
from gpuhc.tables.read.table import Table, find_columns, series_text

_NAME_FILES = (".txt", ".gz", ".csv", ".tsv")


@dataclass(frozen=True)
class Roles:
    columns: list[str] | None = None
    label: str | None = None
    categories: list[str] = field(default_factory=list)
    annotated: list[str] = field(default_factory=list)
    weight: str | None = None
    # In place of `label` and `annotated`, where those are not columns of the input.
    names: list[str] | None = None
    annotations: Table | None = None

    @property
    def reserved(self) -> set[str | None]:
        return {*(self.columns or ()), *self.categories, *self.annotated, self.label, self.weight}

    @property
    def needs_table(self) -> bool:
        return bool(self.categories or self.annotated or self.label or self.weight)

    def names_of(self, count: int, items: str) -> list[str] | None:
        """The given names, which must be one for each of the items."""
        if self.names is None:
            return None
        names = self.names if any(self.names[count:]) else self.names[:count]
        if len(names) != count:
            raise ValueError(
                f"{keyword('label')} has {len(names):,} names for {count:,} {items}. "
                "Give one name for each, in their order, and no header."
            )
        return names


def find_roles(options: TableOptions, columns: list[str]) -> Roles:
    def found(keys: Any) -> list[str]:
        return [] if keys is None else find_columns(key_list(keys) or [], columns)

    label, annotate, weight = options.label, options.annotate, options.sample_weight
    names = _given_names(label, columns)
    annotations = frame_table(annotate) if is_frame(annotate) else None
    return Roles(
        None if options.columns is None else found(options.columns),
        None if label is None or names is not None else found([label])[0],
        found(options.categories),
        found(annotate) if annotations is None else [],
        found(weight)[0] if isinstance(weight, str) else None,
        names,
        annotations,
    )


def read_annotations(table: Table | None, roles: Roles, count: int) -> pd.DataFrame | None:
    """Numbers as numbers, and all else as categories. No cell is an error."""
    names = roles.annotated
    if roles.annotations is not None:
        table, names = roles.annotations, list(roles.annotations.columns)
    if table is None or not names:
        return None
    if table.length != count:
        raise ValueError(
            f"{keyword('annotate')} needs a value for each of the {count:,} items that are "
            f"clustered, in their order, but has {table.length:,}."
        )
    columns = {}
    for name in names:
        if table.is_vectors(name):
            raise ValueError(f"Column {quoted([name])} holds lists, which cannot be shown.")
        column = inspect_column(table, name)
        is_plain = column.kind in (NUMBER, CATEGORY, RANK) and not column.fault
        is_codes = column.kind == NUMBER and (
            name in roles.categories
            or identifiers.is_padded_codes(table, name)
            or identifiers.judge_column(table, name, column) == identifiers.IDENTIFIER
        )
        columns[name] = (
            column if is_plain and not is_codes else read_categories(table, name)
        ).series()
    return pd.DataFrame(columns)


def _given_names(label: Any, columns: list[str]) -> list[str] | None:
    """None where `label` is, or is meant to be, a column."""
    if isinstance(label, str):
        with suppress(ValueError):
            find_columns([label], columns)
            return None
        if not (os.path.exists(label) or Path(label).suffix.lower() in _NAME_FILES):
            return None
    if isinstance(label, str | os.PathLike):
        return read_lines(label)
    if not isinstance(label, Iterable):
        return None
    return series_text(pd.Series(list(label), dtype=object)).tolist()
