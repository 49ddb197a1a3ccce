"""Any input as one of two things: a table of named columns, or a bare matrix."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from gpuhc.support.validation import is_sparse
from gpuhc.tables.options import ReadOptions
from gpuhc.tables.prepare.matrices import to_matrix
from gpuhc.tables.read.files import read_table
from gpuhc.tables.read.frames import array_table, frame_table, is_frame
from gpuhc.tables.read.table import Table


def as_source(data: Any, **reading: Any) -> Any:
    """A Table, or a NumPy, sparse or CuPy array of numbers. The keywords are ReadOptions'."""
    options = ReadOptions(**reading)
    if isinstance(data, str | os.PathLike):
        data = read_table(data, options)
    else:
        options.allow_only("data that is not a file")
    if isinstance(data, Table) or (is_sparse(data) and data.ndim == 2 and data.dtype.kind != "c"):
        return data  # a sparse matrix as it is: its repeated entries may be a fault
    is_list = isinstance(data, list | tuple) and len(data) > 0
    if is_frame(data) or (is_list and isinstance(data[0], dict)):
        return frame_table(data)
    try:
        matrix = to_matrix(data)
    except ValueError:
        raise ValueError("The rows have different lengths. Give each one every column.") from None
    if matrix.ndim not in (1, 2):
        raise (ValueError if matrix.ndim else TypeError)(
            "Give a table of rows and columns (an array, a data frame or a file's path), not "
            + (f"an array of shape {matrix.shape}." if matrix.ndim else f"{type(data).__name__}.")
        )
    if matrix.dtype.kind == "c":
        raise TypeError("The numbers are complex. Give their real and imaginary parts as columns.")
    if matrix.dtype.kind in "biuf":
        return matrix
    if matrix.dtype.names:
        return frame_table(np.asarray(matrix))
    return array_table(matrix)
