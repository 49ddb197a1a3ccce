"""What a caller asks of reading a file, and of turning its table into points."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from gpuhc.support.keywords import keyword

ColumnKey = str | int
ColumnKeys = ColumnKey | Iterable[ColumnKey]


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a matter to the file."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: str | Iterable[int] | None = None
    encoding: str | None = None
    sheet: str | None = None

    def allow_only(self, source: str, *names: str) -> None:
        for name in READ_KEYWORDS:
            if name not in names and getattr(self, name) is not None:
                raise ValueError(
                    f"The option {keyword(name)} does not apply to {source}. Leave it out."
                )


READ_KEYWORDS = tuple(field.name for field in fields(ReadOptions))


@dataclass(frozen=True)
class TableOptions:
    """As `cluster` documents them. Columns are lists of names or positions."""

    standardize: bool | str | None = None
    target: str = "rows"
    columns: list[object] | None = None
    label: Any = None
    categories: list[object] | None = None
    annotate: Any = None
    log: list[object] | None = None
    missing: str = "drop"
    sample_weight: Any = None
    similarity: float | None = None
    unlisted: float | None = None

    def __post_init__(self) -> None:
        _check_choice("target", self.target, ("rows", "columns"))
        _check_choice("missing", self.missing, ("drop", "pairwise", "error", "median"))
        _check_choice("standardize", self.standardize, (None, True, False, "robust"))
        greatest = self.similarity
        is_number = isinstance(greatest, numbers.Real) and not isinstance(greatest, bool)
        if greatest is not None and not (is_number and math.isfinite(greatest)):
            raise ValueError(
                f"{keyword('similarity')} is the greatest similarity there can be, such as 1 or "
                f"100, not {greatest!r}."
            )


def key_list(keys: ColumnKeys | None) -> list[object] | None:
    if keys is None:
        return None
    return [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(
            f"{keyword(name)} is one of {', '.join(map(repr, choices))}, not {value!r}."
        )
