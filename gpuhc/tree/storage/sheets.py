"""Tables as CSV, Excel or Parquet files, in which users' text stays text."""

from __future__ import annotations

import csv
import datetime
import decimal
import io
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from gpuhc.support.output import FORMULA_PATTERN, atomic_write, spreadsheet_text
from gpuhc.tables.read.cells import TEXT, quoted
from gpuhc.tables.read.table import column_names

WORKBOOK, PARQUET = (".xlsx",), (".parquet", ".pq")
_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
_BLOCK_CELLS = 200_000
# In cells that each follow a NUL, any that is not plainly safe.
_SUSPECT = re.compile(rf"\0(?!-[0-9.]*(?:e-?[0-9]+)?\0)(?:{FORMULA_PATTERN})")
# Excel's limits.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _LARGEST_WHOLE = 2**20 - 1, 2**14, 2**15 - 1, 10**15
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


@dataclass(frozen=True)
class Sheet:
    """Headers may be empty or repeated. A column is a NumPy array or a pandas Series."""

    headers: Sequence[str]
    columns: Sequence[Any]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Sheet:
        return cls(list(map(str, frame.columns)), [column for _, column in frame.items()])

    def blocks(self) -> Any:
        """The columns as lists, a few rows at a time, with None for a missing value."""
        step = max(1, _BLOCK_CELLS // len(self.columns))
        for start in range(0, len(self.columns[0]), step):
            yield [_values(column[start : start + step]) for column in self.columns]


def table_format(path: str | os.PathLike[str]) -> str:
    """The extension, checked before any work is done for the file."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_SEPARATORS, *WORKBOOK, *PARQUET):
        raise ValueError(f"Cannot write {path}: a table's name ends in .csv, .xlsx or .parquet.")
    if suffix in PARQUET:
        try:
            import pyarrow  # noqa: F401
        except ImportError:
            raise ImportError("Writing Parquet needs PyArrow: pip install pyarrow") from None
    return suffix


def write_sheets(path: str | os.PathLike[str], sheets: Mapping[str, Sheet]) -> None:
    """A workbook holds all the sheets, and another format the first."""
    suffix, first = table_format(path), next(iter(sheets.values()))
    with atomic_write(path) as draft:
        if suffix in WORKBOOK:
            _write_workbook(draft, sheets)
        elif suffix in PARQUET:
            _write_parquet(draft, first)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                write_csv(file, first, _SEPARATORS[suffix])


def write_csv(file: TextIO, sheet: Sheet, separator: str = ",") -> None:
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerow(inert(list(sheet.headers)))
    are_numbers = [column.dtype.kind in "biuf" for column in sheet.columns]
    for block in sheet.blocks():
        kinds = zip(block, are_numbers, strict=True)
        writer.writerows(zip(*(c if plain else inert(c) for c, plain in kinds), strict=True))


def inert(cells: list[Any]) -> list[str]:
    """`spreadsheet_text` of each cell. One search clears a block that needs none."""
    texts = ["" if cell is None else str(cell) for cell in cells]
    joined = "\0".join(["", *texts, ""])
    if joined.count("\0") == len(texts) + 1 and "\r" not in joined and not _SUSPECT.search(joined):
        return texts
    # Before Python 3.13, csv leaves a lone carriage return unquoted.
    return [spreadsheet_text(text.replace("\r\n", "\n").replace("\r", "\n")) for text in texts]


def _values(column: Any) -> list[Any]:
    values: list[Any] = column.tolist()
    if column.dtype != TEXT:
        for row in np.flatnonzero(pd.isna(column)).tolist():
            values[row] = None
    return values


def _write_parquet(path: Path, sheet: Sheet) -> None:
    import pyarrow.parquet

    def array(column: Any) -> Any:
        try:
            return pyarrow.array(column.tolist() if column.dtype == TEXT else pd.Series(column))
        except (pyarrow.ArrowException, OverflowError):  # a workbook's column may mix types
            return pyarrow.array([None if cell is None else str(cell) for cell in _values(column)])

    table = pyarrow.table(list(map(array, sheet.columns)), names=column_names(sheet.headers))
    with path.open("wb") as file:
        pyarrow.parquet.write_table(table, file)


def _write_workbook(path: Path, sheets: Mapping[str, Sheet]) -> None:
    import xlsxwriter

    for sheet in sheets.values():
        if len(sheet.columns[0]) > _MOST_ROWS or len(sheet.columns) > _MOST_COLUMNS:
            raise ValueError(
                f"A workbook holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. "
                "Write a .csv or .parquet file."
            )
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        workbook = xlsxwriter.Workbook(content := io.BytesIO(), options)
        for name, sheet in sheets.items():
            _fill(workbook, workbook.add_worksheet(name), sheet)
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    path.write_bytes(content.getbuffer())


def _fill(workbook: Any, worksheet: Any, sheet: Sheet) -> None:
    dates = {kind: workbook.add_format({"num_format": f}) for kind, f in _DATE_FORMATS.items()}

    def write(row: int, column: int, cell: Any) -> None:
        kind = next((kind for kind in dates if isinstance(cell, kind)), None)
        if isinstance(cell, bool):
            worksheet.write_boolean(row, column, cell)
        elif _is_excel_number(cell):
            worksheet.write_number(row, column, cell)
        elif kind and getattr(cell, "tzinfo", None) is None and getattr(cell, "year", 1900) >= 1900:
            at_midnight = kind is datetime.datetime and cell.time() == datetime.time()
            worksheet.write_datetime(
                row, column, cell, dates[datetime.date if at_midnight else kind]
            )
        elif len(text := str(cell)) > _MOST_CHARACTERS:
            raise ValueError(
                f"Row {row + 1:,} of column {quoted([sheet.headers[column]])} is past a workbook's "
                f"limit of {_MOST_CHARACTERS:,} characters. Write a .csv or .parquet file."
            )
        elif text.startswith("<r>"):  # XlsxWriter would take it for its own XML
            worksheet.write_rich_string(row, column, "<", "r", text[2:])
        elif text:
            worksheet.write_string(row, column, text)

    worksheet.set_row(0, None, workbook.add_format({"bold": True}))
    worksheet.freeze_panes(1, 0)
    worksheet.autofilter(0, 0, len(sheet.columns[0]), len(sheet.columns) - 1)
    for column, (header, cells) in enumerate(zip(sheet.headers, sheet.columns, strict=True)):
        longest = max((len(str(cell)) for cell in _values(cells[:100])), default=0)
        width = min(longest, 12 if cells.dtype.kind == "f" else 60)
        worksheet.set_column(column, column, max(width, min(len(header), 40) + 2) + 2)
        write(0, column, header)
    rows = (row for block in sheet.blocks() for row in zip(*block, strict=True))
    for row, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells):
            if cell is not None:
                write(row, column, cell)


def _is_excel_number(cell: Any) -> bool:
    """Excel has no infinity, and would round a long identifier."""
    if isinstance(cell, float | decimal.Decimal):
        return bool(np.isfinite(float(cell)))
    return isinstance(cell, int) and abs(cell) < _LARGEST_WHOLE
