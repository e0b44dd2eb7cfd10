"""`logitd train`, `predict` and `evaluate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from logitd.cli.backend import connect
from logitd.cli.options import Json, Models, Url, fields_of
from logitd.cli.terminal import input_file, print_json, print_warnings, progress_bar, reporting_errors

_FORMATS = "CSV, Parquet, xlsx or JSON lines, also gzipped or zipped; - for standard input."


def train(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=f"The table: {_FORMATS}")] = None,
    test_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Labelled rows to measure on.")
    ] = None,
    url: Url = None,
    models: Models = None,
    as_json: Json = False,
) -> None:
    """Fit a model, measure it on held-out rows, and store it."""
    from logitd.cli import report

    fields = fields_of(context)
    if file is None and "source" not in fields:
        raise typer.BadParameter("Name the file to train on, or - for standard input.", param_hint="FILE")
    with reporting_errors(), input_file(file) as rows, input_file(test_file) as test_rows:
        backend = connect(url, models)
        with progress_bar() as progress:
            summary = backend.train(rows, test_file=test_rows, progress=progress, **fields)
        if as_json:
            return print_json(summary)
        report.model(summary, backend.coefficients(summary["model"]))
        return print_warnings(summary["warnings"])


def predict(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help=f"The rows: {_FORMATS}")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    url: Url = None,
    models: Models = None,
    as_json: Json = False,
) -> None:
    """Print a file's rows as CSV, with predictions added.

    It prints all of the rows or none. With no service, --model may also be an .npz file.
    """
    from logitd.python.whole_files import replacing, spooled

    fields = fields_of(context)
    destination = spooled(sys.stdout.buffer) if output is None or str(output) == "-" else replacing(output)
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


def evaluate(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help=f"Labelled rows, or else the model's test rows: {_FORMATS}"),
    ] = None,
    url: Url = None,
    models: Models = None,
    as_json: Json = False,
) -> None:
    """Show how good a model is.

    With no service, --model may also be an .npz file.
    """
    from logitd.cli import report

    with reporting_errors(), input_file(file) as rows:
        with progress_bar() as progress:
            metrics = connect(url, models).metrics(rows, progress=progress, **fields_of(context))
        if as_json:
            return print_json(metrics)
        report.quality(metrics)
        return print_warnings(metrics["warnings"])
