"""A worksheet as a rectangle of cells that keep their types: numbers, dates, flags and text."""

from __future__ import annotations

import io
import warnings
import zipfile
from typing import Any

import numpy as np

from gpuhc.support.keywords import keyword
from gpuhc.tables.read import limits
from gpuhc.tables.read.cells import TEXT, decimal_mark, quoted
from gpuhc.tables.read.grid import Grid

_WHOLE_LIMIT = 1e15  # a spreadsheet keeps 15 digits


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
        notes.append(f"Read the sheet {name!r}. Choose one of {others} with {keyword('sheet')}.")
    flat, width = [_tidied(cell) for row in rows for cell in row], len(rows[0]) if rows else 0
    # Only numbers that were typed as text have a decimal mark.
    texts = np.array([cell for cell in flat if isinstance(cell, str)], TEXT)
    return Grid(
        np.fromiter(flat, object, len(flat)).reshape(len(rows), width),
        np.full(len(rows), width),
        decimal=decimal or decimal_mark(texts, comma_is_likely=False),
        notes=notes,
    )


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


def _tidied(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _WHOLE_LIMIT:
        return int(cell)
    return cell.strip() if isinstance(cell, str) else cell
