"""`logitd serve`."""

import os
from typing import Annotated

import typer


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
