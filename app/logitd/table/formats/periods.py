"""pandas' periods as the text that its CSV has. Parquet holds only their count since 1970."""

import polars as pl

_DAY = 86_400
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_FRACTIONS = {"ms": 3, "L": 3, "us": 6, "U": 6, "ns": 9, "N": 9}
# A period's seconds and its format. pandas before 2.2 named some units by other letters.
_STEADY = {
    "D": (_DAY, "%F"),
    **dict.fromkeys(["h", "H"], (3600, "%F %R")),
    **dict.fromkeys(["min", "T"], (60, "%F %R")),
    **dict.fromkeys(["s", "S"], (1, "%F %T")),
}


def period_text(ordinal: pl.Expr, frequency: str) -> pl.Expr | None:
    """None for a frequency that is not known. `frequency` is such as "M", "Q-DEC" or "15min"."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A"):
        return (1970 + ordinal).cast(pl.String)
    if unit == "Q":
        return pl.format("{}Q{}", 1970 + ordinal // 4, ordinal % 4 + 1)
    if unit == "M":
        return pl.format("{}-{}", 1970 + ordinal // 12, (ordinal % 12 + 1).cast(pl.String).str.zfill(2))
    if unit == "W":  # week 1 ends on the anchor's day, from Sunday, 4 January 1970
        last = 7 * ordinal - 4 + _WEEKDAYS.index(anchor or "SUN")
        return pl.format("{}/{}", (last - 6).cast(pl.Date), last.cast(pl.Date))
    if unit in _STEADY:
        seconds, form = _STEADY[unit]
        return (1000 * seconds * ordinal).cast(pl.Datetime("ms")).dt.to_string(form)
    if digits := _FRACTIONS.get(unit):
        return (ordinal * int(10 ** (9 - digits))).cast(pl.Datetime("ns")).dt.to_string(f"%F %T%.{digits}f")
    return None
