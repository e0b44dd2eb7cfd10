"""What one cell means, in a file and in JSON alike. Standard library only."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from string import ascii_lowercase
from typing import Literal

Mark = Literal[".", ","]  # a decimal mark

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "null", "none", "?"}
    | {"<na>", "nat", "-nan", "missing"}  # R, pandas and Julia
    | {".", "._", *(f".{letter}" for letter in ascii_lowercase)}  # Stata and SAS
    | {"#null!", "sysmis", "$sysmis", "*", "•"}  # SPSS, Minitab and JMP
)

# Spaces of every width, and the invisible characters that exports and web pages leave.
_ASCII_PADDING = " \t\n\r\v\f\0\x1a"
PADDING = _ASCII_PADDING + "\xa0\u1680\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200C)))

# A thousand under one decimal mark, about one under the other. For `re` and for polars.
AMBIGUOUS_NUMBER = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*$"

# A formula of nothing but text, by which exports keep Excel from dropping zeros. For `re` and for polars.
WRAPPED_TEXT = r'^="([^"]*)"$'

# Not NFKC, which would read 10² as 102.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–’\xa0\u2009\u202f￥￡", "--'   ¥£"
)
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫₱฿¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł|Kč|元|円)"
_POINT_CURRENCY = re.compile(r"[-+(]?(?:US)?[$£¥₹]")


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<group>[{group} '])(?:\d{{2,3}}(?P=group))*\d{{3}}"
    return re.compile(
        rf"(?P<sign>[-+]?)(?:{_CURRENCY} ?(?P<late_sign>[-+]?))?"
        rf"(?=[{mark}]?\d)(?P<whole>\d*|{grouped})(?:[{mark}](?P<fraction>\d*))?"
        rf"(?P<exponent>[eE][-+]?\d+)?(?: ?(?:%|{_CURRENCY}))?",
        re.ASCII,
    )


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_AMBIGUOUS = re.compile(AMBIGUOUS_NUMBER)
_DIGIT = re.compile(r"\d")
_WORD = re.compile(r"(?!kr)[A-Za-z][a-z0-9_]")  # No currency starts so, which spares words the patterns.
_CHOICES = re.compile(r"[1-9][0-9]?(?:,[1-9][0-9]?)*")
OTHER_MARK = {".": ",", ",": "."}


def name_key(name: str) -> str:
    """Equal for names that differ only in case, padding or Unicode normal form."""
    if name.isascii():
        return name.strip(_ASCII_PADDING).lower()
    folded = unicodedata.normalize("NFKC", name).casefold()
    return unicodedata.normalize("NFKC", folded).strip(PADDING)


def level_key(value: str | int | float | bool | None, merge: bool = True, decimal: str = ".") -> str:
    """Equal for values that are one level. The empty level's key is ""."""
    if value is None:
        return ""
    if isinstance(value, float):
        return _spell_float(value)
    if not isinstance(value, str):
        return str(value).lower()
    if number := spell_number(value, decimal):
        return number
    key = name_key(value)
    return key if merge or key in ("", "true", "false") else value


def parse_number(text: str, decimal: str = ".", missing: Sequence[str] = ()) -> float | None:
    """The number, NaN for a missing word, or None for other text and for infinities.

    `decimal` settles only the spellings that could be read either way, such as 1,234.
    """
    plain = _plain(text, decimal)
    if plain is None:
        return math.nan if is_missing_word(text, missing) else None
    number = float(plain)
    if missing and number in missing_numbers(tuple(missing), decimal):
        return math.nan
    return number if math.isfinite(number) else None


def is_missing_word(text: str, missing: Sequence[str] = ()) -> bool:
    if name_key(text) in MISSING_WORDS:
        return True
    return bool(missing) and level_key(text) in missing_keys(tuple(missing))


@lru_cache(maxsize=64)
def missing_keys(missing: tuple[str, ...], decimal: str = ".") -> frozenset[str]:
    """The level keys of a user's markers."""
    return frozenset(level_key(marker, decimal=decimal) for marker in missing)


@lru_cache(maxsize=64)
def missing_numbers(missing: tuple[str, ...], decimal: str = ".") -> frozenset[float]:
    """Those of a user's markers that are numbers."""
    return frozenset(float(plain) for marker in missing if (plain := _plain(marker, decimal)))


def is_code(text: str) -> bool:
    """Whether this is digits with a leading zero, which name something and measure nothing."""
    digits = text.strip(PADDING)
    return len(digits) > 1 and digits[0] in "0０" and digits.isdecimal()


def spell_number(text: str, decimal: str = ".") -> str | None:
    """A number's one canonical spelling, or None for a word or a code."""
    if text.isdecimal() and text.isascii() and len(text) < 300:  # the usual case, which needs no pattern
        return None if is_code(text) else text
    if _WORD.match(text):  # which spares each of a column's many words a further call
        return None
    plain = _plain(text, decimal)
    if plain is None or is_code(text) or not math.isfinite(number := float(plain)):
        return None
    whole, _, fraction = plain.partition(".")
    if number and not fraction.strip("0"):  # A float would lose a long integer's last digits.
        return ("-" if number < 0 else "") + whole.lstrip("+-0")
    return _spell_float(number)


def is_ambiguous_number(text: str) -> bool:
    """Whether the decimal mark decides its value, as for 1,234."""
    return bool(_AMBIGUOUS.match(text) and _plain(text, ".") and not decimal_marks([text]))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves, by being a number under that mark alone."""
    marks = set()
    for text in texts:
        if ("." in text or "," in text) and not _WORD.match(text):
            readings = [mark for mark in ".," if _plain_under(text, mark)]
            if len(readings) == 1:
                marks.add(readings[0])
            elif readings and "," in text and _POINT_CURRENCY.match(text.strip(PADDING)):
                marks.add(".")
    return marks


def look_like_lists(texts: Iterable[str]) -> bool:
    """Whether the cells with a comma could all be ticked boxes, as 1,2 and 2,5 can and 2,1 and 3,25 cannot."""
    cells = {text.strip(PADDING) for text in texts}
    lists = [cell for cell in cells if "," in cell]
    singles = [int(cell) for cell in cells if _CHOICES.fullmatch(cell) and "," not in cell]
    if not lists or not singles or not all(map(_CHOICES.fullmatch, lists)):
        return False
    ticked = [list(map(int, cell.split(","))) for cell in lists]
    return all(boxes == sorted(set(boxes)) and boxes[-1] <= 2 * max(singles) + 2 for boxes in ticked)


def _spell_float(number: float) -> str:
    if math.isnan(number):
        return ""
    return str(int(number)) if number.is_integer() and abs(number) < 1e21 else repr(float(number))


def _plain(text: str, decimal: str) -> str | None:
    if _WORD.match(text) or not _DIGIT.search(text):
        return None
    if plain := _plain_under(text, decimal):
        return plain
    # Without a point or a comma, which may be full-width, the other mark would read it no better.
    may_differ = "." in text or "," in text or not text.isascii()
    return _plain_under(text, OTHER_MARK[decimal]) if may_differ else None


def _plain_under(text: str, mark: str) -> str | None:
    """The number as `float` reads it, always with a point, if it is one under this decimal mark."""
    text = text.strip(PADDING)
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    if text[:1] == "(" and text[-1] == ")":  # an accountant's minus
        text = "-" + text[1:-1]
    elif text[-1:] == "-" and ("." in text or "," in text):  # a ledger's, but 2- may be a grade
        text = "-" + text[:-1]
    match = _NUMBER[mark].fullmatch(text)
    if match is None:
        return None
    sign, late_sign, whole, group, fraction, exponent = match.groups("")
    if sign and late_sign:
        return None
    return f"{sign}{late_sign}{whole.replace(group, '')}.{fraction}{exponent}"


def sorted_keys(labels: dict[str, str]) -> list[str]:
    """The keys in the order of their labels: numeric if all are numbers, and the empty one first."""
    by_text = sorted(labels, key=labels.__getitem__)
    numbers: dict[str, float] = {"": -math.inf}
    for key in filter(None, by_text):
        number = parse_number(key)
        if number is None or math.isnan(number):
            return by_text
        numbers[key] = int(key) if key.removeprefix("-").isdecimal() else number  # exact when long
    return sorted(by_text, key=numbers.__getitem__)
