"""Columns whose every cell is a whole vector: an embedding, or a fingerprint such as 01100101."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.tables.read import limits
from gpuhc.tables.read.cells import cell_text, is_missing, is_vector, quoted
from gpuhc.tables.read.table import LIST_TYPES, Table

_BITS = re.compile("[01]{3,}")
_NUMBERS = ("floating", "integer", "float", "boolean")


def holds_vectors(table: Table, name: str, *, expects_bits: bool) -> bool:
    """Short strings of bits could as well be numbers, so count only where bits are expected."""
    if not table.is_untyped(name) or not (sample := table.sample(name)):
        return False
    if isinstance(sample[0], LIST_TYPES):
        sample = [cell for cell in sample if isinstance(cell, LIST_TYPES) and len(cell)] or sample
        first = np.asarray(sample[0], object)
        if first.ndim != 1 or not pd.api.types.infer_dtype(first).endswith(_NUMBERS):
            return False
        # Whole numbers in lists of many lengths are codes, such as tokens.
        is_float = np.asarray(sample[0]).dtype.kind == "f"
        return is_float or len({np.size(cell) for cell in sample}) == 1
    if expects_bits and isinstance(sample[0], str | int):
        texts = list(map(cell_text, sample))
        lengths = [len(text) for text in texts if _BITS.fullmatch(text)]
        if len(lengths) > len(texts) / 2 and lengths.count(lengths[0]) >= len(lengths) / 2:
            return True
    return all(isinstance(cell, str) and is_vector(cell) for cell in sample[:10])


def read_vectors(table: Table, name: str, width: int | None = None) -> np.ndarray[Any, Any]:
    """(rows, width), in the cells' own type. A missing cell gives a row of NaN."""
    cells = table.columns[name].tolist()

    def refuse(row: int, problem: str) -> ValueError:
        return ValueError(f"In {table.place(row)}, column {quoted([name])}, {problem}. Correct it.")

    vectors: dict[int, Any] = {}
    for row, cell in enumerate(cells):
        try:
            vector = _vector(cell)
        except (ValueError, TypeError):
            raise refuse(row, f"{quoted([cell])} is not a list of numbers or of bits") from None
        if vector.size:
            vectors[row] = vector
    lengths = np.array([len(vector) for vector in vectors.values()], np.int64)
    width = width or int(np.bincount(lengths, minlength=1).argmax())
    for row, vector in vectors.items():
        if len(vector) != width:
            raise refuse(row, f"the cell has {len(vector):,} values where {width:,} are usual")
    types = {vector.dtype for vector in vectors.values()}
    dtype = np.result_type(*types, *[np.dtype(np.float32)] * (len(vectors) < len(cells)))
    size = len(cells) * width * dtype.itemsize
    limits.check_memory(size, f"Column {quoted([name])} as a matrix", "Give it as a .npy file.")
    matrix = np.empty((len(cells), width), dtype)
    for row in range(len(cells)):
        matrix[row] = vectors.get(row, np.nan)
    return matrix


def _vector(cell: Any) -> np.ndarray[Any, Any]:
    """Empty for a missing cell."""
    if not isinstance(cell, LIST_TYPES):
        text = "" if pd.isna(cell) else cell_text(cell)
        if is_missing(text):
            return np.empty(0)
        if not text.strip("01"):
            return np.frombuffer(text.encode(), np.uint8) == ord("1")
        if text[0] + text[-1] != "[]":
            raise ValueError(text)
        cell = np.array(text[1:-1].replace(",", " ").split(), np.float64)
    vector = np.asarray(cell)
    if vector.ndim != 1:
        raise ValueError(cell)
    return vector if vector.dtype.kind in "biuf" else vector.astype(np.float64)
