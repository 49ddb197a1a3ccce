"""The parts of a tree in an earlier format, as the present format has them."""

from typing import Any

import pandas as pd

from gpuhc.tables.prepare.points import is_embedding
from gpuhc.tree.storage.parts import saved_encoding


def migrate(version: int, parts: dict[str, Any]) -> dict[str, Any]:
    return _from_format_1(parts) if version == 1 else parts


def _from_format_1(parts: dict[str, Any]) -> dict[str, Any]:
    """It has no cut. Its `table.carried` is read, but never becomes an annotation."""
    values = parts["table.values"]
    if isinstance(values, pd.DataFrame):
        values = values.infer_objects()  # whole numbers and flags were coded like text
    encoding = saved_encoding(parts)
    return parts | {
        "table.values": values,
        "table.embedded": encoding is not None and is_embedding(encoding, is_unit=False),
        "cut.rule": None,
        "cut.labels": None,
        "cut.titles": [],
    }
