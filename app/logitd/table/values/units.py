"""Numbers that are written with a unit, and durations and times of day, which count in seconds."""

import re
from collections import Counter
from collections.abc import Collection

from logitd.table.values.cells import PADDING, name_key, spell_number

PERCENT = "%"
# The units of durations and times of day. They differ only in what two parts, as in 12:30, stand for.
HOURS_FIRST, MINUTES_FIRST = "h:mm", "m:ss"
CLOCKS = (HOURS_FIRST, MINUTES_FIRST)

_WITH_UNIT = re.compile(
    r"(?P<number>.*?\d\)?)(?P<gap>\s*)(?P<unit>(?:[^\W\d_]|[°℃℉‰/\"'])(?:[^\W\d_]|[°/·^. ]){0,18}[23]?)"
)
_ORDINALS = ("st", "nd", "rd", "th")
_FEW = 12

_AMOUNT = r"\d+(?:[.,]\d+)?"
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? )?(?P<sign>[-+]?)"
    r"(?P<first>\d{1,6}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)
_PARTS = re.compile(  # 1h 30m, 2 days 4 hours, or ISO 8601's PT1H30M
    rf"(?P<sign>-?)(?:p(?=.*[dt]))?(?:({_AMOUNT}) ?d(?:ays?)?,? ?)?t?(?:({_AMOUNT}) ?h(?:ours?|rs?)?,? ?)?"
    rf"(?:({_AMOUNT}) ?m(?:in(?:ute)?s?)?,? ?)?(?:({_AMOUNT}) ?s(?:ec(?:ond)?s?)?)?"
)
_PART_SECONDS = (86_400, 3600, 60, 1)


def without_unit(text: str, unit: str) -> str:
    """The number that stands before this unit, or else the text as it is."""
    match = _WITH_UNIT.fullmatch(text.strip(PADDING)) if unit else None
    return match["number"] if match and unit_key(match["unit"]) == unit_key(unit) else text


def unit_key(unit: str) -> str:
    """Equal for "year", "Years" and "years."."""
    key = name_key(unit).rstrip(".")
    return key.removesuffix("s") if len(key) > 2 else key


def read_seconds(text: str, unit: str = HOURS_FIRST) -> float | None:
    """A duration's seconds, or a time of day's since midnight."""
    text = name_key(text)
    if clock := _CLOCK.fullmatch(text):
        parts = [int(clock[name]) for name in ("first", "second", "third") if clock[name]]
        if clock["half"]:
            parts[0] = parts[0] % 12 + 12 * (clock["half"] == "p")
        elif len(parts) == 2 and (unit == MINUTES_FIRST or clock["fraction"]):
            parts.insert(0, 0)
        seconds = sum(part * size for part, size in zip(parts, _PART_SECONDS[1:], strict=False))
        total = seconds + _amount(f"0{clock['fraction'] or ''}")
        return 86_400 * int(clock["days"] or 0) + (-total if clock["sign"] == "-" else total)
    if (match := _PARTS.fullmatch(text)) and any(amounts := match.groups()[1:]):
        total = sum(_amount(own or "0") * size for own, size in zip(amounts, _PART_SECONDS, strict=True))
        return -total if match["sign"] else total
    return None


def _amount(text: str) -> float:
    return float(text.replace(",", "."))


def find_unit(words: Collection[str], n_numbers: int) -> str:
    """The unit that most of a column's distinct cells carry, or "".

    `words` are the cells that are no plain numbers, and `n_numbers` counts the others.
    """
    most = 0.6 * (len(words) + n_numbers)
    with_digits = [word.strip(PADDING) for word in words if any(map(str.isdigit, word))]
    if len(with_digits) <= most:
        return ""
    matches = [m for m in map(_WITH_UNIT.fullmatch, sorted(with_digits)) if m and spell_number(m["number"])]
    keys = Counter(unit_key(match["unit"]) for match in matches)
    is_one_unit = len(keys) == 1 and len(matches) > most
    if not is_one_unit and sum(read_seconds(word) is not None for word in with_digits) > most:
        return HOURS_FIRST
    for key, count in keys.most_common(1):
        last = next(match for match in reversed(matches) if unit_key(match["unit"]) == key)
        # Such as 4th, and 4G or 2WD.
        is_name = not last["gap"] and (key in _ORDINALS or (last["unit"].isupper() and count <= _FEW))
        if count > most and not is_name:
            return last["unit"]
    return ""
