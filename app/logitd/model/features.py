"""What a model remembers about its input columns."""

from functools import cached_property
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from logitd.common.errors import Notice, listed, quoted
from logitd.core.arrays import Floats, Ints
from logitd.table.values.notation import Notation

LARGEST_NUMBER = 1e100  # products and sums of squares of such numbers still fit a float64


class Stored(BaseModel):
    """Part of a model file, validated whenever one is opened."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Spelling(Stored):
    """How the training file wrote its values, so that later values can mean the same."""

    merge_levels: bool = True
    decimal: Literal[".", ","] = "."
    missing: tuple[str, ...] = ()
    of_target: Notation | None = None  # if it has markers or codes of its own

    @cached_property
    def notation(self) -> Notation:
        """Of a column that has no rules of its own."""
        return Notation(self.decimal, self.missing, merge_levels=self.merge_levels)

    @property
    def label_notation(self) -> Notation:
        return self.of_target or self.notation

    def find(self, labels: list[str], value: str | float | bool) -> int | None:
        """The position of the label that a user means."""
        if value in labels:
            return labels.index(value)
        return self.notation.index(labels).get(self.notation.key(value))


class NumericFeature(Stored):
    name: str
    kind: Literal["numeric"] = "numeric"
    has_gaps: bool = False  # in training, so there is a term for being missing
    clip: tuple[float, float] | None = None
    knots: list[float] = []  # each neighbouring pair bounds a ramp from 0 to 1
    is_date: bool = False  # counted in days since 1970
    day_first: bool | None = None
    notation: Notation | None = None  # None in the files of release 0.1


class CategoricalFeature(Stored):
    name: str
    kind: Literal["categorical"] = "categorical"
    levels: list[str]
    shares: list[float]  # of the training weight
    spellings: dict[str, list[str]] = {}  # other ways in which training wrote a level
    notation: Notation | None = None

    @cached_property
    def unseen(self) -> int:
        """The code of any level that training did not have."""
        return len(self.levels)


Feature = Annotated[NumericFeature | CategoricalFeature, Field(discriminator="kind")]


class Inputs(NamedTuple):
    """Rows as a model takes them, wherever they came from."""

    values: Floats  # (rows, numeric features), NaN where missing
    codes: Ints  # (categorical features, rows)
    notices: list[Notice]


def unseen_notice(feature: CategoricalFeature, values: list[object], count: int) -> Notice:
    message = (
        f"{quoted(feature.name)} has levels that training did not have, in {count:,} of the rows: "
        f"{listed(values)}. They get the column's average effect."
    )
    return {"code": "unseen_level", "message": message}


def gap_notice(feature: NumericFeature, count: int) -> Notice:
    message = (
        f"{quoted(feature.name)} is missing in {count:,} of the rows, which it never was in training. "
        "They get the column's average effect."
    )
    return {"code": "unexpected_missing", "message": message}
