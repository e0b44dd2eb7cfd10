import itertools

import pytest

from logitd.common.limits import Limits
from logitd.table.options import ReadOptions
from logitd.table.reader import plan_pieces, read_as_written, read_table


@pytest.fixture
def no_child(monkeypatch):
    """Reads typed formats in this process. A child takes half a second, and adds nothing for a sound file."""
    monkeypatch.setattr("logitd.table.reader.read_isolated", lambda read, *_: read())


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text or bytes as a file, with any of `ReadOptions`' fields."""
    folder, numbers = tmp_path_factory.mktemp("files"), itertools.count()

    def read(content, limits=None, **options):
        path = folder / f"upload[{next(numbers)}]"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            return read_table(path, ReadOptions(**options), limits or Limits())
        finally:
            path.unlink()

    return read


@pytest.fixture(scope="session")
def column(read):
    """A table whose column `name` holds these cells, from line 2."""

    def column(cells, name="v", delimiter=",", **options):
        rows = [f'"{cell}"' if delimiter in str(cell) else cell for cell in [name, *cells]]
        return read("".join(f"{cell}{delimiter}y\n" for cell in rows), header=True, **options)

    return column


@pytest.fixture(scope="session")
def values():
    """A table as plain data: numbers (None where missing) or labels, by column."""

    def column_values(table, name):
        if table.is_numeric(name):
            return [None if number != number else number for number in table.numbers(name).tolist()]
        levels = table.levels(name)
        return [levels.labels[code] for code in levels.codes]

    return lambda table: {name: column_values(table, name) for name in table.names}


@pytest.fixture(scope="session")
def cells(tmp_path_factory, read):
    """The rows as /score reads them, in small pieces, and the first piece. The whole file must agree."""

    def cells(content, **options):
        folder = tmp_path_factory.mktemp("pieces")
        (folder / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        pieces = plan_pieces(folder / "file", folder, ReadOptions(**options), Limits(), piece_bytes=1500)
        grids = [read_as_written(piece) for piece in pieces]
        rows = [["" if cell is None else cell for cell in row] for grid in grids for row in grid.frame.rows()]
        whole = read(content, **options)
        assert (whole.n_rows, whole.dialect["quoting"]) == (sum(map(any, rows)), grids[0].quoting)
        return rows, grids[0]

    return cells
