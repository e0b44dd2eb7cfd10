"""Standard streams, progress bars and exit codes. Results go to stdout, and all else to stderr."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NoReturn, TypeVar

import typer

from logitd.common.errors import LogitdError, Notice, Unavailable
from logitd.common.progress import Progress, no_progress

_REFUSED, _UNAVAILABLE = 1, 3  # exit codes; Typer gives 2 for wrong usage

MaybePath = TypeVar("MaybePath", Path, Path | None)


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Turns a failure into one message, and an exit code that tells whether trying again may help."""
    from pydantic import ValidationError

    try:
        yield
    except LogitdError as error:
        is_down = isinstance(error, Unavailable) or getattr(error, "status", 0) >= 500
        _fail(error.detail, _UNAVAILABLE if is_down else _REFUSED)
    except BrokenPipeError:
        raise  # as with `| head`, which Typer ends quietly
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), _REFUSED)
    except ValidationError as error:
        from logitd.common.settings import first_fault

        _fail(first_fault(error), _REFUSED)


@contextmanager
def input_file(path: MaybePath) -> Iterator[MaybePath]:
    """A file that can be read twice. `-` is standard input, and any other pipe is copied too."""
    if path is None or (path.is_file() and str(path) != "-"):
        yield path
        return
    source = nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")
    with source as stream, NamedTemporaryFile(prefix="logitd-") as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        yield Path(copy.name)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shown only on a terminal, and gone when the work is done."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress
    from rich.console import Console

    label = progress.TextColumn("{task.description:<11}", markup=False)
    columns = (progress.SpinnerColumn(), label, progress.BarColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=1.0)
        yield lambda stage, share: bar.update(task, description=stage, completed=min(share, 0.999))


def print_result(result: Any, as_json: bool, print_report: Callable[[], None]) -> None:
    if as_json:
        print(json.dumps(result, indent=2 if sys.stdout.isatty() else None))
    else:
        print_report()


def print_warnings(notices: Iterable[Notice]) -> None:
    for notice in notices:
        _note("Warning", notice["message"], "yellow")


def printable(value: object) -> str:
    """A user's text with its control characters escaped, so that a terminal does not act on them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(value))


def _note(kind: str, message: str, colour: str) -> None:
    typer.echo(f"{typer.style(kind + ':', fg=colour, bold=True)} {printable(message)}", err=True)


def _fail(message: str, code: int) -> NoReturn:
    _note("Error", message, "red")
    raise typer.Exit(code)
