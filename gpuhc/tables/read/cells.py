"""Cells of text read as numbers, in the ways that people and spreadsheets write them."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

# Of dtype TEXT; or objects, where a workbook or a data frame gave each cell a type.
Cells = np.ndarray[Any, Any]
# Before NumPy 2.2, such cells cannot be indexed by an array and a number at once.
TEXT = np.dtypes.StringDType()

# Among categories "none" or "-" can be an answer, so fewer spellings mean "missing" there.
MISSING_CATEGORY = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N"})
_MISSING_NUMBER = frozenset(
    {text.lower() for text in MISSING_CATEGORY}
    | {"none", "n.a.", "-nan", "-", "--", "–", "—", "?", ".", ".."}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)

_LONGEST_NUMBER = 400  # characters; bounds the patterns' backtracking
_PLAIN_SIGNS = str.maketrans("\u00a0\u202f\u2009\u2212\u2019\uff0e\uff0c\uff0d", "   -'.,-")
_CURRENCY = "[$€£¥₹₩₽]"
_PARTS = re.compile(
    rf"(?P<sign>[+-])?(?P<currency>[A-Z]{{0,2}}{_CURRENCY})? *+(?(sign)|(?P<late_sign>-)?)"
    r"(?P<digits>[\d.,' ]*\d\.?)(?P<exponent>[eE][+-]?\d+)?"
    rf" ?(?P<unit>(?:[^\W\d_]|[%°]|{_CURRENCY})(?:[^\W\d_]|[/%°]){{0,11}})?"
)
_VECTOR = re.compile(r"\[\s*[-+]?\.?\d[\d.eE+-]*[,\s]+[-+]?\.?\d|[01]{16,}$")
_NUMBER_TYPES = (float, int, Decimal, np.floating, np.integer)
# A spreadsheet's accounting format: (300) or $ (300) is negative, and $ - is zero.
_ACCOUNTING = re.compile(rf"({_CURRENCY}?) *\((.+)\)|({_CURRENCY}) *-")


def _digits_pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:,\d\d)*(?P<group>[{group}' ])\d{{3}}(?:(?P=group)\d{{3}})*"
    return re.compile(rf"(?P<whole>{grouped}|\d*)(?:[{mark}](?P<fraction>\d*))?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}


class Number(NamedTuple):
    """A cell's value under each decimal mark, or None where that mark cannot explain it."""

    with_point: float | None
    with_comma: float | None
    unit: str

    @property
    def is_ambiguous(self) -> bool:
        return None not in self[:2] and self.with_point != self.with_comma

    def value(self, decimal: str | None) -> float | None:
        if decimal is None and self.is_ambiguous:
            return None
        return self.with_comma if decimal == "," else self.with_point


class NumberColumn(NamedTuple):
    values: npt.NDArray[np.float64]  # NaN where missing or unreadable
    unreadable: npt.NDArray[np.bool_]
    mostly_numbers: bool
    unit: str


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING_NUMBER


def is_vector(text: str) -> bool:
    """Whether it is written as an embedding, [0.1, -0.2], or as a long fingerprint, 0110..."""
    return bool(_VECTOR.match(text))


def as_text(cells: Cells) -> Cells:
    return cells if cells.dtype == TEXT else np.array(list(map(cell_text, cells.tolist())), TEXT)


def cell_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()  # as a spreadsheet shows it
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell).strip()


def read_number(text: str) -> Number | None:
    """Read 12.5, 1.234,5, 1 234, $1,200, (300), 300-, 12% or 3.5 kg."""
    if len(text) > _LONGEST_NUMBER:
        return None
    text = text if text.isascii() else text.translate(_PLAIN_SIGNS)
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        infinity = -math.inf if text[0] == "-" else math.inf
        return Number(infinity, infinity, "")
    if accounting := _ACCOUNTING.fullmatch(text):
        text = f"-{accounting[1]}{accounting[2]}" if accounting[2] else f"{accounting[3]}0"
    elif text[-1:] == "-" and text[-2:-1].isdigit():  # as SAP writes it
        text = "-" + text[:-1]
    parts = _PARTS.fullmatch(text)
    if parts is None:
        return None
    sign = parts["sign"] or parts["late_sign"] or ""
    values: list[float | None] = []
    for pattern in _DIGITS.values():
        if digits := pattern.fullmatch(parts["digits"]):
            whole = "".join(filter(str.isdecimal, digits["whole"]))
            fraction = digits["fraction"] or ""
            values.append(float(f"{sign}0{whole}.{fraction}{parts['exponent'] or ''}"))
        else:
            values.append(None)
    if values == [None, None]:
        return None
    return Number(values[0], values[1], (parts["currency"] or "") + (parts["unit"] or ""))


def decimal_mark(cells: Cells, *, comma_is_likely: bool) -> str | None:
    """The mark that explains most numbers in the cells; None if 1,234 or 1.234 could be either."""
    cells = cells.ravel("K")
    with_comma = np.flatnonzero(np.strings.find(cells, ",") >= 0)
    if not with_comma.size and not comma_is_likely:
        return "."
    with_point = np.flatnonzero(np.strings.find(cells, ".") >= 0)
    votes = {".": 0.0, ",": 0.0}
    ambiguous = False
    for positions, mark in ((with_point, "."), (with_comma, ",")):
        # A seeded sample, since a stride could visit a single column.
        sample = np.random.default_rng(0).permutation(positions)[:2000]
        for number in filter(None, map(read_number, (cells[place] for place in sample.tolist()))):
            if number.is_ambiguous:
                ambiguous |= comma_is_likely or mark == ","
            elif number.with_point != number.with_comma:
                votes["," if number.with_point is None else "."] += positions.size / sample.size
    if not any(votes.values()):
        return None if ambiguous else "."
    return max(votes, key=votes.__getitem__)


def read_numbers(cells: Cells, decimal: str | None) -> NumberColumn:
    """Read a column. All of its numbers must carry the same unit, or none."""
    values, plain, plain_unit = _read_in_bulk(texts := cells.tolist(), decimal, cells.dtype == TEXT)
    if plain.all():
        return NumberColumn(values, ~plain, True, plain_unit)

    others = list(map(cell_text, compress(texts, (~plain).tolist())))
    counts = Counter(others)
    numbers = {text: read_number(text) for text in counts if not is_missing(text)}
    units = Counter({plain_unit: int(plain.sum())})
    for text, number in numbers.items():
        if number is not None:
            units[number.unit] += counts[text]
    unit, matching = units.most_common(1)[0]
    readable = {
        text: value
        for text, number in numbers.items()
        if number and number.unit == unit and (value := number.value(decimal)) is not None
    }
    values[~plain] = [readable.get(text, np.nan) for text in others]
    unreadable = plain.copy() if unit != plain_unit else np.zeros(len(cells), bool)
    unreadable[~plain] = [text in numbers and text not in readable for text in others]
    values[unreadable] = np.nan

    present = int(plain.sum()) + sum(counts[text] for text in numbers)
    # Codes such as 1a, 2a and 3b resemble numbers with units, so a unit needs a clear majority.
    needed = 0.9 if unit.isalpha() else 0.5
    return NumberColumn(values, unreadable, matching >= needed * present, unit)


def _read_in_bulk(
    cells: list[Any], decimal: str | None, is_text: bool
) -> tuple[npt.NDArray[np.float64], npt.NDArray[np.bool_], str]:
    """The values of the cells that need no reading one by one, which those are, and their unit."""
    values = np.full(len(cells), np.nan)
    if not is_text:
        plain = [isinstance(cell, _NUMBER_TYPES) and type(cell) is not bool for cell in cells]
        values[plain] = list(compress(cells, plain))
        return values, np.array(plain, bool), ""
    with suppress(ValueError):
        return _plain_numbers(cells, decimal), np.ones(len(cells), bool), ""
    plain = [text[-1:].isdigit() or text[-1:] == "%" for text in cells]
    with suppress(ValueError):
        bare, unit = _without_format(list(compress(cells, plain)), decimal)
        values[plain] = _plain_numbers(bare, decimal)
        return values, np.array(plain, bool), unit
    return values, np.zeros(len(cells), bool), ""


def _without_format(texts: list[str], decimal: str | None) -> tuple[list[str], str]:
    """A shortcut for a column all formatted as $1,200.50 or 12%: its bare numbers, and the unit."""
    first = read_number(texts[0]) if texts else None
    if decimal is None or first is None or not re.fullmatch(f"{_CURRENCY}?|%", first.unit):
        return texts, ""
    unit, group = first.unit, "," if decimal == "." else "."
    digits = rf"(?:[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})++|[0-9]++)(?:[{decimal}][0-9]++)?"
    cell = f"-?{digits}{unit}" if unit in "%" else f"(?:-?[{unit}]|[{unit}]-){digits}"
    joined = "\n".join([*texts, ""])
    if not re.fullmatch(rf"(?:{cell}\n){{{len(texts)}}}+", joined):
        return texts, ""
    return joined.replace(unit, "").replace(group, "").split(), unit


def _plain_numbers(texts: list[str], decimal: str | None) -> npt.NDArray[np.float64]:
    # float() would read 2024_01 as a number, and a point as the decimal mark.
    joined = "".join(texts)
    if "_" in joined or (decimal != "." and "." in joined):
        raise ValueError("not plain numbers")
    if decimal == ",":
        texts = [text.replace(",", ".") for text in texts]
    return np.fromiter(map(float, texts), np.float64, len(texts))


def quoted(texts: Iterable[object], most: int = 6) -> str:
    """Users' text for a message: quoted, escaped and cut short."""
    texts = list(texts)
    shown = [
        repr(text if len(text) <= 60 else text[:57] + "...") for text in map(str, texts[:most])
    ]
    return ", ".join(shown) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def row_list(numbers: npt.NDArray[np.int64]) -> str:
    shown = ", ".join(map(str, numbers[:6]))
    more = f" and {numbers.size - 6:,} more" if numbers.size > 6 else ""
    return f"row{'s' * (numbers.size > 1)} {shown}{more}"
