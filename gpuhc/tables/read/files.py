"""Opening a file by its extension."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from gpuhc.support.keywords import keyword
from gpuhc.tables.options import ReadOptions
from gpuhc.tables.read import limits
from gpuhc.tables.read.bulk import read_in_bulk
from gpuhc.tables.read.frames import frame_table
from gpuhc.tables.read.grid import Grid, decoded, read_text
from gpuhc.tables.read.layout import find_table
from gpuhc.tables.read.table import Table
from gpuhc.tables.read.workbook import read_worksheet

STANDARD_INPUT = "-"
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_NOT_TABLES = {".npz", ".json", ".jsonl", ".zip", ".tar", ".zst", ".pdf", ".html", ".pkl"}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_FOR_CELLS = ("decimal", "header", "skip_rows")


def read_table(path: str | os.PathLike[str], options: ReadOptions) -> Table | np.memmap[Any, Any]:
    """Read a table, or map a .npy file. The path "-" is standard input."""
    name = Path(Path(path).name.lower())
    is_compressed = name.suffix in _COMPRESSED
    suffix = Path(name.stem).suffix if is_compressed else name.suffix
    is_binary = suffix == ".npy" or suffix in _PARQUET
    if suffix in _NOT_TABLES or (is_binary and is_compressed):
        raise ValueError(
            f"A {suffix}{name.suffix * is_compressed} file cannot be clustered. Unpack it, or "
            "export it, to a CSV, TSV, Excel, Parquet or .npy file."
        )
    if is_binary:
        options.allow_only(f"a {suffix} file")
        return _map_array(path) if suffix == ".npy" else _read_parquet(path)

    if options.decimal not in (None, ".", ","):
        raise ValueError(
            f"The decimal mark is {keyword('decimal', '.')} or {keyword('decimal', ',')}, "
            f"not {options.decimal!r}."
        )
    spans = _row_spans(options.skip_rows)
    lay_out = partial(find_table, header=options.header, skip_rows=spans, decimal=options.decimal)
    if suffix in _WORKBOOKS:
        options.allow_only("a workbook", "sheet", *_FOR_CELLS)
        return lay_out(read_worksheet(_read_bytes(path), options.sheet, options.decimal))

    def read(content: bytes) -> tuple[Grid, Table]:
        grid = read_text(content, _one_character(options.separator), options.encoding)
        return grid, lay_out(grid)

    options.allow_only("a text file", "separator", "encoding", *_FOR_CELLS)
    content = _read_bytes(path)
    return (not (spans or options.encoding) and read_in_bulk(content, read)) or read(content)[1]


def read_lines(path: str | os.PathLike[str]) -> list[str]:
    return [line.strip() for line in decoded(_read_bytes(path))]


def _one_character(separator: str | None) -> str | None:
    if separator is None:
        return None
    separator = _SEPARATOR_NAMES.get(separator.lower(), separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"The separator is one character, tab or space, not {separator!r}.")
    return separator


def _row_spans(skip_rows: str | Iterable[int] | None) -> list[range]:
    if skip_rows is None:
        return []
    parts = skip_rows.split(",") if isinstance(skip_rows, str) else np.atleast_1d(list(skip_rows))
    spans = []
    for part in map(str, parts):
        ends = re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", part)
        if ends is None or not 1 <= int(ends[1]) <= int(ends[2] or ends[1]):
            raise ValueError(
                f"Rows are numbered from 1, as in {keyword('skip_rows', '1-3,10')}; "
                f"{part!r} is not a row."
            )
        spans.append(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
    return spans


def _read_bytes(path: str | os.PathLike[str]) -> bytes:
    if path == STANDARD_INPUT:
        return _read_within_limit(sys.stdin.buffer)
    with open(path, "rb") as file:
        limits.check_bytes(os.fstat(file.fileno()).st_size)
        unpack = _COMPRESSED.get(Path(path).suffix.lower())
        if unpack is None:
            return _read_within_limit(file)
        try:
            return _read_within_limit(unpack(file))
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"The file cannot be unpacked ({error}). Get it again.") from None


def _read_within_limit(stream: BinaryIO) -> bytes:
    blocks, size = [], 0
    while block := stream.read(1 << 24):
        size += len(block)
        limits.check_bytes(size)
        blocks.append(block)
    return b"".join(blocks)


def _map_array(path: str | os.PathLike[str]) -> np.memmap[Any, Any]:
    try:
        return np.lib.format.open_memmap(os.path.abspath(path), mode="r")
    except (ValueError, TypeError, EOFError, SyntaxError, OverflowError, TokenError) as error:
        raise ValueError(
            f"The file is not a whole .npy array of numbers ({error}). Write it with numpy.save."
        ) from None


def _read_parquet(path: str | os.PathLike[str]) -> Table:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ImportError("Reading Parquet needs PyArrow: pip install pyarrow") from None

    with open(path, "rb") as file:
        with _damage_in_parquet():
            metadata = pyarrow.parquet.read_metadata(file)
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        with _damage_in_parquet():
            # Nullable types keep whole numbers whole beside a missing value.
            frame = pd.read_parquet(file, dtype_backend="numpy_nullable")
    return replace(frame_table(frame), row_numbers=np.arange(1, len(frame) + 1))


@contextmanager
def _damage_in_parquet() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # damaged metadata raises errors of every kind
        raise ValueError(
            f"The file cannot be read as Parquet ({error}). Export it again."
        ) from None
