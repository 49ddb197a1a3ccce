"""The commands that read a table and build trees: demo, cluster and compare."""

import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import typer

from gpuhc.cli import options as opt
from gpuhc.cli.cutting import check_cut, check_enough_items, make_cut
from gpuhc.cli.terminal import announce_compiling, say, show, show_json, working_on

_READING = ("separator", "decimal", "header", "skip_rows", "encoding", "sheet")
_TABLE = ("standardize", "target", "columns", "label", "categories", "missing", "sample_weight")
_MODEL = ("method", "metric", "p", "optimal_ordering")
_MACHINE = ("threads", "memory_limit", "progress")
_DEFAULTS = {"target": "rows", "missing": "drop", "optimal_ordering": False}
_SCHEDULER_TIMEOUT = 10  # seconds


def demo(
    output: opt.Folder = None, k: opt.K = None, height: opt.Height = None, json: opt.Json = False
) -> None:
    """Cluster 178 wines by their chemistry, to see what gpuhc gives.

    The results go to the folder gpuhc-demo. Open report.html there.
    """
    given = {**locals(), "by": "silhouette", "drawings": True, "backend": "auto"}
    if not json:
        show("Demo: the UCI Wine data (Aeberhard and Forina, CC BY 4.0).")
    with resources.as_file(resources.files("gpuhc.cli") / "data" / "wine.csv") as file:
        _cluster_file(str(file), output or Path("gpuhc-demo"), "gpuhc demo", given)


def cluster(
    file: opt.DataFile,
    k: opt.K = None,
    height: opt.Height = None,
    by: opt.SuggestBy = "silhouette",
    method: opt.Method = None,
    metric: opt.Metric = None,
    p: opt.Power = None,
    standardize: opt.Standardize = None,
    optimal_ordering: opt.OptimalOrdering = False,
    target: opt.Target = "rows",
    columns: opt.Columns = None,
    label: opt.Label = None,
    categories: opt.Categories = None,
    missing: opt.Missing = "drop",
    sample_weight: opt.SampleWeight = None,
    separator: opt.Separator = None,
    decimal: opt.Decimal = None,
    header: opt.Header = None,
    skip_rows: opt.SkipRows = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    backend: opt.Backend = "auto",
    scheduler: opt.Scheduler = None,
    threads: opt.Threads = None,
    memory_limit: opt.MemoryLimit = None,
    progress: opt.Progress = None,
    output: opt.Folder = None,
    drawings: opt.Drawings = True,
    json: opt.Json = False,
) -> None:
    """Find the groups in a table, and write labels, a dendrogram and a report.

    Writes labels.csv, tree.npz, dendrogram.png and report.html to NAME-clusters, or to -o DIR.

    \b
    gpuhc cluster stores.xlsx
    gpuhc cluster stores.csv -k 4 --columns sales,visits --label store
    gpuhc cluster survey.csv --metric gower --missing pairwise
    gpuhc cluster embeddings.npy --metric cosine --height 0.4
    """
    given = locals()
    stem = "input" if file == "-" else Path(file).stem
    _cluster_file(file, output or Path(f"{stem}-clusters"), _command_line(file, given), given)


def compare(
    file: opt.DataFile,
    methods: opt.Methods = None,
    metrics: opt.Metrics = None,
    k: opt.K = None,
    standardize: opt.Standardize = None,
    target: opt.Target = "rows",
    columns: opt.Columns = None,
    label: opt.Label = None,
    categories: opt.Categories = None,
    missing: opt.Missing = "drop",
    sample_weight: opt.SampleWeight = None,
    separator: opt.Separator = None,
    decimal: opt.Decimal = None,
    header: opt.Header = None,
    skip_rows: opt.SkipRows = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    backend: opt.Backend = "auto",
    scheduler: opt.Scheduler = None,
    threads: opt.Threads = None,
    memory_limit: opt.MemoryLimit = None,
    progress: opt.Progress = None,
    json: opt.Json = False,
) -> None:
    """Rank methods and metrics by how well their trees fit a table.

    \b
    gpuhc compare stores.csv
    gpuhc compare stores.csv --methods ward,average --metrics euclidean,manhattan -k 4
    """
    given = dict(locals())
    import gpuhc
    from gpuhc.cli import summary

    check_cut(k, None, "silhouette")
    source, keywords = _read(file, given)
    for name, values in (("methods", methods), ("metrics", metrics)):
        if values:
            keywords[name] = _split(values, ())
    with _working(given) as chosen:
        ranking = gpuhc.compare(source, k=k, backend=chosen, **keywords)
    if json:
        show_json(summary.ranking_as_json(ranking))
    else:
        summary.show_ranking(ranking)


def _cluster_file(file: str, folder: Path, command: str, given: dict[str, Any]) -> None:
    from gpuhc.api import cluster as analysis
    from gpuhc.cli import results, summary
    from gpuhc.tables.read.table import Table

    k, height, by = given["k"], given["height"], given["by"]
    check_cut(k, height, by)
    results.check_folder(folder, file)
    source, keywords = _read(file, given)
    if given.get("target") != "columns" and given.get("metric") != "precomputed":
        check_enough_items(k, source.length if isinstance(source, Table) else len(source))

    with _working(given) as backend:
        tree = analysis.cluster(source, backend=backend, **keywords)
        check_enough_items(k, len(tree.rows))
        # From here a spinner shows the work, and a bar would draw over it.
        tree.settings = replace(tree.settings, progress=False)
        tree.info.update(
            command=command, source="standard input" if file == "-" else Path(file).name
        )
        try:
            cut, files, failures = results.write_results(
                folder,
                tree,
                source,
                lambda: make_cut(tree, k, height, by),
                drawings=given["drawings"],
                progress=given.get("progress"),
            )
        except KeyboardInterrupt as interrupt:
            say(" ".join(["Stopped.", *getattr(interrupt, "__notes__", ())]))
            raise
    if given["json"]:
        show_json(summary.as_json(tree, cut, files, failures))
    else:
        summary.show_summary(tree, cut, files)
    if failures:
        say(f"{' '.join(failures)} The tree and the labels are saved.")
        raise typer.Exit(1)


def _read(file: str, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The file's contents, and the keywords for clustering them."""
    from gpuhc.tables.prepare.sources import as_source

    with working_on("Reading", given.get("progress")):
        source = as_source(file, **{name: given.get(name) for name in _READING})
    keywords = {name: given[name] for name in (*_TABLE, *_MODEL, *_MACHINE) if name in given}
    for name in ("columns", "categories"):
        if keywords.get(name):
            keywords[name] = _split(keywords[name], getattr(source, "columns", ()))
    return source, keywords


def _split(values: list[str], whole_names: Any) -> list[str]:
    """Names from repeated options and comma-separated lists. A real name is never split."""
    parts = ([value] if value in whole_names else value.split(",") for value in values)
    return [name.strip() for names in parts for name in names if name.strip()]


def _command_line(file: str, given: dict[str, Any]) -> str:
    """The command that builds this tree again, with the options that shape it."""
    words = ["gpuhc", "cluster", f"./{file}" if file.startswith("-") and file != "-" else file]
    for name in (*_MODEL, *_TABLE, *_READING):
        value, flag = given[name], name.replace("_", "-")
        if value is None or value == _DEFAULTS.get(name):
            continue
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
            continue
        for item in value if isinstance(value, list) else [value]:
            words += [f"--{flag}", str(item)]
    return shlex.join(words)


@contextmanager
def _working(given: dict[str, Any]) -> Iterator[Any]:
    """Yield the backend. The summary reports the rows that are left out, so no warning does."""
    from gpuhc.api.cluster import MissingRowsWarning

    with (
        announce_compiling(),
        warnings.catch_warnings(action="ignore", category=MissingRowsWarning),
        _backend(given) as backend,
    ):
        yield backend


@contextmanager
def _backend(given: dict[str, Any]) -> Iterator[Any]:
    address = given.get("scheduler")
    if address is None:
        yield given["backend"]
        return
    if given["backend"] != "auto":
        raise ValueError("Give either --backend or --scheduler: each worker picks its own backend.")
    try:
        import distributed
    except ImportError:
        raise ImportError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(address, timeout=_SCHEDULER_TIMEOUT, set_as_default=False)
    except OSError:
        raise ConnectionError(
            f"No Dask scheduler answered at {address}. Check the address, and that it is running."
        ) from None
    with client:
        yield client
