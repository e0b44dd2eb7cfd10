"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import typer

from logitd.cli.serve import serve

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve)


@app.callback()
def main() -> None:
    """Logistic regression as a service."""
