"""The commands that work from a saved tree: cut, report and export."""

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
from gpuhc.cli.cutting import make_cut
from gpuhc.cli.terminal import announce_compiling, say, show, show_json, working_on
from gpuhc.support.output import atomic_write


class Format(StrEnum):
    newick = "newick"
    hclust = "hclust"
    linkage = "linkage"
    json = "json"


def cut(
    tree_file: opt.TreeFile,
    k: opt.K = None,
    height: opt.Height = None,
    by: opt.SuggestBy = "silhouette",
    min_size: opt.MinSize = None,
    max_size: opt.MaxSize = None,
    dynamic: opt.Dynamic = False,
    deep_split: opt.DeepSplit = None,
    output: opt.OutputFile = None,
    json: opt.Json = False,
) -> None:
    """Print the cluster of each row as CSV, without clustering again.

    \b
    gpuhc cut stores-clusters/tree.npz -k 6
    gpuhc cut stores-clusters --height 2.5 --min-size 10 -o segments.csv
    """
    from gpuhc.cli.results import item_names, write_labels

    if dynamic and (k, height, max_size) != (None, None, None):
        raise ValueError("--dynamic finds its own cut. Leave out -k, --height and --max-size.")
    if deep_split is not None and not dynamic:
        raise ValueError("--deep-split tunes --dynamic. Give both, or neither.")
    tree, _ = _load(tree_file, output)
    with announce_compiling():
        if dynamic:
            tuning = {"min_size": min_size, "deep_split": deep_split}
            labels = tree.dynamic_cut(**{n: v for n, v in tuning.items() if v is not None})
        elif min_size is not None or max_size is not None:
            labels = tree.cut(k, height=height, min_size=min_size, max_size=max_size)
        else:
            chosen = make_cut(tree, k, height, by)
            labels = chosen.labels
            for remark in chosen.remarks:
                say(remark)
    with _text_output(output) as file:
        if json:
            show_json({"k": labels.max(), "names": item_names(tree), "labels": labels}, file)
        else:
            write_labels(file, tree, labels)


def report(
    tree_file: opt.TreeFile,
    k: opt.K = None,
    height: opt.Height = None,
    by: opt.SuggestBy = "silhouette",
    output: opt.OutputFile = None,
    json: opt.Json = False,
) -> None:
    """Write the interactive page for a saved tree, by default as report.html beside it.

    \b
    gpuhc report stores-clusters/tree.npz -k 6 -o six-groups.html
    """
    from gpuhc.cli.results import REPORT, refuse_overwriting

    if str(output) == "-":
        raise ValueError("The page needs a file. Give its name, such as -o report.html.")
    tree, path = _load(tree_file, output)
    output = output or path.with_name(REPORT)
    refuse_overwriting(path, [output])
    with announce_compiling(), working_on("Scoring and drawing"):
        chosen = make_cut(tree, k, height, by)
        tree.report(output, **chosen.where)
    if json:
        show_json({"k": chosen.labels.max(), "suggested": chosen.suggested, "file": str(output)})
        return
    for line in [*chosen.remarks, f"Wrote {output}"]:
        show(line)


def export(
    tree_file: opt.TreeFile,
    format: Annotated[Format, typer.Option("-f", "--format", help="What to write.")],
    output: opt.OutputFile = None,
) -> None:
    """Print a saved tree for another program.

    \b
    gpuhc export tree.npz --format newick            for tree viewers
    gpuhc export tree.npz --format hclust -o tree.R  in R: dget("tree.R")
    gpuhc export tree.npz --format linkage           SciPy's matrix, as CSV
    """
    from gpuhc.tree.export import hclust_as_r

    tree, _ = _load(tree_file, output)
    with announce_compiling(), _text_output(output) as file:
        if format is Format.linkage:
            rows = ((int(a), int(b), h, int(size)) for a, b, h, size in tree.linkage.tolist())
            csv.writer(file, lineterminator="\n").writerows(rows)
        elif format is Format.hclust:
            print(hclust_as_r(tree.to_hclust()).rstrip(), file=file)
        else:
            print(tree.to_newick() if format is Format.newick else tree.to_json(), file=file)


def _load(path: Path, output: Path | None) -> tuple[Any, Path]:
    import gpuhc
    from gpuhc.cli.results import TREE, refuse_overwriting

    path = path / TREE if path.is_dir() else path
    refuse_overwriting(path, [output] if output else [])
    return gpuhc.load(path), path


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
        yield sys.stdout
        sys.stdout.flush()
