"""Numbers that are written with a unit, and durations and times of day, which count in seconds."""

import re
from collections import Counter
from collections.abc import Collection

from logitd.table.values.cells import PADDING, name_key, spell_number

PERCENT = "%"
# The units of durations and times of day. They differ only in what two numbers, as in 12:30, stand for.
HOURS_FIRST, MINUTES_FIRST = "h:mm", "m:ss"
CLOCKS = (HOURS_FIRST, MINUTES_FIRST)

_LETTER = r"[^\W\d_]"
_POWER = r"(?:[x×*] ?|(?<= ))10(?:[\^*eE]\d\d?|[¹²³⁶⁹])"  # x10^9/L
# The digits of L/100km and of cmH2O. Any others, as in 5ft10 or 120/80, are a second number.
_INNER_DIGITS = rf"(?<=\D/)\d[\d.,]*+(?= ?{_LETTER})|(?<={_LETTER})[23](?=[/· oOe])"
_WITH_UNIT = re.compile(
    rf"(?P<number>.*?\d\)?)(?P<gap>\s*)(?![eE]\d)"
    rf"(?P<unit>(?:{_POWER}|{_LETTER}|[°℃℉‰/\"'])(?:{_LETTER}|[°/·^. ]|{_INNER_DIGITS}){{0,18}}[23]?)"
)
_EARLY_DIGIT = re.compile(r"\D{0,5}\d")  # A sign and a currency may come first.
# What follows a number and is no unit: an ordinal's ending, as in "4th grade", or a street.
_NO_UNIT = re.compile(
    r"\d(?:st|nd|rd|th)\b|\w (?:st|street|rd|road|ave|avenue|ln|lane|dr|drive|blvd|way)\.?$", re.I
)
_NUMBERED_LETTER = re.compile(r"\d+[A-Z]")  # such as the seat 12H or the tenor 3M, which are no durations
_HALVES_OF_DAY = ("am", "pm", "a.m", "p.m")
_FEW = 12

_AMOUNT = r"\d+(?:[.,]\d+)?"
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? )?(?P<sign>[-+]?)"
    r"(?=\d+:|(?:0?[1-9]|1[0-2]) ?[ap])"  # An hour stands alone only in 9 AM.
    r"(?P<first>\d{1,6})(?::(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    # An offset needs seconds before it, since 09:00-12:00 is a range.
    r"(?P<zone> ?(?:z|utc|gmt)|(?(third) ?(?P<ahead>[-+](?:0\d|1[0-4]))(?::?(?P<minutes>[0-5]\d))?|(?!)))?"
)
_DURATION = re.compile(  # 1h 30m, 1h30, 2 days 4 hours, or ISO 8601's PT1H30M
    rf"(?P<sign>-?)(?:p(?=.*[dt]))?(?:({_AMOUNT}) ?d(?:ays?)?,? ?)?t?(?:({_AMOUNT}) ?h(?:ours?|rs?)?,? ?)?"
    rf"(?:({_AMOUNT}) ?(?:m(?:in(?:ute)?s?)?,? ?|(?<=h[0-5]\d)$))?(?:({_AMOUNT}) ?s(?:ec(?:ond)?s?)?)?"
)
_SECONDS = (86_400, 3600, 60, 1)


def without_unit(text: str, unit: str) -> str:
    """The number that stands before this unit, or else the text as it is."""
    match = _WITH_UNIT.fullmatch(text.strip(PADDING)) if unit else None
    return match["number"] if match and unit_key(match["unit"]) == unit_key(unit) else text


def unit_key(unit: str) -> str:
    """Equal for "year", "Years" and "years."."""
    key = name_key(unit).rstrip(".")
    return key.removesuffix("s") if len(key) > 2 else key


def read_seconds(text: str, unit: str = HOURS_FIRST) -> float | None:
    """A duration's seconds, or a time of day's since midnight, in UTC if it has a zone."""
    text = name_key(text)
    if clock := _CLOCK.fullmatch(text):
        amounts = [int(clock[name]) for name in ("first", "second", "third") if clock[name]]
        if clock["half"]:
            amounts[0] = amounts[0] % 12 + (12 if clock["half"] == "p" else 0)
        elif len(amounts) == 2 and (unit == MINUTES_FIRST or clock["fraction"]) and not clock["zone"]:
            amounts.insert(0, 0)
        seconds = sum(amount * size for amount, size in zip(amounts, _SECONDS[1:], strict=False))
        total = seconds + _amount(f"0{clock['fraction'] or ''}")
        if ahead := clock["ahead"]:
            total = (total - 3600 * int(ahead) - 60 * int(ahead[0] + (clock["minutes"] or "0"))) % 86_400
        return 86_400 * int(clock["days"] or 0) + (-total if clock["sign"] == "-" else total)
    if (match := _DURATION.fullmatch(text)) and any(written := match.groups()[1:]):
        total = sum(_amount(amount or "0") * size for amount, size in zip(written, _SECONDS, strict=True))
        return -total if match["sign"] else total
    return None


def _amount(text: str) -> float:
    return float(text.replace(",", "."))


def find_unit(words: Collection[str], n_numbers: int) -> str:
    """The unit that most of a column's distinct cells carry, or "".

    `words` are the cells that are no plain numbers, and `n_numbers` counts the others.
    """
    most = 0.6 * (len(words) + n_numbers)
    stripped = (word.strip(PADDING) for word in words)
    with_digits = [word for word in stripped if _EARLY_DIGIT.match(word) and not _NO_UNIT.search(word)]
    if len(with_digits) <= most:
        return ""
    matches = [m for m in map(_WITH_UNIT.fullmatch, sorted(with_digits)) if m and spell_number(m["number"])]
    keys = Counter(unit_key(match["unit"]) for match in matches)
    is_one_unit = len(keys) == 1 and len(matches) > most and keys.keys().isdisjoint(_HALVES_OF_DAY)
    times = (word for word in with_digits if not _NUMBERED_LETTER.fullmatch(word))
    if not is_one_unit and sum(read_seconds(word) is not None for word in times) > most:
        return HOURS_FIRST
    for key, count in keys.most_common(1):
        last = next(match for match in reversed(matches) if unit_key(match["unit"]) == key)
        is_name = not last["gap"] and last["unit"].isupper() and count <= _FEW  # such as 4G or 2WD
        if count > most and not is_name:
            return last["unit"]
    return ""
