"""Text that a spreadsheet would run as a formula, made to stay text."""

import polars as pl

from logitd.table.values.cells import spell_number

_OPENS_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_SIGNED_DIGITS = r"^\s*[-+]?[0-9.,]*(?:[0-9][eE][-+]?[0-9]+)?\s*$"  # or a lone sign, which is text already


def escape_formulas(cells: pl.Series) -> tuple[pl.Series, int]:
    """The cells, with an apostrophe before each formula, and the count of those."""
    rows = cells.str.contains(_OPENS_FORMULA).arg_true()
    if rows.is_empty():
        return cells, 0
    rows = rows.filter(~cells.gather(rows).str.contains(_SIGNED_DIGITS))
    suspects = cells.gather(rows)
    # Such as -$1,200 and -45%.
    numbers = [text for text in suspects.filter(suspects.str.contains(r"\d")).unique() if spell_number(text)]
    rows = rows.filter(~suspects.is_in(numbers))
    return cells.clone().scatter(rows, "'" + cells.gather(rows)), len(rows)
