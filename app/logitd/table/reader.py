"""The one way in: a file of any supported format becomes a `Table`. `pieces` does the same a piece at a time."""

import math
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from logitd.common.limits import Limits
from logitd.table.formats.delimited.parse import read_delimited
from logitd.table.formats.grid import Grid
from logitd.table.formats.identify import READERS, Format, identify
from logitd.table.formats.isolation import read_isolated
from logitd.table.options import ReadOptions
from logitd.table.refusals import check_width, no_rows
from logitd.table.table import Table


def read_table(path: Path, options: ReadOptions = ReadOptions(), limits: Limits = Limits()) -> Table:  # noqa: B008
    """Read delimited text, Parquet, xlsx or JSON lines, as it is, gzipped or zipped.

    The table does not refer to the file afterwards. Raises only `LogitdError`.
    """
    with TemporaryDirectory(prefix="logitd-") as folder:
        scratch = Path(folder)
        path, file_format = identify(path, scratch, options, limits)
        if file_format == "text":
            grid = read_delimited(path, scratch, options, limits)
        else:
            grid = read_isolated(
                partial(_read_whole, path, file_format, options, limits), scratch, file_format
            )
    grid = grid.tidied(options)
    check_width(grid.frame.width, limits)
    return Table(grid, options)


def _read_whole(path: Path, file_format: Format, options: ReadOptions, limits: Limits) -> Grid:
    if (grid := next(READERS[file_format](path, options, limits, math.inf), None)) is None:
        raise no_rows()
    return grid
