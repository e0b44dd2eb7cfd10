"""Temporary folders that do not outlast their process for long, even if it is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from logitd.common.errors import Unavailable

_NEW, _HELD = "logitd-new-", "logitd-held-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It gets the name that `sweep` looks for only once it is locked."""
    with ExitStack() as stack:
        new = Path(tempfile.mkdtemp(prefix=_NEW))
        stack.enter_context(_locked(new))
        folder = new.rename(new.with_name(new.name.replace(_NEW, _HELD)))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def needing_space() -> Iterator[None]:
    """Around work on temporary files, whose usual failure is a full or read-only disk."""
    try:
        yield
    except OSError as error:
        raise Unavailable(
            "no_space",
            f"A temporary file cannot be written ({error.strerror or error}). Set TMPDIR to a writable "
            "folder, or free space there.",
        ) from None


def sweep() -> None:
    """Remove the folders of processes that are gone."""
    with needing_space():
        temporary = Path(tempfile.gettempdir())
    for folder in temporary.glob(f"{_HELD}*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
