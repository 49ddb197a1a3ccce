"""Writing files whole or not at all, and keeping users' text inert wherever it is shown."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A spreadsheet runs a cell that starts like this, unless the cell is only a signed number or a
# dash. The number's characters cannot spell a function or a reference.
FORMULA_PATTERN = r"[\t\r]|\s*[=+\-@＝＋－＠]"  # noqa: RUF001
SIGNED_NUMBER_PATTERN = r" *[+\-][0-9.,' ]*(?:[0-9.][eE][+\-]?[0-9]+)?%? *"
_FORMULA = re.compile(FORMULA_PATTERN)
_SIGNED_NUMBER = re.compile(SIGNED_NUMBER_PATTERN)
# Control characters, and the marks that reverse the direction of the text after them.
_TERMINAL_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path with the same suffix, which replaces `path` if the block succeeds."""
    destination = Path(os.path.realpath(path))
    if destination.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
    if not destination.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if Path(path).exists() and not Path(path).is_file():
        # Renaming would replace a device or a pipe instead of writing to it.
        yield Path(path)
        return
    draft = destination.with_name(f".draft-{secrets.token_hex(6)}{Path(path).suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if destination.exists():
            shutil.copymode(destination, draft)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def terminal_text(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of showing."""
    return _TERMINAL_CONTROLS.sub(lambda found: ascii(found.group())[1:-1], text)
