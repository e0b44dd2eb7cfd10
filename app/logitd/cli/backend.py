"""Where a command's work is done: by a running service, or here, on a store."""

import os
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from logitd.cli.local import Local
    from logitd.python.client import Client


def connect(url: str | None, models: str | None) -> "Client | Local":
    """An option outranks the environment."""
    if url and models:
        raise typer.BadParameter("A service has its own store. Give --url or --models, not both.")
    if url or (os.environ.get("LOGITD_URL") and not models):
        from logitd.python.client import Client

        return Client(url)
    from logitd.cli.local import Local

    return Local(models)
