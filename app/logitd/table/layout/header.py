"""Whether a row names the columns, judged against the rows below it."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial
from itertools import islice, pairwise

from logitd.table.options import ReadOptions
from logitd.table.values.cells import is_code, is_missing_word, name_key, parse_number, spell_number
from logitd.table.values.dates import date_readings

Row = Sequence[str]


class Verdict(Enum):
    HEADER = auto()
    PROBABLY_HEADER = auto()  # all words, and nothing below resembles them
    DATA = auto()
    UNCLEAR = auto()


def judge(row: Row, below: Sequence[Row], options: ReadOptions) -> Verdict:
    if has_known_names(row, options):
        return Verdict.HEADER
    verdict = _judge_by_content(row, below, options.missing)
    is_unsure = verdict in (Verdict.PROBABLY_HEADER, Verdict.UNCLEAR)
    return Verdict.DATA if is_unsure and options.known_names and not _n_known(row, options) else verdict


def has_known_names(row: Row, options: ReadOptions) -> bool:
    return 2 * _n_known(row, options) > min(len(options.known_names), len(row))


def is_value(cell: str) -> bool:
    """Whether this is a number or a date, as a column's name rarely is."""
    return bool(spell_number(cell) or is_code(cell) or date_readings(cell))


def _n_known(row: Row, options: ReadOptions) -> int:
    return len(set(map(name_key, options.known_names)).intersection(map(name_key, row)))


def _judge_by_content(row: Row, below: Sequence[Row], missing: Sequence[str]) -> Verdict:
    values = [cell for cell in row if is_value(cell)]
    words = {cell for cell in set(row).difference(values) if not is_missing_word(cell, missing)}
    under = partial(_keys_under, below=below, missing=missing)
    words_over_values = (
        cell
        for position, cell in enumerate(row)
        if cell in words and _mostly_values(under(position)) and name_key(cell) not in under(position)
    )
    if not values:
        if any(words_over_values):
            return Verdict.HEADER
        others = [other for other in below if not _repeats(other, row)]
        if len(others) < len(below) and _judge_by_content(row, others, missing) is Verdict.HEADER:
            n_numeric = sum(_mostly_values(under(position, below=others)) for position in range(len(row)))
            return Verdict.HEADER if n_numeric > 1 else Verdict.UNCLEAR
        return _judge_words([(name_key(cell), list(under(i))) for i, cell in enumerate(row) if cell in words])
    if n_words := sum(1 for _ in words_over_values):
        # Years and wavelengths make names too, but those come in order.
        return Verdict.HEADER if n_words >= len(values) or _ascend(values) else Verdict.UNCLEAR
    if _are_numbered(values) and not _could_be_counts(row, below):
        return Verdict.HEADER
    return Verdict.DATA


def _repeats(row: Row, header: Row) -> bool:
    """Joined files each bring their header, and perhaps a byte-order mark, which hides a quote after it."""
    return [row[0].lstrip("\ufeff").strip('"'), *row[1:]] == list(header)


def _judge_words(columns: list[tuple[str, list[str]]]) -> Verdict:
    """In a column of few levels, a value comes again and a name does not."""
    recurs = [
        cell in column for cell, column in columns if cell in column or 2 * len(set(column)) <= len(column)
    ]
    if 3 * sum(recurs) <= len(recurs):
        return Verdict.PROBABLY_HEADER
    repeats_itself = len({cell for cell, _ in columns}) < len(columns)
    return Verdict.DATA if all(recurs) or repeats_itself else Verdict.UNCLEAR


def _keys_under(position: int, below: Sequence[Row], missing: Sequence[str] = ()) -> Iterator[str]:
    cells = (row[position] for row in below if position < len(row))
    return (name_key(cell) for cell in cells if not is_missing_word(cell, missing))


def _mostly_values(column: Iterator[str]) -> bool:
    first = list(islice(column, 7))
    return 2 * sum(map(is_value, first)) > len(first)


def _ascend(values: list[str]) -> bool:
    numbers = [number for value in values if (number := parse_number(value)) is not None]
    return all(a < b for a, b in pairwise(numbers))


def _are_numbered(values: list[str]) -> bool:
    """Whether these run 0, 1, 2, as pandas names columns, or from one year to the next."""
    keys = [name_key(value) for value in values]
    starts = [0, int(keys[0])] if len(keys[0]) == 4 and keys[0].isdecimal() else [0]
    return len(keys) > 1 and any(keys == [str(start + i) for i in range(len(keys))] for start in starts)


def _could_be_counts(row: Row, below: Sequence[Row]) -> bool:
    """Whether whole numbers of about the same size follow, so that the row's run may be chance."""
    for position, cell in enumerate(row):
        own = parse_number(cell)
        numbers = filter(None, map(parse_number, _keys_under(position, below)))
        if own is not None and any(number % 1 or abs(number - own) > 100 for number in numbers):
            return False
    return True
