"""Errors that carry the row and column at fault, which a caller can give its own names."""

from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    position: int


class Column(NamedTuple):
    position: int


class InputError(ValueError):
    """A message in parts: `InputError("The distance at ", Row(3), ", ", Column(0), " is 7.")`."""

    def __str__(self) -> str:
        return self.worded("row {}".format, "column {}".format)

    def worded(self, row: Callable[[int], str], column: Callable[[int], str]) -> str:
        """The message, with each place in the words that these functions give it."""
        wording: dict[type, Callable[[int], str]] = {Row: row, Column: column}
        text = "".join(
            part if isinstance(part, str) else wording[type(part)](int(part.position))
            for part in self.args
        )
        return text[:1].upper() + text[1:]

    def renumbered(self, row: Callable[[int], int]) -> "InputError":
        """The same fault, for a caller that had taken or reordered the rows."""
        parts = (Row(row(p.position)) if isinstance(p, Row) else p for p in self.args)
        return InputError(*parts)
