"""The `gpuhc` command. Its modules import the heavy libraries late, so that help is quick."""

from __future__ import annotations

import io
import signal
import sys
import warnings
from collections.abc import Sequence

import typer

from gpuhc.cli import building, compiling, machine, saved_trees
from gpuhc.cli.options import join_robust, with_groups
from gpuhc.cli.terminal import describe_error, on_stop, say
from gpuhc.support.keywords import shell_spelling

app = typer.Typer(
    help="Exact hierarchical clustering of a table. Start with [bold]gpuhc demo[/bold].",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    building.demo,
    building.cluster,
    saved_trees.cut,
    saved_trees.predict,
    saved_trees.report,
    saved_trees.export,
    building.compare,
    machine.info,
):
    app.command()(with_groups(command))
app.command("compile")(compiling.compile_kernels)
app.callback(invoke_without_command=True)(machine.version)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0, with 1 if a drawing or a check failed, or with 2 for bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # A stop signal unwinds as Ctrl-C does, and so leaves no drafts.
        with on_stop(signal.default_int_handler), warnings.catch_warnings(), shell_spelling():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(join_robust(sys.argv[1:] if arguments is None else arguments), prog_name="gpuhc")
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        say(f"Error: {describe_error(error)}")
        sys.exit(2)
