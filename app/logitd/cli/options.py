"""The options that commands share, and those that derive from the fields of the API."""

import inspect
from functools import cached_property
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

Url = Annotated[
    str | None,
    typer.Option(
        "--url", metavar="URL", help="A running service, or LOGITD_URL. Its key is read from LOGITD_API_KEY."
    ),
]
Models = Annotated[
    str | None,
    typer.Option(
        "--models", metavar="FOLDER", help="The store to use with no service: LOGITD_MODELS, or ./models."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def with_fields(model_path: str) -> type[TyperCommand]:
    """A command that has an option for each field of a pydantic model, given as `module:Name`.

    That module is imported only when this command is the one that runs. The values reach the
    command as text, by `fields_of`, and are checked by the same code as a form's.
    """

    class Command(TyperCommand):
        @cached_property
        def _derived(self) -> list[Any]:
            return _options(resolve_name(model_path).model_fields)

        def get_params(self, ctx: Any) -> list[Any]:
            *own, help_option = super().get_params(ctx)
            return [*own, *self._derived, help_option]

        def invoke(self, ctx: Any) -> Any:
            given = {option.name: ctx.params.pop(option.name) for option in self._derived}
            ctx.meta["fields"] = {name: value for name, value in given.items() if value is not None}
            return super().invoke(ctx)

    return Command


def fields_of(context: typer.Context) -> dict[str, Any]:
    """The derived options that were given."""
    return dict(context.meta["fields"])


def _options(fields: dict[str, Any]) -> list[Any]:
    """Typer reads options from a signature, so this makes one."""

    def carrier() -> None: ...

    parameters = [_parameter(name, field) for name, field in fields.items()]
    carrier.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    carrier.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    holder = typer.Typer(add_completion=False)
    holder.command()(carrier)
    return list(typer.main.get_command(holder).params)


def _parameter(name: str, field: Any) -> inspect.Parameter:
    dashed = name.replace("_", "-")
    default = "" if field.default in (None, ()) else f"  [default: {str(field.default).lower()}]"
    text = field.description.replace("`", "") + default
    if bool in (field.annotation, *getattr(field.annotation, "__args__", ())):
        kind, option = bool, typer.Option(None, f"--{dashed}/--no-{dashed}", help=text, show_default=False)
    else:
        names = (f"-{name}", f"--{name}") if len(name) == 1 else (f"--{dashed}",)
        kind, option = str, typer.Option(None, *names, help=text, metavar="VALUE")  # type: ignore[assignment]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind | None)
