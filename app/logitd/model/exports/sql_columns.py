"""Reading a table's column in SQL as the service reads a value. Each is cast to text first, whatever its type."""

from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Literal

from logitd.features.categorical import CategoricalFeature
from logitd.features.numeric import NumericFeature
from logitd.model.exports import sql_text as sql
from logitd.model.exports.spellings import BOOLEANS, level_codes
from logitd.table.values.cells import MISSING_WORDS
from logitd.table.values.notation import Notation
from logitd.table.values.units import CLOCKS, MINUTES_FIRST, PERCENT, unit_key

SqlDialect = Literal["postgresql", "duckdb", "sqlite"]

_DIGITS = "'0123456789'"
_PADDING = " \t\n\r\xa0"
_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


def _column(name: str, dialect: SqlDialect) -> str:
    """SQLite takes a name in double quotes for text if there is no such column, but not one in backticks."""
    return sql.name(name, "`" if dialect == "sqlite" else '"')


def _as_text(column: str) -> str:
    return f"COALESCE(CAST({column} AS TEXT), '')"


def _as_double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def _is_absent(name: str, dialect: SqlDialect) -> list[tuple[str, str]]:
    """A branch for SQL of another dialect that is run on SQLite, where an absent column reads as its own name."""
    return [] if dialect == "sqlite" else [(f"CAST({sql.name(name)} AS TEXT) = {sql.text(name)}", "NULL")]


def _case(branches: list[tuple[str, str]], otherwise: str, subject: str = "") -> str:
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    return (
        " ".join(filter(None, ["CASE", subject, whens, "ELSE", otherwise, "END"])) if branches else otherwise
    )


def _is_no_number(text: str) -> str:
    """SQLite casts whatever number a text starts with: 10-20 to 10, and - to 0. It has no regular expressions."""
    unsigned = f"SUBSTR(REPLACE(REPLACE('|' || {text}, '|+', '|-'), '|-', '|'), 2)"
    after_whole = f"LTRIM({unsigned}, {_DIGITS})"
    exponent = f"LTRIM(SUBSTR(REPLACE('|' || {after_whole}, '|.', '|'), 2), {_DIGITS})"
    return (
        f"(RTRIM({exponent}, {_DIGITS}) NOT IN ('', 'e', 'e-', 'e+') OR RTRIM({text}, 'e+-') <> {text}"
        f" OR LTRIM({text}, '+-.') = LTRIM({text}, '+-.0123456789'))"
    )


class NumericColumn:
    def __init__(self, feature: NumericFeature, dialect: SqlDialect) -> None:
        column, notation, is_date = _column(feature.name, dialect), feature.notation, feature.takes == "dates"
        written = f"LOWER(TRIM({_as_text(column)}))"
        self._is_missing = sql.is_among(
            written, sorted(MISSING_WORDS | set(map(str.lower, notation.missing)))
        )
        self._markers = [] if is_date else sorted(notation.missing_numbers)
        # Most names are no value of the column, and so give NULL by themselves.
        self._absent = _is_absent(feature.name, dialect) if notation.number(feature.name) is not None else []
        if is_date:
            epoch = f"({_as_double(f'EXTRACT(EPOCH FROM {column})')} / 86400)"
            self.value = f"(JULIANDAY({column}) - 2440587.5)" if dialect == "sqlite" else epoch
            self._is_unreadable = f"{self.value} IS NULL"
        elif notation.unit in CLOCKS:
            self.value, self._is_unreadable = _seconds(written, notation.unit)
        elif notation.is_flag or notation.unit:
            bare = _bare_number(written, notation)
            self.value, self._is_unreadable = _as_double(bare), _is_no_number(bare)
            if notation.unit == PERCENT and notation.percent == "fraction":
                self.value = f"({self.value} / CASE WHEN {written} = {bare} THEN 1 ELSE 100 END)"
        else:
            self.value, self._is_unreadable = _as_double(column), _is_no_number(written)

    def case(
        self,
        if_missing: str,
        pieces: list[tuple[float, str]],
        beyond: str,
        of: str = "",
        special: Sequence[tuple[float, str]] = (),
    ) -> str:
        """`pieces` are rising bounds on the value, or on `of`, each with the result below it.
        `special` values have results of their own. What is no number gives NULL."""
        branches = [*self._absent, (self._is_missing, if_missing), (self._is_unreadable, "NULL")]
        exact = [*((marker, if_missing) for marker in self._markers), *special]
        branches += [(f"{self.value} = {sql.number(value)}", result) for value, result in exact]
        branches += [(f"{of or self.value} < {sql.number(bound)}", result) for bound, result in pieces]
        return _case(branches, beyond)

    def line(self, start: float, height: float, slope: float) -> str:
        """Measured from `start`, which keeps the digits of a column like a Unix time."""
        if not slope:
            return sql.number(height)
        return f"{sql.number(height)} + {sql.number(slope)} * ({self.value} - {sql.number(start)})"


def _bare_number(written: str, notation: Notation) -> str:
    """The text without its unit, or a boolean as 1 or 0."""
    if not notation.unit:
        words = [(sql.text(word), f"'{number}'") for word, number in BOOLEANS.items() if word.isalpha()]
        return _case(words, written, written)
    # Engines differ in whether LOWER changes letters beyond ASCII.
    endings = {notation.unit.lower(), notation.unit.translate(_ASCII_LOWER), unit_key(notation.unit)}
    endings |= {f"{key}s" for key in [unit_key(notation.unit)] if len(key) > 1}
    bare = f"{written} || '|'"
    for ending in sorted(endings, key=lambda ending: (-len(ending), ending)):
        bare = f"REPLACE({bare}, {sql.text(f'{ending}|')}, '')"
    return f"RTRIM({bare}, ' |')"


def _seconds(written: str, unit: str) -> tuple[str, str]:
    """The value of seconds, of h:mm:ss as a TIME or an INTERVAL is cast, or of two parts; and the test of others."""
    rest = f"LTRIM({written}, {_DIGITS})"
    first = _as_double(f"SUBSTR({written}, 1, LENGTH({written}) - LENGTH({rest}))")
    second, third = _as_double(f"SUBSTR({rest}, 2, 2)"), _as_double(f"SUBSTR({rest}, 5)")
    shape = (
        f"LENGTH({rest}) < LENGTH({written}) AND SUBSTR({rest}, 1, 1) = ':'"
        f" AND LTRIM(SUBSTR({rest}, 2, 2), {_DIGITS}) = ''"
    )
    has_two = f"({shape} AND LENGTH({rest}) = 3)"
    has_three = f"({shape} AND SUBSTR({rest}, 4, 1) = ':' AND NOT {_is_no_number(f'SUBSTR({rest}, 5)')})"
    of_two = f"{1 if unit == MINUTES_FIRST else 60} * (60 * {first} + {second})"
    value = _case(
        [(has_two, of_two), (has_three, f"3600 * {first} + 60 * {second} + {third}")], _as_double(written)
    )
    return value, f"(NOT {has_two} AND NOT {has_three} AND {_is_no_number(written)})"


class LevelColumn:
    def __init__(self, feature: CategoricalFeature, dialect: SqlDialect) -> None:
        notation, self.n_levels = feature.notation, len(feature.levels)
        self._written, self._codes = _as_text(_column(feature.name, dialect)), level_codes(feature)
        if notation.merge_levels:
            self._written = f"TRIM({self._written}, {sql.text(_PADDING)})"
            self._codes = {text.strip(_PADDING): code for text, code in self._codes.items()}
        if notation.merge_levels and notation.keeps != "case":
            # SQLite lowers only ASCII letters, and so does PostgreSQL in some locales.
            self._written = f"LOWER({self._written})"
            self._codes = {
                lowered: code
                for text, code in self._codes.items()
                for lowered in (text.translate(_ASCII_LOWER), text.lower())
            }
        is_level = feature.code(feature.name) != feature.unseen
        self._absent = [] if is_level else _is_absent(feature.name, dialect)

    def case(self, results: list[str], if_unseen: str) -> str:
        """`results` are by level."""
        branches = [(sql.text(text), results[code]) for text, code in self._codes.items()]
        return _case(
            branches, if_unseen if if_unseen == "NULL" else _case(self._absent, if_unseen), self._written
        )
