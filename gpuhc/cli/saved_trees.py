"""The commands that work from a saved tree: cut, predict, report and export."""

import csv
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from gpuhc.cli import options as opt
from gpuhc.cli.building import read, working
from gpuhc.cli.cutting import Cutting, check_rule
from gpuhc.cli.terminal import announce_compiling, say, show, show_json, working_on
from gpuhc.support.output import atomic_write, naming_failures, refuse_overwriting


class Format(StrEnum):
    newick = "newick"
    hclust = "hclust"
    linkage = "linkage"
    json = "json"


def cut(
    tree_file: opt.TreeFile,
    *,
    cutting: Cutting,
    by: opt.SuggestBy = None,
    output: opt.TableFile = None,
    describe: opt.Describe = None,
    save: Annotated[
        bool, opt.option(None, "Keep this cut and its titles as the tree's own.", None, "--save")
    ] = False,
    json: opt.Json = False,
) -> None:
    """Print the cluster of each row as CSV, without clustering again.

    With no option it gives the cut and the titles that gpuhc cluster saved.

    \b
    gpuhc cut stores-clusters/tree.npz -k 6
    gpuhc cut stores-clusters --height 2.5 --min-size 10 -o segments.xlsx
    gpuhc cut stores-clusters --titles "1=Families,2=Students" --save
    gpuhc cut texts-clusters -k 10,100,1000 -o topics.parquet
    """
    from gpuhc.cli.summary import remarks
    from gpuhc.tree.storage import labels

    check_rule(by)
    suffix = _table_suffix(output, json)
    tree, path = _load(tree_file, output)
    with announce_compiling():
        cuts = cutting.cuts(tree, by)
        for remark in (remark for each in cuts for remark in remarks(each)):
            say(remark)
        if json:
            counts, columns = [each.k for each in cuts], [each.labels for each in cuts]
            k, found = (counts, columns) if len(cuts) > 1 else (counts[0], columns[0])
            with _text_output(output) as file:
                show_json({"k": k, "names": labels.item_names(tree), "labels": found}, file)
        else:
            added = labels.label_columns(tree, cuts, describe)
            _write_rows(
                output, labels.joined(labels.own_rows(tree, None, suffix), added), tree, cuts
            )
    if save:
        tree.remember(cuts[0])
        tree.save(path)


def predict(
    tree_file: opt.TreeFile,
    file: opt.DataFile,
    *,
    cutting: Cutting,
    by: Annotated[
        str,
        opt.option(
            None,
            "nearest (default): the cluster of the nearest row. "
            "linkage: the cluster that the method would join it to first.",
            "RULE",
        ),
    ] = "nearest",
    max_distance: Annotated[
        float | None, opt.option(None, "A row farther than this gets the label 0.", "D")
    ] = None,
    output: opt.TableFile = None,
    reading: opt.Reading,
    machine: opt.Machine,
) -> None:
    """Assign new rows to the clusters of a saved tree, with its preparation, cut and titles.

    Prints the file's own rows as CSV, with the columns cluster, title and distance.

    \b
    gpuhc predict stores-clusters new-stores.xlsx -o assigned.xlsx
    gpuhc predict texts-clusters new.parquet -k 10,100 --max-distance 0.6
    """
    import pandas as pd

    from gpuhc.tables.read.table import Table
    from gpuhc.tree.storage import labels

    suffix = _table_suffix(output)
    refuse_overwriting([file], [output])
    with working(machine) as settings:
        tree, _ = _load(tree_file, output, **settings)
        new, cuts = read(file, reading, machine), cutting.cuts(tree)
        found, distances = tree.predict(
            new, cuts, by=by, max_distance=max_distance, return_distance=True
        )
        added = pd.DataFrame()
        for each, numbers in zip(cuts, found.T, strict=True):
            added[labels.heading("cluster", each, cuts)] = numbers
            added[labels.heading("title", each, cuts)] = labels.titles_by_row(each, numbers)
        added["distance"] = distances
        is_table = isinstance(new, Table)
        rows = labels.whole_rows(new, suffix) if is_table else labels.numbered_rows(len(found))
        _write_rows(output, labels.joined(rows, added), tree, cuts)
    if outside := int((found[:, 0] == 0).sum()):
        say(
            f"In no cluster, with the label 0: {outside:,} of {len(found):,} rows. Such a row is "
            "too far, has a missing value, or is nearest to a row that is in none."
        )


def report(
    tree_file: opt.TreeFile,
    *,
    cutting: Cutting,
    by: opt.SuggestBy = None,
    output: opt.OutputFile = None,
    stability: opt.Stability = False,
    json: opt.Json = False,
) -> None:
    """Write the interactive page for a saved tree, by default as report.html beside it.

    \b
    gpuhc report stores-clusters/tree.npz -k 6 -o six-groups.html
    gpuhc report genes-clusters --dynamic --min-size 30
    """
    from gpuhc.cli.results import REPORT, Results, draw_report
    from gpuhc.cli.summary import remarks

    check_rule(by)
    if str(output) == "-":
        raise ValueError("The page needs a file. Give its name, such as -o report.html.")
    if len(cutting.counts) > 1:
        raise ValueError("A report opens on one cut. Give one -k.")
    tree, path = _load(tree_file, output, progress=False)
    output = output or path.with_name(REPORT)
    refuse_overwriting([path], [output])
    with announce_compiling(), working_on("Scoring and drawing"):
        (chosen,) = cutting.cuts(tree, by)
        found = tree.stability(chosen) if stability else None
        draw_report(Results(tree, [chosen], by, found), output)
    if json:
        show_json({"k": chosen.k, "suggested": chosen.suggested, "file": str(output)})
        return
    for line in [*remarks(chosen), f"Wrote {output}"]:
        show(line)


def export(
    tree_file: opt.TreeFile,
    format: Annotated[Format, typer.Option("-f", "--format", help="What to write.")],
    output: opt.OutputFile = None,
    support: Annotated[
        bool,
        opt.option(None, "In Newick, give each branch its bootstrap support.", None, "--support"),
    ] = False,
) -> None:
    """Print a saved tree for another program.

    \b
    gpuhc export tree.npz --format newick            for tree viewers
    gpuhc export tree.npz --format hclust -o tree.R  in R: dget("tree.R")
    gpuhc export tree.npz --format linkage           SciPy's matrix, as CSV
    """
    from gpuhc.tree.export import hclust_as_r

    if support and format is not Format.newick:
        raise ValueError("--support goes with --format newick.")
    tree, _ = _load(tree_file, output)
    with announce_compiling(), _text_output(output) as file:
        if format is Format.linkage:
            rows = ((int(a), int(b), h, int(size)) for a, b, h, size in tree.linkage.tolist())
            csv.writer(file, lineterminator="\n").writerows(rows)
        elif format is Format.hclust:
            print(hclust_as_r(tree.to_hclust()).rstrip(), file=file)
        elif format is Format.newick:
            print(tree.to_newick(support=support), file=file)
        else:
            print(tree.to_json(), file=file)


def _load(path: Path, output: Path | None, **settings: Any) -> tuple[Any, Path]:
    import gpuhc
    from gpuhc.cli.results import TREE
    from gpuhc.tree.storage.parts import linked_files

    path = path / TREE if path.is_dir() else path
    tree = gpuhc.load(path, **settings)
    refuse_overwriting([path, *linked_files(tree)], [output])
    return tree, path


def _table_suffix(output: Path | None, json: bool = False) -> str:
    from gpuhc.tree.storage.sheets import PARQUET, WORKBOOK, table_format

    if json and output and output.suffix.lower() in (*WORKBOOK, *PARQUET):
        raise ValueError(f"--json writes text, which {output} is not. Leave out one of the two.")
    return ".csv" if output is None or json else table_format(output)


def _write_rows(output: Path | None, rows: Any, tree: Any, cuts: list[Any]) -> None:
    from gpuhc.tree.storage import labels, sheets

    if output is None or str(output) == "-":
        with _text_output(None) as file:
            sheets.write_csv(file, rows)
    else:
        labels.write_labels(output, rows, tree, cuts)


@contextmanager
def _text_output(path: Path | None) -> Iterator[TextIO]:
    """A file or standard output, in UTF-8 whatever the locale."""
    if path is not None and str(path) != "-":
        with atomic_write(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            yield file
    elif sys.stdout.isatty():
        yield (text := io.StringIO())
        for line in text.getvalue().removesuffix("\n").split("\n"):
            show(line)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        with naming_failures("standard output"):
            yield sys.stdout
            sys.stdout.flush()
