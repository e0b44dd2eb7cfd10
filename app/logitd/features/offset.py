"""A number that is added to the log-odds as it is: its term's coefficient is held at 1."""

from typing import ClassVar, Self

from logitd.common.errors import InvalidInput, quoted
from logitd.core.arrays import Floats
from logitd.features.feature import LearnedFeature
from logitd.features.numeric import NumericFeature, NumericStatistics
from logitd.table.values.notation import Notation


class OffsetFeature(NumericFeature):
    is_fitted: ClassVar[bool] = False

    kind: str = "offset"

    @classmethod
    def learn(cls, name: str, notation: Notation, shards: list[NumericStatistics]) -> LearnedFeature:
        if any(shard.has_gaps for shard in shards):
            raise InvalidInput(
                "missing_offset",
                f"The offset_column {quoted(name)} has gaps. "
                "Fill them, or set incomplete=drop to leave out those rows.",
            )
        return super().learn(name, notation, shards)

    def clipped(self, sample: Floats, weight: Floats | None, quantile: float) -> Self:
        return self
