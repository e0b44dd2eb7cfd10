"""The one way in: a file of any supported format becomes a `Table`. `pieces` does the same by parts."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from logitd.limits import Limits
from logitd.table.delimited import read_delimited
from logitd.table.formats import identify
from logitd.table.isolation import read_isolated
from logitd.table.options import ReadOptions
from logitd.table.parquet import read_parquet
from logitd.table.refusals import check_width
from logitd.table.table import Table
from logitd.table.workbook import read_workbook


def read_table(path: Path, options: ReadOptions = ReadOptions(), limits: Limits = Limits()) -> Table:  # noqa: B008
    """Read delimited text, Parquet or xlsx, gzipped or not.

    The table does not refer to the file afterwards. Raises only `InvalidInput` and `TooLarge`.
    """
    with TemporaryDirectory(prefix="logitd-") as folder:
        scratch = Path(folder)
        path, file_format = identify(path, scratch, options, limits)
        if file_format == "text":
            grid = read_delimited(path, scratch, options, limits)
        else:
            read = read_workbook if file_format == "xlsx" else read_parquet
            grid = read_isolated(partial(read, path, options, limits), scratch, file_format)
    grid = grid.tidied(options)
    check_width(grid.frame.width, limits)
    return Table(grid, options)
