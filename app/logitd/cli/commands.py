"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from logitd import __version__
from logitd.cli import model_commands
from logitd.cli.options import JsonOption, Models, Url, connect, destination, with_fields
from logitd.cli.terminal import (
    input_file,
    print_result,
    print_warnings,
    printable,
    progress_bar,
    reporting_errors,
)
from logitd.common.errors import LogitdError, plural, quoted

_OBJECTS_PER_COLLECTION = 500_000
_FORMATS = "CSV, Parquet, xlsx, JSON lines or LIBSVM, also gzipped or zipped; - for standard input."
_TEST_FILE_HELP = "Labelled rows to measure on."
_OUTPUT_HELP = "Write here, not to standard output."
_LABELLED_HELP = f"Labelled rows, or else the model's test rows: {_FORMATS}"

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.add_typer(model_commands.app, name="models")


@app.command(cls=with_fields("logitd.forms.training:TrainFields"))
def train(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=f"The table: {_FORMATS}")] = None,
    test_file: Annotated[Path | None, typer.Option(metavar="FILE", help=_TEST_FILE_HELP)] = None,
    url: Url = None,
    models: Models = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a model, measure it on held-out rows, and store it."""
    from logitd.cli import report

    fields = context.meta["fields"]
    if file is None and "source" not in fields:
        raise typer.BadParameter("Name the file to train on, or - for standard input.", param_hint="FILE")
    with reporting_errors(), input_file(file) as rows, input_file(test_file) as test_rows:
        backend = connect(url, models)
        with progress_bar() as progress:
            summary = backend.train(rows, test_file=test_rows, progress=progress, **fields)
        print_result(summary, as_json, lambda: report.model(summary, backend))


@app.command(cls=with_fields("logitd.forms.scoring:ScoreFields"))
def predict(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help=f"The rows: {_FORMATS}")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help=_OUTPUT_HELP)] = None,
    url: Url = None,
    models: Models = None,
    as_json: JsonOption = False,
) -> None:
    """Print a file's rows as CSV, with predictions added.

    It prints all of the rows or none. With no service, --model may also be an .npz file.
    """
    fields = context.meta["fields"]
    if as_json and "format" in fields:
        raise typer.BadParameter("Give --format or --json, not both.")
    with (
        reporting_errors(),
        _listing_bad_cells(),
        input_file(file) as rows,
        destination(output) as target,
        progress_bar() as progress,
    ):
        backend = connect(url, models)
        if as_json:
            scored = backend.score_as_lists(rows, progress=progress, **fields)
            classes = backend.summary(scored["model"])["classes"]
            target.write(json.dumps({"classes": classes} | scored).encode() + b"\n")
            return
        scored = backend.score_into(rows, target, progress=progress, **fields)
    if count := scored["escaped_cells"]:
        message = f"{count:,} of the cells got an apostrophe, so that no spreadsheet runs them as formulas."
        scored["warnings"].append({"code": "cells_escaped", "message": message})
    print_warnings(scored["warnings"])
    if output or sys.stderr.isatty():
        rule = "" if scored["threshold"] is None else f", at threshold {scored['threshold']:.4g}"
        typer.echo(printable(f"{scored['model']} scored {plural(scored['rows'], 'row')}{rule}."), err=True)


@contextmanager
def _listing_bad_cells() -> Iterator[None]:
    """An error's own message tells only of the first."""
    try:
        yield
    except LogitdError as error:
        for cell in error.errors if len(error.errors) > 1 else ():
            row = "Every row" if cell["row"] is None else f"Data row {cell['row'] + 1:,}"
            column = "" if cell["feature"] is None else f", {quoted(cell['feature'])}"
            typer.echo(f"{row}{column}: {cell['code'].replace('_', ' ')}", err=True)
        raise


@app.command(cls=with_fields("logitd.forms.base:MetricsFileFields"))
def evaluate(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help=_LABELLED_HELP)] = None,
    url: Url = None,
    models: Models = None,
    as_json: JsonOption = False,
) -> None:
    """Show how good a model is, and how a file's rows have drifted.

    With no service, --model and --against may also be .npz files.
    """
    from logitd.cli import report

    with reporting_errors(), input_file(file) as rows:
        with progress_bar() as progress:
            metrics = connect(url, models).metrics(rows, progress=progress, **context.meta["fields"])
        print_result(metrics, as_json, lambda: report.quality(metrics))


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="Port to listen on.", show_default="PORT, or 8000")] = None,
    workers: Annotated[int | None, typer.Option(help="Serving processes.", show_default="1")] = None,
    models: Annotated[
        str | None, typer.Option(help="A folder, or s3://bucket/prefix.", show_default="./models")
    ] = None,
) -> None:
    """Run the service. Every setting is also an environment variable, such as LOGITD_PORT."""
    from pydantic import ValidationError

    from logitd.api.runtime.server import run
    from logitd.common.settings import Settings, first_fault

    # Workers are new processes, and read their settings from the environment.
    given = {"HOST": host, "PORT": port, "WORKERS": workers, "MODELS": models}
    os.environ.update({f"LOGITD_{name}": str(value) for name, value in given.items() if value is not None})
    try:
        run(Settings())
    except ValidationError as error:
        raise typer.BadParameter(first_fault(error)) from None
    except LogitdError as error:
        raise typer.BadParameter(error.detail) from None


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"logitd {__version__}")
        raise typer.Exit


@app.callback()
def main(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Logistic regression as a service. Start with: logitd train data.csv"""
    if context.invoked_subcommand != "serve":
        # Most of a short command's objects are those of imported modules. Searching them for garbage, as they
        # load and again at exit, would take a quarter of its time.
        context.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
