"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from logitd import __version__
from logitd.cli.options import JsonOption, Models, Url, connect, with_fields
from logitd.cli.terminal import input_file, print_result, print_warnings, progress_bar, reporting_errors
from logitd.model.names import DEFAULT, parse_reference

_FORMATS = "CSV, Parquet, xlsx, JSON lines or LIBSVM, also gzipped or zipped; - for standard input."
_TEST_FILE_HELP = "Labelled rows to measure on."
_OUTPUT_HELP = "Write here, not to standard output."
_LABELLED_HELP = f"Labelled rows, or else the model's test rows: {_FORMATS}"

ModelArgument = Annotated[str, typer.Argument(metavar="[MODEL]", help="name, or name@3.")]
VersionArgument = Annotated[str, typer.Argument(metavar="NAME@VERSION")]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
models_app = typer.Typer(rich_markup_mode=None)
app.add_typer(models_app, name="models")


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
        print_result(summary, as_json, lambda: report.model(summary, backend.coefficients))


@app.command(cls=with_fields("logitd.forms.base:ModelFileFields"))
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
    from logitd.python.atomic import atomic_file, atomic_stream

    fields = context.meta["fields"]
    destination = atomic_file(output) if output and str(output) != "-" else atomic_stream(sys.stdout.buffer)
    with reporting_errors(), input_file(file) as rows, destination as target, progress_bar() as progress:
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


@app.command(cls=with_fields("logitd.forms.base:ModelFileFields"))
def evaluate(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help=_LABELLED_HELP)] = None,
    url: Url = None,
    models: Models = None,
    as_json: JsonOption = False,
) -> None:
    """Show how good a model is.

    With no service, --model may also be an .npz file.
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
    from logitd.common.errors import LogitdError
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


@models_app.callback(invoke_without_command=True)
def listing(
    context: typer.Context, url: Url = None, models: Models = None, as_json: JsonOption = False
) -> None:
    """List the stored models, or show, promote or delete one."""
    if subcommand := context.invoked_subcommand:
        # Options that stand before the subcommand become its defaults.
        context.default_map = {subcommand: context.params}
        return
    from logitd.cli import report

    with reporting_errors():
        versions = connect(url, models).models()
        print_result({"models": versions}, as_json, lambda: report.versions(versions))


@models_app.command()
def show(
    model: ModelArgument = DEFAULT, url: Url = None, models: Models = None, as_json: JsonOption = False
) -> None:
    """Show a model's report, with every term."""
    from logitd.cli import report

    with reporting_errors():
        backend = connect(url, models)
        summary = backend.summary(model)
        print_result(summary, as_json, lambda: report.model(summary, backend.coefficients, max_terms=None))


@models_app.command()
def promote(
    model: VersionArgument, url: Url = None, models: Models = None, as_json: JsonOption = False
) -> None:
    """Make a version live. An earlier one rolls back."""
    with reporting_errors():
        name, number = parse_reference(model)
        if number is None:
            raise typer.BadParameter(f"Name the version too, as in {name}@2.")
        summary = connect(url, models).promote(name, number)
        print_result(summary, as_json, lambda: print(f"{summary['model']} is live."))


@models_app.command()
def delete(model: VersionArgument, url: Url = None, models: Models = None) -> None:
    """Delete a version for good."""
    if "@" not in model:
        raise typer.BadParameter("Name the version too, as in churn@2. logitd models lists them.")
    with reporting_errors():
        connect(url, models).delete(model)
    typer.echo(f"Deleted {model}.", err=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"logitd {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Logistic regression as a service. Start with: logitd train data.csv"""
