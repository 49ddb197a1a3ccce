"""A text file or a worksheet as a rectangle of cells, with nothing interpreted."""

from __future__ import annotations

import csv
import datetime
import io
import itertools
import json
import re
import warnings
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

from gpuhc.tables.read import limits
from gpuhc.tables.read.cells import TEXT, Cells, decimal_mark, quoted

_SEPARATORS = ",;\t|"
_SPACED_DECIMALS = re.compile(r'(?m)^[^",\n]*\d,\d+(?: +-?\d+(?:,\d+)?)+ *$')
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 30_000
_BLOCK_CELLS = 100_000


@dataclass(frozen=True)
class Grid:
    cells: Cells  # (rows, columns), without the spaces round each cell
    lengths: npt.NDArray[np.int64]  # (rows,) cells in each row before padding
    separator: str | None = None
    decimal: str | None = None  # set where the format fixes it
    notes: list[str] = field(default_factory=list)


def read_text(content: bytes, separator: str | None, encoding: str | None) -> Grid:
    line_ends = max(content.count(b"\n"), content.count(b"\r"))
    limits.check_shape(line_ends - 1, 1)
    # Named by its byte-order mark, or else UTF-8.
    encoding = encoding or json.detect_encoding(content)

    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(content), encoding=encoding, newline=None)

    try:
        separator = separator or _detect_separator(lines())
        # Runs of spaces count as one separator, so their number says little.
        separators = 0 if separator == " " else content.count(separator.encode())
        limits.check_room_for_cells(min(line_ends + separators, limits.MAX_CELLS))
        try:
            cells, lengths = _split(lines(), separator, strict=True)
        except csv.Error as error:
            # A space after a closing quote is harmless. A quote that swallows lines is not.
            try:
                cells, lengths = _split(lines(), separator, strict=False)
            except csv.Error:
                raise ValueError(str(error)) from None
    except UnicodeError:
        raise ValueError(
            f"The file is not text in the encoding {encoding}. Save it as CSV UTF-8, or name its "
            'encoding, such as encoding="cp1252" for Western European Windows.'
        ) from None
    except LookupError:
        raise ValueError(f"There is no text encoding called {encoding!r}.") from None
    commas_only_separate = separator == "," and b'"' not in content
    return Grid(cells, lengths, separator, "." if commas_only_separate else None)


def _detect_separator(text: io.TextIOWrapper) -> str:
    start = text.read(_SAMPLE_CHARACTERS).replace("\0", "").split("\n")
    sample = "\n".join(start[:-1][:_SAMPLE_LINES] if len(start) > 3 else start)
    candidates = [sign for sign in _SEPARATORS if sign in sample]
    if candidates == [","] and 2 * len(_SPACED_DECIMALS.findall(sample)) > sample.count("\n"):
        raise ValueError(
            "The commas could separate columns or mark decimals. "
            'Say what separates the columns: separator="," or separator="space".'
        )
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, candidates or [" "]) if sample else None
    if candidates and not (dialect and dialect.delimiter):
        raise ValueError(
            f"The columns could be separated by any of {quoted(candidates)}. "
            'Say which, such as separator=";".'
        )
    return (dialect and dialect.delimiter) or ","


def _split(
    lines: Iterable[str], separator: str, *, strict: bool
) -> tuple[Cells, npt.NDArray[np.int64]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    row_number = 0

    def rows() -> Iterable[list[str]]:
        nonlocal row_number
        for row in reader:
            if not strict and (reader.line_num > row_number + 1 or "\n" in "".join(row[-1:])):
                raise csv.Error("unclosed quote")
            row_number += 1
            yield row

    try:
        return _to_cells(rows())
    except csv.Error as error:
        raise csv.Error(
            f"Row {row_number + 1:,} has a quotation mark that is not closed, or a cell past the "
            f"limit of {limits.MAX_CELL_CHARACTERS:,} characters ({error}). Correct that row."
        ) from None


def _to_cells(rows: Iterable[list[str]]) -> tuple[Cells, npt.NDArray[np.int64]]:
    """Pack rows a block at a time: as Python strings they would take four times the memory."""
    blocks: list[Cells] = []
    lengths: list[int] = []
    pending: list[str] = []
    width = 0
    for row in rows:
        lengths.append(len(row))
        width = max(width, len(row))
        pending += row
        if len(pending) >= _BLOCK_CELLS:
            limits.check_shape(len(lengths) - 1, width)
            blocks.append(np.array(list(map(str.strip, pending)), TEXT))
            pending = []
    limits.check_shape(len(lengths) - 1, width)
    flat = np.concatenate([*blocks, np.array(list(map(str.strip, pending)), TEXT)])
    blocks.clear()
    row_lengths = np.array(lengths, np.int64)
    if flat.size == len(lengths) * width:
        return flat.reshape(len(lengths), width), row_lengths
    cells = np.zeros((len(lengths), width), TEXT)
    cells[np.arange(width) < row_lengths[:, None]] = flat
    return cells, row_lengths


def read_worksheet(content: bytes, sheet: str | None, decimal: str | None) -> Grid:
    import python_calamine as calamine

    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                limits.check_bytes(sum(part.file_size for part in archive.infolist()))
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [
            entry.name
            for entry in workbook.sheets_metadata
            if entry.visible == calamine.SheetVisibleEnum.Visible
            and entry.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        if sheet is not None and sheet not in workbook.sheet_names:
            raise ValueError(
                f"There is no sheet {sheet!r}. The sheets are {quoted(workbook.sheet_names, 20)}."
            )
        name, rows = _first_table(workbook, visible if sheet is None else [sheet])
    except (calamine.CalamineError, zipfile.BadZipFile, NotImplementedError) as error:
        way_out = (
            "Clear any stray cell far from the table, or save the table as CSV."
            if "Cell limit" in str(error)
            else "Save it again as .xlsx without a password, or, if it is text, name it .csv."
        )
        raise ValueError(f"The file cannot be read as a workbook ({error}). {way_out}") from None

    notes = []
    if rows and sheet is None and len(visible) > 1:
        others = quoted(other for other in visible if other != name)
        notes.append(f'Read the sheet {name!r}. Choose one of {others} with sheet="NAME".')
    # Only numbers that were typed as text have a decimal mark of their own.
    typed = [cell for cell in itertools.chain.from_iterable(rows) if isinstance(cell, str)]
    decimal = decimal or decimal_mark(np.array(typed, TEXT), comma_is_likely=False)
    cells, lengths = _to_cells([_cell_text(cell, decimal) for cell in row] for row in rows)
    return Grid(cells, lengths, decimal=decimal, notes=notes)


def _first_table(workbook: Any, names: list[str]) -> tuple[str, list[list[Any]]]:
    """The first sheet with cells. One that has only lines of text, as a cover has, comes last."""
    cover: tuple[str, list[list[Any]]] | None = None
    for name in names:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            worksheet = workbook.get_sheet_by_name(name)
        if worksheet.end is None:
            continue
        limits.check_shape(worksheet.end[0], worksheet.end[1] + 1)
        rows = worksheet.to_python(skip_empty_area=False)
        filled = ([cell for cell in row if cell != ""] for row in rows)
        if any(len(row) > 1 or not isinstance(row[0], str) for row in filled if row):
            return name, rows
        cover = cover or (name, rows)
    return cover or ("", [])


def _cell_text(cell: object, decimal: str | None) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ")
    return str(cell)
