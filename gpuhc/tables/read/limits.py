"""How large a table in a text file, workbook or Parquet file may be. A .npy file has no limit."""

from __future__ import annotations

from gpuhc.support.settings import format_bytes, free_host_memory

MAX_BYTES = 4_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 250_000_000
MAX_CELL_CHARACTERS = 131_072  # also the default limit of Python's csv module
MAX_INDICATOR_CATEGORIES = 1_000

# Text, then the number, then its scaled copy, with room for packing the text.
_BYTES_PER_CELL = 40
_SURELY_FITS = 50_000_000  # bytes
_WAY_OUT = "Save the numbers with numpy.save and give the .npy file, which is read in place."


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"The file holds more than the limit of {MAX_BYTES:,} bytes. {_WAY_OUT}")


def check_shape(rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(f"The table has more than the limit of {limit:,} {unit}. {_WAY_OUT}")


def check_room_for_cells(count: int) -> None:
    check_memory(count * _BYTES_PER_CELL, "Reading the table", _WAY_OUT)


def check_memory(size: int, purpose: str, way_out: str) -> None:
    """The system may grant more than it has, and then end the process without a word."""
    if size > _SURELY_FITS and size > (free := free_host_memory()):
        raise MemoryError(
            f"{purpose} needs about {format_bytes(size)}, and {format_bytes(free)} is free. "
            + way_out
        )
