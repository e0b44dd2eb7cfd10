"""Numbers, text, names and sums, written so that SQLite, DuckDB and PostgreSQL read them alike."""

from logitd.common.errors import InvalidInput, quoted

_LONGEST_CHAIN = 32


def number(value: float) -> str:
    """Exact, and with an exponent, without which DuckDB would compute in fixed point."""
    written = repr(float(value))
    return written if "e" in written else f"{written}e0"


def text(value: str) -> str:
    literal = _enclosed(value, "'")
    if "\\" not in value:
        return literal
    # PostgreSQL can be set to take a backslash as an escape. This is the same text either way.
    doubled = literal.replace("\\", "\\\\")
    return rf"REPLACE({doubled}, '\\', SUBSTR('\\', 1, 1))"


def name(value: str, quote: str = '"') -> str:
    return _enclosed(value, quote)


def is_among(expression: str, words: list[str]) -> str:
    """Not IN, as DuckDB makes a join of each, and then takes minutes to plan a wide model."""
    joined = text(f"|{'|'.join(words)}|")
    return f"LENGTH(REPLACE({joined}, '|' || {expression} || '|', '')) < {len('|'.join(words)) + 2}"


def total(terms: list[str]) -> str:
    """A shallow tree of sums, as SQLite and DuckDB refuse expressions over 1,000 deep."""
    while len(terms) > _LONGEST_CHAIN:
        terms = [total(terms[i : i + _LONGEST_CHAIN]) for i in range(0, len(terms), _LONGEST_CHAIN)]
    return "(" + "\n  + ".join(terms) + ")"


def _enclosed(value: str, quote: str) -> str:
    if "\0" in value:
        raise InvalidInput(
            "not_exportable",
            f"{quoted(value)} holds a NUL character, which SQL cannot spell. Export to ONNX, or train without it.",
        )
    return quote + value.replace(quote, quote * 2) + quote
