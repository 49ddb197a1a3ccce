"""Input that its owner may change after the tree is built: copied if small, and else watched."""

from __future__ import annotations

import mmap
from dataclasses import fields
from typing import Any

import numpy as np
import xxhash

from gpuhc.support.validation import is_sparse
from gpuhc.tables.prepare.matrices import blocks, to_host
from gpuhc.tables.prepare.prepared import PreparedTable

LARGEST_COPY = 16 * 2**20  # bytes


def copy_if_small(matrix: Any) -> Any:
    if sum(part.nbytes for part in _parts(matrix)) > LARGEST_COPY:
        return matrix
    return np.array(matrix) if isinstance(matrix, np.ndarray) else matrix.copy()


class WatchedTable(PreparedTable):
    """Refuses to hand out its points or values once the matrix behind them has changed."""

    def watch(self, matrix: Any) -> None:
        vars(self).setdefault("_watch", _Watch(matrix))

    def __getattribute__(self, name: str) -> Any:
        if name in ("points", "values") and "_watch" in vars(self):
            vars(self)["_watch"].check()
        return super().__getattribute__(name)


def watched(table: PreparedTable, matrix: Any) -> PreparedTable:
    values = None if table.values is None else table.values.iloc[:, 0].to_numpy()
    if not (_shares_memory(table.points, matrix) or _shares_memory(values, matrix)):
        return table
    guarded = WatchedTable(**{field.name: getattr(table, field.name) for field in fields(table)})
    guarded.watch(matrix)
    return guarded


class _Watch:
    def __init__(self, matrix: Any) -> None:
        self._matrix = base = matrix
        self._name = "The array"
        while isinstance(base, np.ndarray):
            self._name, base = getattr(base, "filename", None) or self._name, base.base
        self._file = base if isinstance(base, mmap.mmap) and _size_of(base) else None
        self._size, self._checksum = _size_of(self._file), _checksum(matrix)

    def check(self) -> None:
        # The size comes first: reading past the end of a mapped file ends the process.
        if _size_of(self._file) < self._size or _checksum(self._matrix) != self._checksum:
            raise ValueError(
                f"{self._name} has changed since it was clustered, and the tree holds no copy of "
                "so large an input. Put the data back, or build the tree again."
            )


def _parts(matrix: Any) -> list[Any]:
    return [matrix.data, matrix.indices, matrix.indptr] if is_sparse(matrix) else [matrix]


def _shares_memory(part: Any, matrix: Any) -> bool:
    if part is None or part is matrix:
        return part is not None
    pairs = ((a, b) for a in _parts(part) for b in _parts(matrix))
    return any(
        isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.may_share_memory(a, b)
        for a, b in pairs
    )


def _size_of(file: mmap.mmap | None) -> int:
    try:
        return 0 if file is None else file.size()
    except (OSError, ValueError):  # memory with no file behind it
        return 0


def _checksum(matrix: Any) -> int:
    digest = xxhash.xxh3_64()
    for part in _parts(matrix):
        part = part.T if part.flags.f_contiguous else part
        is_whole = isinstance(part, np.ndarray) and part.flags.c_contiguous
        for _, block in [(None, part)] if is_whole else blocks(part.reshape(len(part), -1)):
            digest.update(np.ascontiguousarray(to_host(block)).data)
    return digest.intdigest()
