"""The command line. Commands import what they need when they run, so that `--help` is quick."""

from typing import Annotated

import typer

from logitd import __version__
from logitd.cli import models
from logitd.cli.commands import evaluate, predict, serve, train
from logitd.cli.options import with_fields

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command(cls=with_fields("logitd.forms.training:TrainFields"))(train)
app.command(cls=with_fields("logitd.forms.base:ModelFileFields"))(predict)
app.command(cls=with_fields("logitd.forms.base:ModelFileFields"))(evaluate)
app.add_typer(models.app, name="models")
app.command()(serve)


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
