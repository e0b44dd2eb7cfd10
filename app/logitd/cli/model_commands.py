"""The commands under `logitd models`. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from logitd.cli.options import JsonOption, Models, Url, connect, destination, with_fields
from logitd.cli.terminal import print_result, print_warnings, reporting_errors
from logitd.model.names import DEFAULT, parse_reference

_FILE_HELP = "Write here, in the format that the suffix names, and not to standard output."
_CHECK_HELP = "Only show what would change for clients. The exit code is 1 if they would break."

ModelArgument = Annotated[
    str, typer.Argument(metavar="[MODEL]", help="name, name@3, or with no service an .npz file.")
]
VersionArgument = Annotated[str, typer.Argument(metavar="NAME@VERSION")]

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def listing(
    context: typer.Context, url: Url = None, models: Models = None, as_json: JsonOption = False
) -> None:
    """List the stored models, or show, export, promote or delete one."""
    if subcommand := context.invoked_subcommand:
        # Options that stand before the subcommand become its defaults.
        context.default_map = {subcommand: context.params}
        return
    from logitd.cli import report

    with reporting_errors():
        versions = connect(url, models).models()
        print_result({"models": versions}, as_json, lambda: report.versions(versions))


@app.command()
def show(
    model: ModelArgument = DEFAULT, url: Url = None, models: Models = None, as_json: JsonOption = False
) -> None:
    """Show a model's report, with every term."""
    from logitd.cli import report

    with reporting_errors():
        backend = connect(url, models)
        summary = backend.summary(model)
        print_result(summary, as_json, lambda: report.model(summary, backend, max_terms=None))


@app.command()
def scorecard(
    model: ModelArgument = DEFAULT,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with a line for each bin.")] = False,
    url: Url = None,
    models: Models = None,
    as_json: JsonOption = False,
) -> None:
    """Show the bins and points of a model that was trained with --expand bins."""
    from logitd.cli import findings

    if as_csv and as_json:
        raise typer.BadParameter("Give --csv or --json, not both.")
    with reporting_errors():
        if as_csv:
            sys.stdout.buffer.write(connect(url, models).scorecard_csv(model).encode())
        else:
            card = connect(url, models).scorecard(model)
            print_result(card, as_json, lambda: findings.scorecard(card))


@app.command()
def schema(model: ModelArgument = DEFAULT, url: Url = None, models: Models = None) -> None:
    """Print the JSON Schema of one row, with its levels, ranges and an example."""
    with reporting_errors():
        print(json.dumps(connect(url, models).schema(model), indent=2))


@app.command(cls=with_fields("logitd.forms.exporting:ExportFields"))
def export(
    context: typer.Context,
    model: ModelArgument = DEFAULT,
    file: Annotated[Path | None, typer.Option("--file", "-o", metavar="FILE", help=_FILE_HELP)] = None,
    url: Url = None,
    models: Models = None,
) -> None:
    """Write a model as its own file, as ONNX, as SQL, or as a report in HTML."""
    fields = {"format": file.suffix[1:].lower() if file else ""} | context.meta["fields"]
    if not fields["format"]:
        raise typer.BadParameter("Name a file, as in -o report.html, or give --format.")
    with reporting_errors(), destination(file) as target:
        target.write(connect(url, models).exported(model, **fields))


@app.command()
def promote(
    model: VersionArgument,
    check: Annotated[bool, typer.Option("--check", help=_CHECK_HELP)] = False,
    url: Url = None,
    models: Models = None,
    as_json: JsonOption = False,
) -> None:
    """Make a version live. An earlier one rolls back."""
    from logitd.cli import findings

    with reporting_errors():
        name, number = parse_reference(model)
        if number is None:
            raise typer.BadParameter(f"Name the version too, as in {name}@2.")
        backend = connect(url, models)
        found = backend.compatibility(model)
        if check:
            print_result(found, as_json, lambda: findings.compatibility(found))
            raise typer.Exit(0 if found["compatible"] else 1)
        summary = backend.promote(name, number)
        print_result(summary, as_json, lambda: print(f"{summary['model']} is live."))
    print_warnings(
        {
            "code": "breaking_change",
            "message": f"Clients of {found['against']} may break. {change['message']}",
        }
        for change in found["changes"]
        if change["breaking"]
    )


@app.command()
def delete(model: VersionArgument, url: Url = None, models: Models = None) -> None:
    """Delete a version for good."""
    if "@" not in model:
        raise typer.BadParameter("Name the version too, as in churn@2. logitd models lists them.")
    with reporting_errors():
        connect(url, models).delete(model)
    typer.echo(f"Deleted {model}.", err=True)
