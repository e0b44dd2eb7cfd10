"""A date, as a number of days since 1970."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from logitd.common.errors import InvalidInput, quoted
from logitd.core.arrays import Floats
from logitd.features.feature import Cells, Feature, LearnedFeature, Takes
from logitd.features.numeric import NumericFeature, NumericStatistics
from logitd.table.values.notation import Notation

if TYPE_CHECKING:
    from logitd.table.table import Table


class DateFeature(NumericFeature):
    takes: ClassVar[Takes] = "dates"

    kind: str = "date"
    day_first: bool | None = None  # None if no training date showed an order

    @classmethod
    def extract(cls, table: "Table", name: str, notation: Notation) -> tuple[Floats, bool | None]:
        return table.dates(name, notation)

    @classmethod
    def learn(cls, name: str, notation: Notation, shards: list[NumericStatistics]) -> LearnedFeature:
        orders = {shard.column for shard in shards} - {None}
        if len(orders) > 1:
            raise InvalidInput(
                "ambiguous_date",
                f"Column {quoted(name)} has the day first in some rows and the month in others. "
                "Write dates as 2024-01-31.",
            )
        has_gaps, day_first = any(shard.has_gaps for shard in shards), next(iter(orders), None)
        return LearnedFeature(cls(name=name, notation=notation, has_gaps=has_gaps, day_first=day_first))

    def read(self, cells: Cells) -> ArrayLike:
        return cells.dates(self.notation, self.day_first)

    def written(self, value: float) -> str:
        return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00")

    def shown(self, value: float) -> str:
        return self.written(value)

    def parsed(self, value: float | str) -> float | None:
        try:
            moment = datetime.fromisoformat(value) if isinstance(value, str) else None
        except ValueError:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400 if moment else None

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"is_date": True}

    def change_from(self, earlier: Feature) -> str | None:
        if isinstance(earlier, DateFeature) and earlier.day_first not in (None, self.day_first):
            return f"no longer reads 01/02/2024 with the {'day' if earlier.day_first else 'month'} first"
        return super().change_from(earlier)
