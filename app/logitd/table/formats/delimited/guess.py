"""Which columns look plain enough, in the first rows, for polars to parse them as numbers."""

import re
from dataclasses import dataclass

import polars as pl

from logitd.table.columns.decimal_mark import DecimalMark
from logitd.table.columns.identifier_names import says_code
from logitd.table.layout.layout import Layout
from logitd.table.options import ReadOptions
from logitd.table.values.cells import decimal_marks, look_like_lists, name_key

# Each matches a whole sample column, one cell to a line.
_INTEGERS = re.compile(r"(?: *(?:-?(?:0|[1-9][0-9]{0,17}))?\n)*+")
_FLOATS = re.compile(r"(?: *(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?\n)*+")


@dataclass(frozen=True)
class Guess:
    schema: dict[str, type[pl.DataType]]
    marks: set[str]  # the decimal marks that the rows prove
    point_is_decimal: bool  # if not, 1.234 may be a thousand


def guess_types(layout: Layout, delimiter: str, options: ReadOptions) -> Guess:
    types: list[type[pl.DataType]] = [pl.String] * layout.width
    marks: set[str] = set()
    rows = (row for row in layout.sample if len(row) == layout.width)
    for position, cells in enumerate(zip(*rows, strict=True)):
        text = "\n".join(cells) + "\n"
        if _INTEGERS.fullmatch(text):
            types[position] = pl.String if text.isspace() else pl.Int64
        elif _FLOATS.fullmatch(text):
            name = layout.names[position] if layout.names else f"x{position + 1}"
            may_be_codes = name_key(name) in options.level_columns or says_code(name)
            types[position] = pl.String if may_be_codes else pl.Float64
            if "." not in marks:
                marks |= decimal_marks(cells)
        elif "," in text and (delimiter == ";" or not look_like_lists(cells)):
            marks |= decimal_marks(cells[:20])
    mark = DecimalMark(options, delimiter, lambda: marks)
    point_is_decimal = "," not in marks and mark.of_file == "." == (
        options.decimal or options.known_decimal or "."
    )
    if not point_is_decimal:
        types = [pl.String if dtype is pl.Float64 else dtype for dtype in types]
    return Guess({str(position): dtype for position, dtype in enumerate(types)}, marks, point_is_decimal)
