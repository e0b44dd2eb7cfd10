"""Whether the values of one file or request contradict the conventions of a model's training file."""

from logitd.common.errors import InvalidInput


class Conventions:
    """Collects evidence over all the rows that are sent together, which may arrive in pieces.

    A value with one reading, such as 13/01/2024 or 0,5, always gets that reading. A value with two, such
    as 01/12/2024 or 1,234, gets the training file's. Rows that hold both kinds are refused if the first
    shows that the sender follows the other convention, since the second would then be misread.
    """

    def __init__(self) -> None:
        self.date_orders: dict[str, bool] = {}  # for the features whose training dates showed none
        # The dates that have been parsed, so that later pieces need not parse them again.
        self.date_readings: dict[str, dict[bool | None, float]] = {}
        self._contrary: dict[str, str] = {}
        self._ambiguous: dict[str, str] = {}

    def is_contradicted(self, mark: str | None = None) -> bool:
        """Whether some number goes against this decimal mark, or by default against either."""
        return any(f"decimal {either}" in self._contrary for either in mark or ".,")

    def note_numbers(self, mark: str, contrary: str | None = None, ambiguous: str | None = None) -> None:
        """For the features whose decimal mark is `mark`. The other arguments each describe a value."""
        if found := self._note(f"decimal {mark}", contrary, ambiguous):
            usual, other = ("point", "comma") if mark == "." else ("comma", "point")
            raise InvalidInput(
                "ambiguous_number",
                f"{found[0]}, which this model reads with its training file's decimal {usual}. But {found[1]} "
                f"with a decimal {other}. Write numbers as in training, or, for a file, set decimal.",
            )

    def note_dates(self, name: str, day_first: bool, contrary: str | None, ambiguous: str | None) -> None:
        if found := self._note(f"dates of {name}", contrary, ambiguous):
            usual, other = ("day", "month") if day_first else ("month", "day")
            raise InvalidInput(
                "ambiguous_date",
                f"{found[0]}, which this model reads with the {usual} first, as in training. But {found[1]}, "
                f"with the {other} first. Write dates as 2024-01-31.",
            )

    def _note(self, rule: str, contrary: str | None, ambiguous: str | None) -> tuple[str, str] | None:
        if contrary:
            self._contrary.setdefault(rule, contrary[0].lower() + contrary[1:])
        if ambiguous:
            self._ambiguous.setdefault(rule, ambiguous)
        is_conflict = rule in self._contrary and rule in self._ambiguous
        return (self._ambiguous[rule], self._contrary[rule]) if is_conflict else None
