"""The one way in: a file of any supported format becomes a `Table`. `pieces` does the same by parts."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from logitd.common.limits import Limits
from logitd.table.formats.delimited.parse import read_delimited
from logitd.table.formats.identify import READERS, identify
from logitd.table.formats.isolation import read_isolated
from logitd.table.formats.typed import read_whole
from logitd.table.options import ReadOptions
from logitd.table.refusals import check_width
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
                partial(read_whole, partial(READERS[file_format], path, options, limits)),
                scratch,
                file_format,
            )
    grid = grid.tidied(options)
    check_width(grid.frame.width, limits)
    return Table(grid, options)
