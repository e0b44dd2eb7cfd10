"""Runs the service on uvicorn: one process, or a supervisor and its workers."""

import os
import secrets
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvicorn

from logitd.common import machine
from logitd.common.errors import InvalidInput, LogitdError
from logitd.common.settings import Settings
from logitd.monitoring import log
from logitd.processes.scratch import needing_space, scratch_folder
from logitd.store.files import open_files

_WORKER_SILENCE_SECONDS = 30  # then the supervisor replaces it


def run(settings: Settings) -> None:
    """`settings` must be those of the environment, where the workers read them."""
    # BLAS starts a thread for each of the machine's cores, whatever the CPU quota. polars reads the quota itself.
    os.environ.setdefault("OMP_NUM_THREADS", str(machine.cores()))
    port = settings.listening_port
    _check_locations(settings)
    # uvicorn raises SIGTERM again once it has drained, which by default would skip the clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if settings.workers > 1:
            with _prefixing_errors("Several workers need a temporary folder"), needing_space():
                os.environ["LOGITD_SHARED_FOLDER"] = str(stack.enter_context(scratch_folder()))
        if settings.lacks_key:
            key = os.environ["LOGITD_API_KEY"] = secrets.token_urlsafe(32)
            note = "No key is set, so this one was made. It lasts until the service stops."
            print(f"{note}\nLOGITD_API_KEY={key}", flush=True)
        uvicorn.run(
            "logitd.api.app:create_app",
            factory=True,
            host=settings.host,
            port=port,
            workers=settings.workers,
            http="logitd.api.runtime.protocol:HttpProtocol",
            ws="none",
            lifespan="on",
            log_config=log.CONFIG,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=settings.keep_alive_seconds,
            timeout_graceful_shutdown=settings.drain_seconds,
            timeout_worker_healthcheck=_WORKER_SILENCE_SECONDS,
        )


def _check_locations(settings: Settings) -> None:
    """A mistyped location or S3 setting fails here, once, and not in each request."""
    with _prefixing_errors("LOGITD_MODELS"):
        open_files(settings.models)
    if settings.data_root and "://" in settings.data_root:
        from logitd.common import s3

        with _prefixing_errors("LOGITD_DATA_ROOT"), s3.reporting("The data root"):
            s3.connect(settings.data_root, "10s")


@contextmanager
def _prefixing_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except LogitdError as error:
        raise InvalidInput(error.code, f"{subject}: {error.detail}") from None
