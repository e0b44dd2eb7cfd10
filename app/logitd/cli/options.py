"""The options that commands share, and those that derive from the fields of the API."""

import inspect
import os
import sys
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from types import GenericAlias
from typing import IO, TYPE_CHECKING, Annotated, Any, get_args

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from logitd.cli.local import Local
    from logitd.python.client import Client

_URL_HELP = "A running service, or LOGITD_URL. Its key is read from LOGITD_API_KEY."
_MODELS_HELP = "The store to use with no service: LOGITD_MODELS, or ./models."

Url = Annotated[str | None, typer.Option("--url", metavar="URL", help=_URL_HELP)]
Models = Annotated[str | None, typer.Option("--models", metavar="FOLDER", help=_MODELS_HELP)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def connect(url: str | None, models: str | None) -> "Client | Local":
    """A running service, or else a store in this process. An option takes precedence over the environment."""
    if url and models:
        raise typer.BadParameter("A service has its own store. Give --url or --models, not both.")
    if url or (os.environ.get("LOGITD_URL") and not models):
        from logitd.python.client import Client

        return Client(url)
    from logitd.cli.local import Local

    return Local(models)


def destination(path: Path | None) -> AbstractContextManager[IO[bytes]]:
    """A file, or for `-` or None standard output. It gets all that is written, or nothing."""
    from logitd.python.atomic import atomic_file, atomic_stream

    return atomic_file(path) if path and str(path) != "-" else atomic_stream(sys.stdout.buffer)


def with_fields(model_path: str) -> type[TyperCommand]:
    """A command that has an option for each field of a pydantic model, given as `module:Name`.

    That module is imported only when this command is the one that runs. The command finds the
    given values in `context.meta["fields"]`, as text that is then checked like a form.
    """

    class Command(TyperCommand):
        @cached_property
        def _derived(self) -> list[Any]:
            return _options(resolve_name(model_path).model_fields)

        def get_params(self, ctx: Any) -> list[Any]:
            *declared, help_option = super().get_params(ctx)
            return [*declared, *self._derived, help_option]

        def invoke(self, ctx: Any) -> Any:
            given = {option.name: ctx.params.pop(option.name) for option in self._derived}
            for option in self._derived:
                if len(given[option.name] or ()) > 1:
                    remedy = "Give it once. A list has commas between its items."
                    raise typer.BadParameter(f"It is given twice. {remedy}", ctx, option)
            ctx.meta["fields"] = {name: values[0] for name, values in given.items() if values}
            return super().invoke(ctx)

    return Command


def _options(fields: dict[str, Any]) -> list[Any]:
    """Typer reads options from a signature, so this gives it a stub function with one parameter per field."""

    def stub() -> None: ...

    parameters = [_parameter(name, field) for name, field in fields.items()]
    stub.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    stub.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    stub_app = typer.Typer(add_completion=False)
    stub_app.command()(stub)
    return list(typer.main.get_command(stub_app).params)


def _parameter(name: str, field: Any) -> inspect.Parameter:
    dashed = name.replace("_", "-")
    parts = field.default if isinstance(field.default, tuple) else [field.default]
    default = "" if field.default in (None, ()) else f"  [default: {','.join(map(str, parts)).lower()}]"
    text = field.description.replace("`", "") + default
    if bool in (field.annotation, *get_args(field.annotation)):
        kind, option = bool, typer.Option(None, f"--{dashed}/--no-{dashed}", help=text, show_default=False)
    else:
        names = (f"-{name}", f"--{name}") if len(name) == 1 else (f"--{dashed}",)
        kind, option = str, typer.Option(None, *names, help=text, metavar="VALUE")  # type: ignore[assignment]
    repeated = GenericAlias(list, kind) | None  # or else all but the last would be dropped unseen
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=repeated)
