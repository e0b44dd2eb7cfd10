"""Runs the service: one process, or a supervisor and its workers."""

import os
import secrets
import signal
import sys
from contextlib import ExitStack

import uvicorn

from logitd.monitoring import log
from logitd.processes.scratch import scratch_folder
from logitd.settings import Settings
from logitd.store.files import open_files

_KEEP_ALIVE_SECONDS = 75  # beyond the 60 of common load balancers, so that they are the ones to hang up
_WORKER_SILENCE_SECONDS = 30  # then the supervisor replaces it


def run(settings: Settings) -> None:
    """`settings` must be those of the environment, where the workers read them."""
    open_files(settings.models)  # a mistyped location fails here, once
    if settings.lacks_key:
        key = os.environ["LOGITD_API_KEY"] = secrets.token_urlsafe(32)
        print(
            f"No key is set, so this one was made. It lasts until the service stops.\nLOGITD_API_KEY={key}",
            flush=True,
        )
    # uvicorn raises SIGTERM again once it has drained, which by default would skip the clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if settings.workers > 1:
            os.environ["LOGITD_SHARED_FOLDER"] = str(stack.enter_context(scratch_folder()))
        uvicorn.run(
            "logitd.api.app:create_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            ws="none",
            lifespan="on",
            log_config=log.CONFIG,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=settings.drain_seconds,
            timeout_worker_healthcheck=_WORKER_SILENCE_SECONDS,
        )
