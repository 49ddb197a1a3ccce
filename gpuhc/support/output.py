"""Writing files whole or not at all, and keeping users' text inert wherever it is shown."""

from __future__ import annotations

import itertools
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

AnyPath = str | os.PathLike[str]

# A spreadsheet runs a cell that starts like this, unless the cell is only a signed number or a
# dash. The number's characters cannot spell a function or a reference.
FORMULA_PATTERN = r"[\t\r]|\s*[=+\-@＝＋－＠]"  # noqa: RUF001
SIGNED_NUMBER_PATTERN = r" *[+\-][0-9.,' ]*(?:[0-9.][eE][+\-]?[0-9]+)?%? *"
_FORMULA = re.compile(FORMULA_PATTERN)
_SIGNED_NUMBER = re.compile(SIGNED_NUMBER_PATTERN)
# Control characters, and the marks that reverse the direction of the text after them.
_TERMINAL_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_DRAFT = re.compile(r"\.draft-[0-9a-f]{12}(\.[^.]*)?")


@contextmanager
def atomic_write(path: AnyPath) -> Iterator[Path]:
    """Yield a draft path with the same suffix, which replaces `path` if the block succeeds."""
    destination = Path(os.path.realpath(path))
    if destination.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
    if not destination.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    # Renaming would replace a device or a pipe, or take a draft away from under its lock.
    if Path(path).exists() and (not Path(path).is_file() or _DRAFT.fullmatch(destination.name)):
        with naming_failures(path):
            yield Path(path)
        return
    _clear_abandoned_drafts(destination.parent)
    draft = destination.with_name(f".draft-{secrets.token_hex(6)}{Path(path).suffix}")
    with naming_failures(path, draft):
        draft.touch(0o600 if destination.exists() else 0o666, exist_ok=False)
        try:
            with draft.open("rb+") as held:
                with suppress(OSError):  # a file system with no locks
                    _lock(held)
                yield draft
                os.fsync(held.fileno())
                if destination.exists():
                    shutil.copymode(destination, draft)
                if sys.platform == "win32":
                    held.close()
                draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def naming_failures(path: AnyPath, draft: Path | None = None) -> Iterator[None]:
    """The system's error for a failed write names no file, or the draft, which no user knows."""
    try:
        yield
    except OSError as error:
        if error.filename is None or str(error.filename) == str(draft):
            error.strerror = error.strerror or str(error)
            error.filename = os.fspath(path)
        raise


def _clear_abandoned_drafts(folder: Path) -> None:
    """A killed process leaves its drafts, with the user's data, but not its locks on them."""
    for draft in folder.glob(".draft-*"):
        if _DRAFT.fullmatch(draft.name) and draft.is_file():
            with suppress(OSError):
                with draft.open("rb+") as file:
                    _lock(file)
                draft.unlink()


def _lock(file: BinaryIO) -> None:
    """On Windows an open file cannot be removed, so it needs no lock."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def refuse_overwriting(
    sources: Iterable[AnyPath | None], outputs: Iterable[AnyPath | None]
) -> None:
    """The source "-" is standard input."""
    for source, output in itertools.product(filter(None, sources), filter(None, outputs)):
        with suppress(OSError):  # what does not exist cannot be overwritten
            read = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
            if os.path.samestat(read, os.stat(output)):
                raise ValueError(f"Writing {output} would replace the input. Choose another name.")


def make_way(headers: Sequence[str], added: Sequence[str]) -> list[str]:
    """A table's own headers beside those that are added: `cluster` becomes `cluster_previous`."""
    taken = set(added) & set(headers)
    return [f"{h}_previous" if h.replace("_previous", "") in taken else h for h in headers]


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def terminal_text(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of showing."""
    return _TERMINAL_CONTROLS.sub(lambda found: ascii(found.group())[1:-1], text)
