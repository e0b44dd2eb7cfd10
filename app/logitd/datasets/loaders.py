"""Reading a file, or a piece of it, as a shard."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

from numpy.typing import NDArray

from logitd.common.errors import InvalidInput, blaming, quoted
from logitd.common.limits import Limits
from logitd.datasets.sources import DataFile, LocalFile
from logitd.table.options import ReadOptions
from logitd.table.reader import Piece, plan_pieces, read_piece, read_table
from logitd.table.refusals import no_rows
from logitd.table.table import Table

_DASK_PIECE_BYTES = 64 * 2**20


class Shard(NamedTuple):
    """A file, or a run of its rows."""

    origin: str | None  # how messages name the file; None for an upload
    table: Table
    keys: NDArray[Any] | None = None  # by which a split places each row that is used: its time, or its unit


Loader = Callable[[], Shard | None]


def _origin(file: DataFile) -> str | None:
    return None if file.name is None else f"the shard {quoted(file.name, 200)}"


@contextmanager
def opening(file: DataFile) -> Iterator[None]:
    """Swallows the error for a file with no rows, since writers of shards leave many such."""
    with blaming(_origin(file)):
        try:
            yield
        except InvalidInput as error:
            if error.code != no_rows().code:
                raise
        except (FileNotFoundError, PermissionError) as error:
            raise InvalidInput(
                "source_unreadable",
                f"{error.strerror}. The service and every Dask worker must be able to read it at the same path.",
            ) from None


def load_whole(file: DataFile, options: ReadOptions, limits: Limits) -> Shard | None:
    with opening(file), TemporaryDirectory(prefix="logitd-") as folder:
        return Shard(_origin(file), read_table(file.fetch(Path(folder)), options, limits))
    return None


def plan_file(
    file: DataFile, scratch: Path, options: ReadOptions, limits: Limits, piece_bytes: int
) -> list[Piece]:
    with opening(file):
        path = file.fetch(scratch)
        pieces = plan_pieces(path, Path(mkdtemp(dir=scratch)), options, limits, piece_bytes)
        if path.is_relative_to(scratch) and all(piece.span for piece in pieces):
            path.unlink()
        return pieces
    return []


def load_piece(file: DataFile, piece: Piece) -> Shard | None:
    with opening(file):
        span = None if isinstance(file, LocalFile) else piece.span
        table = read_piece(piece, file.read(span.start, span.size) if span else None)
        return Shard(_origin(file), table) if table else None
    return None


def plan_on_worker(file: DataFile, options: ReadOptions, limits: Limits) -> list[Loader]:
    """Any worker can read a range of the file's own bytes. What had to be converted is read here."""
    if file.size <= _DASK_PIECE_BYTES:
        return [partial(load_whole, file, options, limits)]
    with TemporaryDirectory(prefix="logitd-") as folder:
        pieces = plan_file(file, Path(folder), options, limits, _DASK_PIECE_BYTES)
        return [
            partial(load_piece, file, p) if p.span else partial(_loaded, load_piece(file, p)) for p in pieces
        ]


def _loaded(shard: Shard | None) -> Shard | None:
    return shard
