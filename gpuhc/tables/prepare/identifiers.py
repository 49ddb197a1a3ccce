"""Columns that name the rows or date them, and so must not be clustered as measurements."""

from __future__ import annotations

import re

import numpy as np

from gpuhc.tables.prepare.columns import WORDS, Column, inspect_column
from gpuhc.tables.prepare.encoding import FLAG, NUMBER, Floats
from gpuhc.tables.read import headings
from gpuhc.tables.read.cells import TEXT, cell_text, is_vector, read_numbers
from gpuhc.tables.read.headings import SURELY
from gpuhc.tables.read.table import Table

IDENTIFIER, DATES, UNCLEAR = "an identifier", "dates", "unclear"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[.]?"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}"
    rf"|\d\d?[- ]{_MONTH}[- ](\d\d){{1,2}}|{_MONTH} \d\d?, \d{{4}})([ T][\d:.+ APMZ-]+)?"
)
_SERIAL_DAYS = (25_569, 54_789)  # as a spreadsheet numbers 1970 to 2050
_FEW_ROWS = 10  # among fewer, values are distinct or in order by chance
_MANY_COLUMNS = 100  # among more, such as genes or words, a header looks like anything by chance


def judge_column(table: Table, name: str, column: Column) -> str | None:
    """IDENTIFIER, DATES or UNCLEAR; None for a column that may be a variable."""
    if len(table.columns) == 1 or table.is_vectors(name):
        return None
    header = table.header(name)
    meaning = SURELY if _is_unnamed_first(table, name) else headings.names_things(header)
    if column.kind == WORDS and all(_DATE.fullmatch(cell_text(c)) for c in table.sample(name)):
        return DATES if table.sample(name) else None
    if column.kind != NUMBER or (column.fault and meaning == SURELY):
        is_names = meaning == SURELY and column.kind != FLAG
        return IDENTIFIER if is_names and (column.fault or is_distinct(table, name)) else None
    if (np.floor(top := column.values[:_FEW_ROWS]) < top).any():
        return None
    values = column.values[np.isfinite(column.values)].astype(np.float64)
    if not values.size or column.unit or (values != np.floor(values)).any():
        return None
    if meaning == SURELY:
        return None if headings.is_a_thing(header) and values.max() <= 1 else IDENTIFIER
    if _are_dates(values, header):
        return DATES
    verdict = _judge_whole_numbers(values, header, meaning, name == next(iter(table.columns)))
    return None if verdict == UNCLEAR and len(table.columns) > _MANY_COLUMNS else verdict


def _judge_whole_numbers(
    values: Floats, header: str, meaning: str | None, is_first: bool
) -> str | None:
    least, greatest = values.min(), values.max()
    if least < 0 or not (meaning or is_first or least >= 1e15):
        return None
    if least >= 1e15:
        return IDENTIFIER  # more digits than any measurement has
    is_distinct = len(np.unique(values)) == len(values)
    digits = len(str(int(least))) * (len(str(int(least))) == len(str(int(greatest))))
    if meaning:
        if digits >= 5 or (is_first and is_distinct):
            return IDENTIFIER
        return None if greatest < 100 and not is_distinct else UNCLEAR
    steps = np.diff(values)
    is_coordinate = len(header) == 1 and header.islower()
    if len(values) >= _FEW_ROWS and (steps == 1).all() and not is_coordinate:
        return IDENTIFIER if least <= 1 or least >= 1000 else None
    # An amount this large is rounded, and seldom is a table sorted by one with no names beside it.
    is_exact = is_distinct and (values % 10 > 0).mean() > 1 / 2
    is_sorted = len(values) >= 2 * _FEW_ROWS and least >= 1000 and (steps > 0).all()
    if is_sorted and headings.words_of(header)[-1:] == ["year"]:
        return IDENTIFIER
    is_acronym = header.isupper() and header.isalpha() and len(header) <= 4 and greatest >= 1e5
    return UNCLEAR if is_exact and (digits >= 10 or is_sorted or is_acronym) else None


def _are_dates(values: Floats, header: str) -> bool:
    """20240131 under any header; 202401, or a count of days or seconds, under one about time."""

    def are_months(months: Floats) -> bool:
        in_range = months.min() >= 190001 and months.max() <= 210012
        return bool(in_range and ((months - 1) % 100 < 12).all())

    if are_months(values // 100) and ((values - 1) % 100 < 31).all():
        return True
    if not headings.is_about_time(header):
        return False
    are_days = _SERIAL_DAYS[0] <= values.min() and values.max() <= _SERIAL_DAYS[1]
    is_called_date = headings.words_of(header)[-1] == "date"
    return bool(is_called_date or are_days or are_months(values) or values.min() > 6e8)


def is_padded_codes(table: Table, name: str) -> bool:
    """Postcodes and article numbers such as 007, whose leading zeros no measurement has."""
    if not table.is_untyped(name):
        return False
    if any(mark in cell_text(cell) for cell in table.sample(name) for mark in ".,"):
        return False
    cells = table.text(name)
    if not (np.strings.startswith(cells, "0") & (cells != "0")).any():
        return False
    texts = set(cells.tolist())
    digits = set(filter(str.isdigit, texts))
    if not any(text[0] == "0" for text in digits - {"0"}) or re.search("[.,]", "".join(texts)):
        return False
    lengths = set(map(len, digits))
    is_first = name == next(iter(table.columns))
    return (len(lengths) == 1 and min(lengths) > 2) or (is_first and is_distinct(table, name))


def is_text(table: Table, name: str) -> bool:
    column = table.columns[name]
    if not table.is_untyped(name) or not (sample := table.sample(name)):
        return False
    if not isinstance(column, np.ndarray) and not isinstance(sample[0], str):
        return False
    cells = np.array(list(map(cell_text, sample)), TEXT)
    return not is_vector(cells[0]) and not read_numbers(cells, table.decimal).mostly_numbers


def is_distinct(table: Table, name: str) -> bool:
    """Nearly so: two customers can share a name."""
    cells = table.text(name) if table.columns[name].dtype == object else table.columns[name]
    return len(set(cells.tolist())) >= 0.9 * table.length


def find_label(
    table: Table,
    candidates: list[str],
    *,
    takes_categories: bool = False,
    prefers_text: bool = False,
) -> str | None:
    """The column that names the rows: an unnamed first one, distinct text, or an identifier."""
    if not candidates or len(table.columns) == 1:
        return None
    first = next(iter(table.columns))
    if _is_unnamed_first(table, candidates[0]):
        return first
    if table.index is not None and table.index.dtype.kind not in "iu":
        return None
    identifiers = (
        name
        for name in candidates
        if (name == first or headings.names_things(table.header(name)))
        and judge_column(table, name, inspect_column(table, name)) == IDENTIFIER
        and is_distinct(table, name)
    )
    if takes_categories:
        # In a handful of rows, a category can be distinct by chance.
        is_sure = table.row_numbers is not None or table.length >= _FEW_ROWS
        candidates = [first] if first in candidates and is_sure else []
    for name in candidates:
        if (is_text(table, name) or is_padded_codes(table, name)) and is_distinct(table, name):
            if name == first or prefers_text:
                return name
            # Such text is often personal, and names are kept with the tree.
            declared = (n for n in identifiers if headings.names_things(table.header(n)) == SURELY)
            return next(declared, name)
    return next(identifiers, None)


def find_text(table: Table, candidates: list[str]) -> str | None:
    """The column with the most words, which is what an embedding beside it stands for."""

    def spaces(name: str) -> int:
        return sum(cell_text(cell).count(" ") for cell in table.sample(name))

    def varies(name: str) -> bool:
        return 2 * len(set(sample := table.sample(name))) > len(sample)

    texts = [name for name in candidates if is_text(table, name) and varies(name)]
    return max((name for name in texts if spaces(name)), key=spaces, default=None)


def _is_unnamed_first(table: Table, name: str) -> bool:
    return (
        table.headers is not None and not table.header(name) and name == next(iter(table.columns))
    )
