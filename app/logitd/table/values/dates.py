"""Dates and times in their common spellings. Standard library only."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import lru_cache

from logitd.common.errors import InvalidInput
from logitd.table.values.cells import name_key
from logitd.table.values.conventions import Conventions

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene",
    "february feb februar février févr febrero",
    "march mar märz mär mrz mars marzo",
    "april apr avril avr abril abr",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet juil julio",
    "august aug août agosto ago",
    "september sep sept septembre septiembre",
    "october oct oktober okt octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember dez décembre déc diciembre dic",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_ZONE_HOURS = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE_HOURS |= {"cet": 1, "cest": 2, "jst": 9}

_TWO_DIGITS = re.compile(r"\d\d")
_NUMBERED_NAME = re.compile(r"[A-Za-z_]+\d+")  # such as x12; a quick way past the patterns below
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME = re.compile(
    r"(?:t|,? (?:at )?)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]?\d)(?::(?P<second>(?:[0-5]?\d|60)(?:[.,]\d+)?))?"
    rf" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt|(?P<zone>{'|'.join(_ZONE_HOURS)}))?"
    r" ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?(?=$| \d{4}$)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_NAME = r"(?P<month>[^\W\d_]{3,10})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_GAP = r"(?: de |[-/ ]|[.,] ?)?"
# `first` and `second` are the day and the month, in an order that the spelling does not give.
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})(?P<gap>[-/.]|\. )(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)\.?",
        rf"(?P<first>\d\d?)(?P<gap>[-/])(?P<second>\d\d?)(?P=gap){_YEAR}",
        r"(?P<first>\d\d?)\. ?(?P<second>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<first>\d\d)\.(?P<second>\d\d)\.(?P<year>\d\d)",  # stricter: 1.2.10 is a version
        rf"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}{_GAP}{_DAY}(?:[-/ ]|, ?){_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}{_NAME}{_GAP}{_DAY}",
        r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월](?: ?(?P<day>\d\d?)[日일])?",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>\d\d?)[-/](?P<year>(?:19|20)\d\d)",
        rf"{_NAME}[-/ ]{_YEAR}",
    )
]
SECONDS_A_DAY = 86_400
_LONGEST_DATE = 40  # characters, which no pattern above reaches
_MOST_REMEMBERED = 40_000  # over a century of days


def read_dates(
    texts: Iterable[str],
    describe: Callable[[str], str],
    day_first: bool | None = None,
    conventions: Conventions | None = None,
    name: str = "",
) -> tuple[dict[str, float], bool | None]:
    """Days since 1970-01-01 UTC for each of a column's texts, and whether the day comes first.

    `day_first` is the order that a model learned for its feature `name`. Without it, the dates must show
    one. No time zone means UTC. `describe` says where a text stands, for messages.
    """
    conventions = conventions or Conventions()
    known = conventions.date_readings
    readings = {text: known.get(text) or date_readings(text) for text in texts}
    if len(known) < _MOST_REMEMBERED:
        known.update(readings)
    proofs: dict[bool, str] = {}
    ambiguous = None
    for text, by_order in readings.items():
        if not by_order:
            raise _fault(describe(text), "which is not a date", "not_a_date")
        if len(set(by_order.values())) > 1:
            ambiguous = ambiguous or text
        elif len(by_order) == 1 and (order := next(iter(by_order))) is not None:
            proofs.setdefault(order, text)

    if day_first is not None:
        contrary = proofs.get(not day_first)
        described = (describe(text) if text else None for text in (contrary, ambiguous))
        conventions.note_dates(name, day_first, *described)
    else:
        for order, text in proofs.items():
            if conventions.date_orders.setdefault(name, order) != order:
                raise _fault(describe(text), "with day and month in another order than before")
        day_first = conventions.date_orders.get(name)
        if day_first is None and ambiguous:
            raise _fault(describe(ambiguous), "and no date shows whether the day comes first")
    chosen = {text: days.get(day_first, next(iter(days.values()))) for text, days in readings.items()}
    return chosen, day_first


def _fault(cell: str, problem: str, code: str = "ambiguous_date") -> InvalidInput:
    return InvalidInput(code, f"{cell}, {problem}. Write dates as 2024-01-31.")


def date_readings(text: str) -> dict[bool | None, float]:
    """Each valid reading, by whether it puts the day first; under None if no order is involved."""
    if not _TWO_DIGITS.search(text) or _NUMBERED_NAME.fullmatch(text):
        return {}
    text = _WEEKDAY.sub("", " ".join(name_key(text).split()))
    seconds = 0.0
    if time := _TIME.search(text):
        seconds = _seconds(time)
        text = text[: time.start()] + text[time.end() :]
    midnights = _midnights(text) if len(text) <= _LONGEST_DATE else ()
    return {order: (midnight + seconds) / SECONDS_A_DAY for order, midnight in midnights}


@lru_cache(maxsize=4096)  # Timestamps are mostly distinct, but their dates repeat.
def _midnights(date: str) -> tuple[tuple[bool | None, float], ...]:
    """In seconds since 1970, for each valid order."""
    match = next(filter(None, (pattern.fullmatch(date) for pattern in _DATES)), None)
    if match is None:
        return ()
    fields = match.groupdict("1")
    orders: dict[bool | None, tuple[str, str]]
    if "first" in fields:
        orders = {True: (fields["second"], fields["first"]), False: (fields["first"], fields["second"])}
    else:
        orders = {None: (fields["month"], fields.get("day", "1"))}
    midnights = {order: _midnight(fields["year"], *month_day) for order, month_day in orders.items()}
    return tuple((order, at) for order, at in midnights.items() if at is not None)


def time_of_day(text: str) -> float | None:
    """Seconds from midnight in UTC, for what follows a date, such as " 6:30 PM" or "T18:30+02:00"."""
    time = _TIME.fullmatch(text.lower())
    return _seconds(time) if time else None


def _midnight(year: str, month: str, day: str) -> float | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    try:
        midnight = datetime(century + int(year), _MONTHS.get(month) or int(month), int(day), tzinfo=UTC)
    except ValueError:
        return None
    return midnight.timestamp()


def _seconds(time: re.Match[str]) -> float:
    """Seconds from the date's midnight in UTC."""
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + (12 if time["half"] == "p" else 0)
    offset = 60 * int(time["zone_hour"] or 0) + int(time["zone_minute"] or 0)
    offset = (-offset if time["sign"] == "-" else offset) + 60 * _ZONE_HOURS.get(time["zone"], 0)
    return 60 * (60 * hour + int(time["minute"]) - offset) + float((time["second"] or "0").replace(",", "."))
