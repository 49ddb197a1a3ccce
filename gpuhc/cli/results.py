"""The folder of results that `cluster` writes."""

from __future__ import annotations

import os
import signal
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuhc.cli.terminal import describe_error, on_stop
from gpuhc.support.output import atomic_write, refuse_overwriting
from gpuhc.tree.storage import labels

if TYPE_CHECKING:
    import pandas as pd

    from gpuhc.api.tree import Tree
    from gpuhc.cli.cutting import Cutting
    from gpuhc.cli.options import Output
    from gpuhc.tree.cut import Cut

LABELS, WORKBOOK, TREE = "labels.csv", "labels.xlsx", "tree.npz"
DENDROGRAM, REPORT = "dendrogram.png", "report.html"
# Where the tree is kept if the run stops, a name that leaves an earlier run's results as they are.
UNFINISHED_TREE = "unfinished-tree.npz"
ALL_FILES = (LABELS, WORKBOOK, TREE, DENDROGRAM, REPORT, UNFINISHED_TREE)
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass
class Results:
    tree: Tree
    cuts: list[Cut]  # the first is drawn, and saved with the tree
    by: str | None
    stability: pd.Series | None = None
    files: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def check_folder(folder: Path, sources: Iterable[str | None]) -> None:
    """Find out before the clustering, and without creating it, whether the folder will do."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise ValueError(f"{existing} is a file, and the results need a folder. Choose another -o.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise ValueError(f"The folder {existing} cannot be written to. Choose another -o.")
    for name in ALL_FILES:
        if (folder / name).is_dir():
            raise ValueError(f"{folder / name} is a folder, not a result. Choose another -o.")
    refuse_overwriting(sources, (folder / name for name in ALL_FILES))


def write_results(
    folder: Path, tree: Tree, source: Any, cutting: Cutting, by: str | None, output: Output
) -> Results:
    """Save the tree first: it may have taken hours, and all else can be made from it."""
    folder.mkdir(parents=True, exist_ok=True)
    tree.save(folder / UNFINISHED_TREE)
    try:
        results = Results(tree, cutting.cuts(tree, by), by)
        tree.remember(results.cuts[0])
        if output.stability:
            results.stability = tree.stability(results.cuts[0])
        _replace_together(folder, results, source, output)
    except BaseException as error:
        error.add_note(f"The tree is saved as {folder / UNFINISHED_TREE}, for gpuhc cut.")
        raise
    return results


def _replace_together(folder: Path, results: Results, source: Any, output: Output) -> None:
    tree, cuts = results.tree, results.cuts
    added = labels.label_columns(tree, cuts, output.describe)
    from_workbook = tree.info["source"].lower().endswith(_WORKBOOKS)
    written, had_results = [LABELS, *[WORKBOOK] * from_workbook], (folder / TREE).exists()
    with ExitStack() as finishing, ExitStack() as drafts:
        for name in written:
            rows = labels.joined(labels.own_rows(tree, source, Path(name).suffix), added)
            draft = drafts.enter_context(atomic_write(folder / name))
            labels.write_labels(draft, rows, tree, cuts, results.stability)
        tree.save(drafts.enter_context(atomic_write(folder / TREE)))
        written.append(TREE)
        for name, draw in _DRAWINGS.items() if output.report else ():
            try:
                with ExitStack() as attempt:
                    draw(results, attempt.enter_context(atomic_write(folder / name)))
                    drafts.push(attempt.pop_all())
                written.append(name)
            except Exception as error:
                results.failures.append(f"Could not draw {name}: {describe_error(error)}")
        # A stop between two renames would leave one run's labels beside another's tree.
        finishing.enter_context(on_stop(signal.SIG_IGN))
        drafts.close()
        for name in _DRAWINGS.keys() - written if had_results else ():
            (folder / name).unlink(missing_ok=True)  # it would show the earlier tree
        (folder / UNFINISHED_TREE).unlink(missing_ok=True)
    if not from_workbook and (folder / WORKBOOK).exists():  # it may hold the user's own work
        warnings.warn(f"{folder / WORKBOOK} is not from this run.", stacklevel=1)
    results.files = [folder / name for name in written]


def _draw_dendrogram(results: Results, path: Path) -> None:
    results.tree.plot(results.cuts[0]).savefig(path, dpi=150)


def draw_report(results: Results, path: Path) -> None:
    stability = False if results.stability is None else results.stability
    results.tree.report(path, results.cuts[0], by=results.by or "silhouette", stability=stability)


_DRAWINGS = {DENDROGRAM: _draw_dendrogram, REPORT: draw_report}
