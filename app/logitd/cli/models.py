"""`logitd models`: list, show, promote and delete."""

from typing import TYPE_CHECKING, Annotated

import typer

from logitd.cli.backend import connect
from logitd.cli.options import Json, Models, Url
from logitd.cli.terminal import print_json, print_warnings, reporting_errors
from logitd.model.names import DEFAULT

if TYPE_CHECKING:
    from logitd.cli.local import Local
    from logitd.python.client import Client

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def listing(context: typer.Context, url: Url = None, models: Models = None, as_json: Json = False) -> None:
    """List the stored models, or show, promote or delete one."""
    if context.invoked_subcommand:
        context.meta.update(url=url, models=models, json=as_json)
        return
    from logitd.cli import report

    with reporting_errors():
        versions = connect(url, models).models()
        print_json({"models": versions}) if as_json else report.versions(versions)


@app.command()
def show(
    context: typer.Context,
    model: Annotated[str, typer.Argument(metavar="[MODEL]", help="name, or name@3.")] = DEFAULT,
    url: Url = None,
    models: Models = None,
    as_json: Json = False,
) -> None:
    """Show a model's report, with every term."""
    from logitd.cli import report

    with reporting_errors():
        backend = _connect(context, url, models)
        summary = backend.summary(model)
        if as_json or context.meta["json"]:
            return print_json(summary)
        report.model(summary, backend.coefficients(summary["model"]), most_terms=None)
        return print_warnings(summary["warnings"])


@app.command()
def promote(
    context: typer.Context,
    model: Annotated[str, typer.Argument(metavar="NAME@VERSION")],
    url: Url = None,
    models: Models = None,
    as_json: Json = False,
) -> None:
    """Make a version live. An earlier one rolls back."""
    from logitd.model.names import parse_reference

    with reporting_errors():
        name, number = parse_reference(model)
        if number is None:
            raise typer.BadParameter(f"Name the version too, as in {name}@2.")
        summary = _connect(context, url, models).promote(name, number)
        print_json(summary) if as_json or context.meta["json"] else print(f"{summary['model']} is live.")


@app.command()
def delete(
    context: typer.Context,
    model: Annotated[str, typer.Argument(metavar="NAME@VERSION")],
    url: Url = None,
    models: Models = None,
) -> None:
    """Delete a version for good."""
    if "@" not in model:
        raise typer.BadParameter("Name the version too, as in churn@2. logitd models lists them.")
    with reporting_errors():
        _connect(context, url, models).delete(model)
    typer.echo(f"Deleted {model}.", err=True)


def _connect(context: typer.Context, url: str | None, models: str | None) -> "Client | Local":
    """The options count before the subcommand as well as after it."""
    return connect(url or context.meta["url"], models or context.meta["models"])
