"""The commands that read a table and build trees: demo, cluster and compare."""

import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuhc.cli import options as opt
from gpuhc.cli.cutting import Cutting, check_rule
from gpuhc.cli.terminal import announce_compiling, say, show, show_json, working_on

_SCHEDULER_TIMEOUT = 10  # seconds
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def demo(*, cutting: Cutting, output: opt.Output) -> None:
    """Cluster 178 wines by their chemistry, to see what gpuhc gives.

    The results go to the folder gpuhc-demo. Open report.html there.
    """
    if not output.json:
        show("Demo: the UCI Wine data (Aeberhard and Forina, CC BY 4.0).")
    command = ["demo", *opt.Output(output.output).words()]
    output = replace(output, output=output.output or Path("gpuhc-demo"))
    defaults = opt.Model(), opt.Variables(annotate=["cultivar"]), opt.Reading(), opt.Machine()
    with resources.as_file(resources.files("gpuhc.cli") / "data" / "wine.csv") as file:
        _cluster_file(str(file), command, cutting, None, *defaults, output)


def cluster(
    file: opt.DataFile,
    *,
    cutting: Cutting,
    by: opt.SuggestBy = None,
    model: opt.Model,
    variables: opt.Variables,
    reading: opt.Reading,
    machine: opt.Machine,
    output: opt.Output,
) -> None:
    """Find the groups in a table, and write labels, a dendrogram and a report.

    Writes labels.csv, tree.npz, dendrogram.png and report.html to NAME-clusters, or to -o DIR.
    For a workbook it also writes labels.xlsx.

    \b
    gpuhc cluster stores.xlsx
    gpuhc cluster stores.csv -k 4 --columns sales,visits --label store --stability
    gpuhc cluster survey.csv --metric gower --missing pairwise
    gpuhc cluster texts.parquet --metric cosine --method ward -k 10,100,1000
    gpuhc cluster embeddings.npy --label names.txt --metric cosine --max-height 0.1
    gpuhc cluster places.csv --metric km --method complete --height 25
    """
    check_rule(by)
    command = ["cluster", f"./{file}" if file.startswith("-") and file != "-" else file]
    for group in (model, variables, reading, opt.Output(output.output)):
        command += group.words()
    _cluster_file(file, command, cutting, by, model, variables, reading, machine, output)


def compare(
    file: opt.DataFile,
    *,
    methods: Annotated[
        opt.Names, opt.option(opt.MODEL, "The methods to try.", "A,B", "--methods", "--method")
    ] = None,
    metrics: Annotated[
        opt.Names, opt.option(opt.MODEL, "The metrics to try.", "A,B", "--metrics", "--metric")
    ] = None,
    k: Annotated[
        int | None, opt.option(opt.CUT, "The number of clusters.", "K", "-k", "--k")
    ] = None,
    variables: opt.Variables,
    reading: opt.Reading,
    machine: opt.Machine,
    json: opt.Json = False,
) -> None:
    """Rank methods and metrics by how well their trees fit a table.

    \b
    gpuhc compare stores.csv
    gpuhc compare stores.csv --methods ward,average --metrics euclidean,manhattan -k 4
    """
    import gpuhc
    from gpuhc.cli import ranking

    source = read(file, reading, machine)
    keywords = variables.keywords(getattr(source, "columns", ()))
    for name, values in (("methods", methods), ("metrics", metrics)):
        if values:
            keywords[name] = opt.split_lists(values)
    with working(machine) as settings:
        ranked = gpuhc.compare(source, k=k, **keywords, **settings)
    if json:
        show_json({"ranking": ranked.to_dict("records"), **ranked.attrs})
    else:
        ranking.show_ranking(ranked)


def _cluster_file(
    file: str,
    command: list[str],
    cutting: Cutting,
    by: str | None,
    model: opt.Model,
    variables: opt.Variables,
    reading: opt.Reading,
    machine: opt.Machine,
    output: opt.Output,
) -> None:
    from gpuhc.api import cluster as clustering
    from gpuhc.cli import results, summary
    from gpuhc.tables.read.table import Table

    cutting = cutting.below(model.max_height, by)
    folder = output.output or Path(f"{_stem(file)}-clusters")
    results.check_folder(folder, [file, variables.label, model.connectivity])
    source = read(file, reading, machine)
    if variables.target != "columns" and model.metric != "precomputed":
        cutting.check_items(source.length if isinstance(source, Table) else source.shape[0])

    keywords = model.given() | variables.keywords(getattr(source, "columns", ()))
    with working(machine) as settings:
        tree = clustering.cluster(source, **keywords, **settings)
        cutting.check_items(len(tree.rows))
        # From here a spinner shows the work, and a bar would draw over it.
        tree.settings = replace(tree.settings, progress=False)
        tree.info.update(
            command=shlex.join(["gpuhc", *command]),
            source="standard input" if file == "-" else Path(file).name,
        )
        try:
            with working_on("Scoring and drawing", machine.progress):
                written = results.write_results(folder, tree, source, cutting, by, output)
        except KeyboardInterrupt as interrupt:
            say(" ".join(["Stopped.", *getattr(interrupt, "__notes__", ())]))
            raise
        if output.json:
            show_json(summary.as_json(written))
        else:
            summary.show_summary(written)
    if written.failures:
        say(f"{' '.join(written.failures)} The tree and the labels are saved.")
        raise typer.Exit(1)


def _stem(file: str) -> str:
    path = Path("input" if file == "-" else file)
    return (path.with_suffix("") if path.suffix.lower() in _PACKED else path).stem


def read(file: str, reading: opt.Reading, machine: opt.Machine) -> Any:
    from gpuhc.tables.prepare.sources import as_source

    with working_on("Reading", machine.progress):
        return as_source(file, **reading.given())


@contextmanager
def working(machine: opt.Machine) -> Iterator[dict[str, Any]]:
    """Yield the keywords for where to run. The summary, not a warning, names rows left out."""
    from gpuhc.api.cluster import MissingRowsWarning

    settings = machine.given()
    with (
        announce_compiling(),
        warnings.catch_warnings(action="ignore", category=MissingRowsWarning),
    ):
        if settings.pop("scheduler", None) is None:
            yield settings
        else:
            with _connect(machine) as client:
                yield settings | {"backend": client}


def _connect(machine: opt.Machine) -> Any:
    if machine.backend != "auto":
        raise ValueError("Give either --backend or --scheduler: each worker picks its own backend.")
    try:
        import distributed
    except ImportError:
        raise ImportError("--scheduler needs Dask: pip install distributed") from None
    address = machine.scheduler
    try:
        return distributed.Client(address, timeout=_SCHEDULER_TIMEOUT, set_as_default=False)
    except OSError:
        raise ConnectionError(
            f"No Dask scheduler answered at {address}. Check the address, and that it is running."
        ) from None
