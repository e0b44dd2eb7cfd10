"""Text that a spreadsheet would run as a formula, and how it is made to stay text."""

import re

OPENS_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
SIGNED_DIGITS = r"^\s*[-+]?[0-9.,]*(?:[0-9][eE][-+]?[0-9]+)?\s*$"  # or a lone sign, which is text already


def as_text(cell: str) -> str:
    """With an apostrophe before a formula."""
    return f"'{cell}" if re.match(OPENS_FORMULA, cell) and not re.match(SIGNED_DIGITS, cell) else cell
