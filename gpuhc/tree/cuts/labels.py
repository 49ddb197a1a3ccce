"""Labels from the user, read as a cut."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.support.validation import on_host


class Labels(NamedTuple):
    codes: HostArray  # by leaf, from 1 to k or 0
    numbers: HostArray  # the label of each code from 1
    titles: dict[int, str]  # where the labels were text


def is_array(k: object) -> bool:
    return isinstance(k, list | tuple | range) or bool(getattr(k, "shape", ()))


def several_cuts(k: Any, n_rows: int) -> Sequence[Any] | None:
    """The cuts in a list of k, or in columns of labels. None if it is one k, or one cut's labels.

    As many numbers as there are rows are labels, unless they are a plain list with no repeats.
    """
    if not is_array(k):
        return None
    if len(shape := getattr(k, "shape", ())) == 2:
        return list(_as_array(k).T)
    if len(k) == 0:
        raise ValueError("The list of k is empty. Give at least one.")
    items = _as_array(k).tolist() if shape else list(k)
    if any(is_array(item) or hasattr(item, "codes") for item in items[:100]):
        return items
    is_counts = all(type(item) is not str and item for item in items) and len(set(items)) == len(k)
    return items if is_counts and (len(k) != n_rows or not shape) else None


def read_labels(labels: Any, kept: HostArray) -> Labels:
    """Whole numbers keep their values. Texts are numbered as they appear, and become the titles."""
    given = _as_array(labels)
    if given.shape != kept.shape:
        raise ValueError(
            f"Give one k, or a label for each of the {len(kept):,} input rows. "
            f"The shape here is {given.shape}."
        )
    column = pd.Series(given[kept]).infer_objects()
    if column.dtype.kind not in "iuf":
        codes, texts = pd.factorize(column)
        numbers = np.arange(1, len(texts) + 1)
        return Labels(codes + 1, numbers, dict(enumerate(map(str, texts), 1)))
    values = column.fillna(0).to_numpy()
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    for value in values[(whole != values) | (whole < 0)][:1]:
        hint = " scikit-learn counts from 0, so add 1 to its labels." if value == -1 else ""
        raise ValueError(
            f"A label is a whole number from 1, or 0 for no cluster, not {value}.{hint}"
        )
    numbers, codes = np.unique(np.append(0, whole), return_inverse=True)
    return Labels(codes[1:], numbers[1:], {})


def _as_array(values: Any) -> HostArray:
    is_plain = isinstance(values, list | tuple | range) or hasattr(values, "to_numpy")
    return np.asarray(values) if is_plain or isinstance(values, np.ndarray) else on_host(values)
