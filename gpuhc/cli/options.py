"""The options that commands have in common. Each is named after its keyword in Python."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import typer

from gpuhc.support.keywords import option_words

CUT, MODEL, TABLE = "Where to cut", "How to cluster", "What to cluster"
_FILE, _MACHINE = "How to read the file (only if the summary shows a wrong guess)", "Where to run"


def option(panel: str | None, help: str, metavar: str | None, *flags: str) -> Any:
    return typer.Option(
        *flags, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


@dataclass(frozen=True)
class Options:
    """A group of options. A command takes it as one parameter, and Typer sees its fields."""

    def given(self) -> dict[str, Any]:
        """The keywords that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}

    def words(self) -> list[str]:
        return [word for item in self.given().items() for word in option_words(*item)]

    @classmethod
    def take(cls, values: dict[str, Any]) -> Self:
        return cls(**{field.name: values.pop(field.name) for field in fields(cls)})


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each of its `Options` parameters spread out for Typer."""
    groups: dict[str, Any] = {}
    spread = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            spread += list(inspect.signature(groups[name]).parameters.values())
        else:
            spread.append(parameter)

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        gathered = {name: group.take(values) for name, group in groups.items()}
        command(**gathered, **values)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in spread])
    vars(gather).update(__signature__=signature)
    gather.__annotations__ = {each.name: each.annotation for each in spread}
    return gather


def split_lists(values: list[str] | None, whole_names: Any = ()) -> list[str]:
    """Items from repeated options and comma-separated lists. A real name is never split."""
    parts = ([value] if value in whole_names else value.split(",") for value in values or ())
    return [name.strip() for names in parts for name in names if name.strip()]


DataFile = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="A CSV, TSV, Excel, Parquet or .npy file, or - for standard input."
    ),
]
TreeFile = Annotated[
    Path, typer.Argument(metavar="TREE", help="A tree.npz from gpuhc cluster, or its folder.")
]
OutputFile = Annotated[Path | None, option(None, "The file to write.", "FILE", "-o", "--output")]
TableFile = Annotated[
    Path | None,
    option(None, "The .csv, .xlsx or .parquet file to write.", "FILE", "-o", "--output"),
]
Json = Annotated[bool, option(None, "Print JSON, for scripts.", None, "--json")]
Stability = Annotated[
    bool,
    option(
        None,
        "Test whether each cluster comes back when the rows are resampled.",
        None,
        "--stability",
    ),
]
Describe = Annotated[
    bool | None,
    option(
        None,
        "Add title and representative. Default: with --titles, several k, or named embeddings.",
        None,
        "--describe/--no-describe",
    ),
]
SuggestBy = Annotated[
    str | None,
    option(
        CUT,
        "How to suggest k: silhouette (default), calinski_harabasz, elbow, gap (the longest "
        "stretch between two merges) or gap_statistic (a test against random data: may answer 1).",
        "RULE",
        "--by",
    ),
]
Names = list[str] | None


@dataclass(frozen=True)
class Output(Options):
    output: Annotated[
        Path | None, option(None, "The folder for the results.", "DIR", "-o", "--output")
    ] = None
    report: Annotated[bool, option(None, "Draw dendrogram.png and report.html.", None)] = True
    stability: Stability = False
    describe: Describe = None
    json: Json = False


@dataclass(frozen=True)
class Model(Options):
    method: Annotated[
        str | None,
        option(
            MODEL,
            "ward, average, complete, single, weighted, centroid, median or diana. "
            "Default: ward for Euclidean distances, else average.",
            "NAME",
        ),
    ] = None
    metric: Annotated[
        str | None,
        option(
            MODEL,
            "euclidean (default), manhattan, cosine, pearson, spearman, abs_correlation, jaccard, "
            "gower for a mix of numbers and text, km for latitude and longitude, precomputed for "
            "a matrix or a list of distances, or another of SciPy's.",
            "NAME",
        ),
    ] = None
    p: Annotated[
        float | None, option(MODEL, "The power of --metric minkowski.", "P", "-p", "--p")
    ] = None
    max_height: Annotated[
        float | None,
        option(MODEL, "Stop at this height, and cut there. Much faster for duplicates.", "H"),
    ] = None
    connectivity: Annotated[
        str | None, option(MODEL, "Merge only neighbours: the pairs of rows in this file.", "FILE")
    ] = None
    unlisted: Annotated[
        float | None, option(MODEL, "The distance of the pairs that a list leaves out.", "D")
    ] = None
    similarity: Annotated[
        float | None,
        option(MODEL, "The given values are similarities whose greatest is S: 1, or 100.", "S"),
    ] = None
    optimal_ordering: Annotated[
        bool, option(MODEL, "Put the most similar leaves side by side.", None, "--optimal-ordering")
    ] = False


@dataclass(frozen=True)
class Variables(Options):
    target: Annotated[
        str, option(TABLE, "Cluster the rows (default) or the columns.", "rows|columns")
    ] = "rows"
    columns: Annotated[Names, option(TABLE, "The variables. Default: all that suit.", "A,B")] = None
    label: Annotated[
        str | None, option(TABLE, "The column that names the rows, or a file of names.", "COLUMN")
    ] = None
    categories: Annotated[Names, option(TABLE, "Columns to use as categories.", "A,B")] = None
    annotate: Annotated[
        Names, option(TABLE, "Columns to show, and to compare with the clusters.", "A,B")
    ] = None
    log: Annotated[Names, option(TABLE, "Skewed columns, or all: use log(1 + x).", "A,B")] = None
    standardize: Annotated[
        bool | None,
        option(
            TABLE,
            "Scale columns to mean 0 and deviation 1, or with --standardize robust by their median "
            "and interquartile range. Default: for euclidean, manhattan and the like.",
            None,
        ),
    ] = None
    robust: Annotated[bool, typer.Option("--standardize-robust", hidden=True)] = False
    missing: Annotated[
        str, option(TABLE, "For blanks: drop (default), median, pairwise or error.", "RULE")
    ] = "drop"
    sample_weight: Annotated[
        str | None,
        option(TABLE, "The column of row weights.", "COLUMN", "--sample-weight", "--weights"),
    ] = None

    def given(self) -> dict[str, Any]:
        given = super().given()
        return given | {"standardize": "robust"} if given.pop("robust", False) else given

    def keywords(self, headers: Any) -> dict[str, Any]:
        keywords = {
            name: split_lists(value, headers) if isinstance(value, list) else value
            for name, value in self.given().items()
        }
        return (
            keywords | {"log": True} if self.log == ["all"] and "all" not in headers else keywords
        )


def join_robust(arguments: Sequence[str]) -> list[str]:
    """--standardize is a flag that may take a value, which Typer cannot parse."""
    joined: list[str] = []
    for word in arguments:
        if word == "robust" and joined[-1:] == ["--standardize"]:
            word = f"{joined.pop()}={word}"
        joined.append("--standardize-robust" if word == "--standardize=robust" else word)
    return joined


@dataclass(frozen=True)
class Reading(Options):
    separator: Annotated[
        str | None, option(_FILE, "One character, tab or space.", "S", "--separator", "--sep")
    ] = None
    decimal: Annotated[str | None, option(_FILE, "The decimal mark: . or ,", "MARK")] = None
    header: Annotated[
        bool | None, option(_FILE, "Whether the first row names the columns.", None)
    ] = None
    skip_rows: Annotated[str | None, option(_FILE, "Rows to leave out, from 1.", "1-3,10")] = None
    encoding: Annotated[
        str | None, option(_FILE, "Such as cp1252 or shift_jis. Default: UTF-8.", "NAME")
    ] = None
    sheet: Annotated[str | None, option(_FILE, "The sheet of a workbook.", "NAME")] = None


@dataclass(frozen=True)
class Machine(Options):
    backend: Annotated[str, option(_MACHINE, "auto (default), cpu or cuda.", "NAME")] = "auto"
    scheduler: Annotated[
        str | None, option(_MACHINE, "Use the workers of this Dask scheduler.", "ADDRESS")
    ] = None
    threads: Annotated[int | None, option(_MACHINE, "Default: every core.", "N")] = None
    memory_limit: Annotated[
        str | None, option(_MACHINE, "Such as 2GB. Default: a share of what is free.", "SIZE")
    ] = None
    progress: Annotated[
        bool | None, option(_MACHINE, "Show a progress bar. Default: on a terminal.", None)
    ] = None
