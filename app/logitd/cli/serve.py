"""`logitd serve`."""

import os
from typing import Annotated

import typer


def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="Port to listen on.", show_default="8000")] = None,
    workers: Annotated[int | None, typer.Option(help="Serving processes.", show_default="1")] = None,
    models: Annotated[
        str | None, typer.Option(help="Where models are kept.", show_default="./models")
    ] = None,
) -> None:
    """Run the service. Every setting is also an environment variable, such as LOGITD_PORT."""
    import uvicorn
    from pydantic import ValidationError

    from logitd.settings import Settings

    # Workers are new processes, and read their settings from the environment.
    given = {"HOST": host, "PORT": port, "WORKERS": workers, "MODELS": models}
    os.environ.update({f"LOGITD_{name}": str(value) for name, value in given.items() if value is not None})
    try:
        settings = Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        raise typer.BadParameter(fault["msg"], param_hint=f"LOGITD_{fault['loc'][0]}".upper()) from None
    uvicorn.run(
        "logitd.api.app:create_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
    )
