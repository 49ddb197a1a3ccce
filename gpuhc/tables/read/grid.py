"""A text file as a rectangle of cells, with nothing interpreted."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt

from gpuhc.support.keywords import keyword
from gpuhc.tables.read import limits
from gpuhc.tables.read.cells import TEXT, Cells, quoted

_SEPARATORS = ",;\t|"
_SPACED_DECIMALS = re.compile(r'[^",]*\d,\d+( +-?\d+(,\d+)?)+ *')  # 1,5 2,5
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 30_000
_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Grid:
    cells: Cells  # (rows, columns), without the spaces round each cell; "" where empty
    lengths: npt.NDArray[np.int64]  # (rows,) cells in each row before padding
    separator: str | None = None
    decimal: str | None = None  # set where the format fixes it
    notes: list[str] = field(default_factory=list)


def decoded(content: bytes, encoding: str | None = None) -> Iterator[str]:
    """The lines, in the encoding that a byte-order mark names, or else in UTF-8."""
    encoding = encoding or json.detect_encoding(content)
    try:
        yield from io.TextIOWrapper(io.BytesIO(content), encoding=encoding, newline=None)
    except UnicodeError:
        raise ValueError(
            f"The file is not text in the encoding {encoding}. Save it as UTF-8, or name its "
            f"encoding, such as {keyword('encoding', 'cp1252')} for Western European Windows."
        ) from None
    except LookupError:
        raise ValueError(f"There is no text encoding called {encoding!r}.") from None


def read_text(content: bytes, separator: str | None, encoding: str | None) -> Grid:
    line_ends = content.count(b"\n") or content.count(b"\r")
    limits.check_shape(line_ends - 1, 1)
    separator = separator or _detect_separator(decoded(content, encoding))
    # Runs of spaces count as one separator, so their number says little.
    separators = 0 if separator == " " else content.count(separator.encode())
    limits.check_room_for_cells(min(line_ends + separators, limits.MAX_CELLS))
    cells, lengths = _to_cells(_rows(decoded(content, encoding), separator))
    commas_only_separate = separator == "," and b'"' not in content
    return Grid(cells, lengths, separator, "." if commas_only_separate else None)


def _detect_separator(lines: Iterable[str]) -> str:
    first = (line[:_SAMPLE_CHARACTERS] for line in itertools.islice(lines, _SAMPLE_LINES))
    sample = "".join(first).replace("\0", "")[:_SAMPLE_CHARACTERS]
    if len(sample) == _SAMPLE_CHARACTERS and sample.count("\n") > 2:
        sample = sample.rpartition("\n")[0]
    candidates = [sign for sign in _SEPARATORS if sign in sample]
    if candidates == [","] and _SPACED_DECIMALS.fullmatch(sample.rstrip().rpartition("\n")[2]):
        candidates.append(" ")
    elif len(candidates) == 1:
        return candidates[0]
    elif sample:
        import clevercsv

        dialect = clevercsv.Detector().detect(sample, candidates or [" "])
        if dialect and dialect.delimiter:
            return dialect.delimiter
    if not candidates:
        return ","
    raise ValueError(
        f"The columns could be separated by any of {quoted(candidates)}. "
        f"Say which, such as {keyword('separator', candidates[-1])}."
    )


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """A space after a closing quote is harmless, but a stray quote must not swallow lines."""
    ahead, behind = itertools.tee(itertools.chain(lines, ["\n"]))
    reader = csv.reader(ahead, delimiter=separator, skipinitialspace=True)
    rows_read = lines_read = 0
    try:
        for row in reader:
            lines_read, line = lines_read + 1, next(behind)
            if reader.line_num > lines_read:
                spanned = [line, *itertools.islice(behind, reader.line_num - lines_read)]
                next(csv.reader(spanned, reader.dialect, strict=True))
                lines_read = reader.line_num
            rows_read += 1
            yield row
    except csv.Error as error:
        raise ValueError(
            f"Row {rows_read + 1:,} has a quotation mark that is not closed, or a cell past the "
            f"limit of {limits.MAX_CELL_CHARACTERS:,} characters ({error}). Correct that row."
        ) from None


def _to_cells(rows: Iterator[list[str]]) -> tuple[Cells, npt.NDArray[np.int64]]:
    """Pack rows a block at a time: as Python strings they would take four times the memory."""
    blocks: list[Cells] = []
    lengths: list[int] = []
    width = 0
    while pending := list(itertools.islice(rows, _BLOCK_ROWS)):
        lengths += map(len, pending)
        widest = max(lengths[-len(pending) :])
        width = max(width, widest)
        limits.check_shape(len(lengths) - 2, width)
        padded = (
            row if len(row) == widest else row + [""] * (widest - len(row)) for row in pending
        )
        flat = list(map(str.strip, itertools.chain.from_iterable(padded)))
        blocks.append(np.array(flat, TEXT).reshape(len(pending), widest))
    limits.check_room_for_cells(len(lengths) * width - sum(lengths))
    # By column, which is how the cells are read.
    cells, stop = np.zeros((len(lengths), width), TEXT, order="F"), len(lengths)
    while blocks:
        block = blocks.pop()
        cells[stop - len(block) : stop, : block.shape[1]] = block
        stop -= len(block)
    return cells, np.array(lengths, np.int64)
