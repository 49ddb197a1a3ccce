"""The files that commands write."""

from __future__ import annotations

import csv
import os
import re
import shutil
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from gpuhc.cli.cutting import Cut
from gpuhc.cli.terminal import describe_error, on_stop, working_on
from gpuhc.support.output import FORMULA_PATTERN, atomic_write, spreadsheet_text
from gpuhc.tables.read.cells import TEXT, Cells
from gpuhc.tables.read.files import STANDARD_INPUT
from gpuhc.tables.read.table import Table, series_text

if TYPE_CHECKING:
    from gpuhc.api.tree import Tree

LABELS, TREE, DENDROGRAM, REPORT = "labels.csv", "tree.npz", "dendrogram.png", "report.html"
# The tree is saved first, under a name that leaves an earlier run's results as they are.
UNFINISHED_TREE = "unfinished-tree.npz"
ALL_FILES = (LABELS, TREE, DENDROGRAM, REPORT, UNFINISHED_TREE)
_BLOCK_CELLS = 200_000
# In cells that each follow a NUL, any that is not plainly safe.
_SUSPECT = re.compile(rf"\0(?!-[0-9.]*(?:e-?[0-9]+)?\0)(?:{FORMULA_PATTERN})")


def refuse_overwriting(source: str | Path, outputs: Iterable[Path]) -> None:
    for output in outputs:
        with suppress(OSError):  # what does not exist cannot be overwritten
            read = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else os.stat(source)
            if os.path.samestat(read, output.stat()):
                raise ValueError(f"Writing {output} would replace the input. Choose another -o.")


def check_folder(folder: Path, source: str) -> None:
    """Find out before the clustering, and without creating it, whether the folder will do."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise ValueError(f"{existing} is a file, and the results need a folder. Choose another -o.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise ValueError(f"The folder {existing} cannot be written to. Choose another -o.")
    for name in ALL_FILES:
        if (folder / name).is_dir():
            raise ValueError(f"{folder / name} is a folder, not a result. Choose another -o.")
    refuse_overwriting(source, (folder / name for name in ALL_FILES))


def write_results(
    folder: Path,
    tree: Tree,
    source: Any,
    choose_cut: Callable[[], Cut],
    *,
    drawings: bool,
    progress: bool | None,
) -> tuple[Cut, list[Path], list[str]]:
    """Replace the folder's results together, once all are ready. Returns what failed to draw."""
    folder.mkdir(parents=True, exist_ok=True)
    had_results = (folder / TREE).exists()
    tree.save(folder / UNFINISHED_TREE)
    written, failures = [LABELS, TREE], []
    try:
        with ExitStack() as finishing, ExitStack() as drafts:
            finishing.enter_context(working_on("Scoring and drawing", progress))
            cut = choose_cut()
            draft = drafts.enter_context(atomic_write(folder / LABELS))
            with draft.open("w", encoding="utf-8", newline="") as file:
                write_labels(file, tree, cut.labels, source)
            for name, draw in _DRAWINGS.items() if drawings else ():
                try:
                    with ExitStack() as attempt:
                        draw(tree, cut, attempt.enter_context(atomic_write(folder / name)))
                        drafts.push(attempt.pop_all())
                    written.append(name)
                except Exception as error:
                    failures.append(f"Could not draw {name}: {describe_error(error)}")
            # A stop between two renames would leave one run's labels beside another's tree.
            finishing.enter_context(on_stop(signal.SIG_IGN))
            drafts.close()
            if had_results:
                shutil.copymode(folder / TREE, folder / UNFINISHED_TREE)
                for name in _DRAWINGS.keys() - written:
                    (folder / name).unlink(missing_ok=True)  # it would show the earlier tree
            (folder / UNFINISHED_TREE).replace(folder / TREE)
    except BaseException as error:
        error.add_note(f"The tree is saved as {folder / UNFINISHED_TREE}, for gpuhc cut.")
        raise
    return cut, [folder / name for name in written], failures


def _draw_dendrogram(tree: Tree, cut: Cut, path: Path) -> None:
    tree.plot(**cut.where).savefig(path, dpi=150)


def _draw_report(tree: Tree, cut: Cut, path: Path) -> None:
    tree.report(path, **cut.where)


_DRAWINGS = {DENDROGRAM: _draw_dendrogram, REPORT: _draw_report}


def item_names(tree: Tree) -> list[str]:
    return tree.table.names or [str(item) for item in range(len(tree.table.kept))]


def write_labels(file: TextIO, tree: Tree, labels: Any, source: Any = None) -> None:
    """Each item with its cluster: the whole input row if there is one, or else its name."""
    table = tree.table
    if isinstance(source, Table) and table.encoding is not None:
        headers = list(source.headers or source.columns)
        columns = [source.text(name) for name in source.columns]
        if source.index is not None:
            headers, columns = [table.label or "", *headers], [series_text(source.index), *columns]
    else:
        headers, columns = [table.label or "row"], [np.array(item_names(tree), TEXT)]
    if "cluster" in headers:
        headers = [
            h + "_previous" if h.replace("_previous", "") == "cluster" else h for h in headers
        ]

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_inert(np.array([*headers, "cluster"], TEXT)))
    step = max(1, _BLOCK_CELLS // len(columns))
    for start in range(0, len(labels), step):
        rows = slice(start, start + step)
        block = (_inert(column[rows]) for column in columns)
        writer.writerows(zip(*block, labels[rows].tolist(), strict=True))


def _inert(cells: Cells) -> list[str]:
    texts = cells.tolist()
    joined = "\0".join(["", *texts, ""])
    if joined.count("\0") == len(texts) + 1 and "\r" not in joined and not _SUSPECT.search(joined):
        return texts
    # Before Python 3.13, csv leaves a lone carriage return unquoted.
    return [spreadsheet_text(text.replace("\r\n", "\n").replace("\r", "\n")) for text in texts]
