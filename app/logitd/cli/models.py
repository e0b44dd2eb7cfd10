"""`logitd models`: list, show, promote and delete."""

from typing import Annotated

import typer

from logitd.cli.options import JsonOption, Models, Url, connect
from logitd.cli.terminal import print_json, reporting_errors
from logitd.model.names import DEFAULT, parse_reference

app = typer.Typer(rich_markup_mode=None)

ModelArgument = Annotated[str, typer.Argument(metavar="[MODEL]", help="name, or name@3.")]
VersionArgument = Annotated[str, typer.Argument(metavar="NAME@VERSION")]


@app.callback(invoke_without_command=True)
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
        if as_json:
            print_json({"models": versions})
        else:
            report.versions(versions)


@app.command()
def show(
    model: ModelArgument = DEFAULT, url: Url = None, models: Models = None, as_json: JsonOption = False
) -> None:
    """Show a model's report, with every term."""
    from logitd.cli import report

    with reporting_errors():
        backend = connect(url, models)
        summary = backend.summary(model)
        if as_json:
            print_json(summary)
        else:
            report.model(summary, backend.coefficients(summary["model"]), max_terms=None)


@app.command()
def promote(
    model: VersionArgument, url: Url = None, models: Models = None, as_json: JsonOption = False
) -> None:
    """Make a version live. An earlier one rolls back."""
    with reporting_errors():
        name, number = parse_reference(model)
        if number is None:
            raise typer.BadParameter(f"Name the version too, as in {name}@2.")
        summary = connect(url, models).promote(name, number)
        if as_json:
            print_json(summary)
        else:
            print(f"{summary['model']} is live.")


@app.command()
def delete(model: VersionArgument, url: Url = None, models: Models = None) -> None:
    """Delete a version for good."""
    if "@" not in model:
        raise typer.BadParameter("Name the version too, as in churn@2. logitd models lists them.")
    with reporting_errors():
        connect(url, models).delete(model)
    typer.echo(f"Deleted {model}.", err=True)
