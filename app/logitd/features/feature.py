"""What a kind of feature provides. Everything else asks these methods, and never which kind it has.

A `Feature` reads one column. A `Derived` feature reads none, and adds terms made of other features' inputs.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, Self

from numpy.typing import ArrayLike, NDArray
from pydantic import BeforeValidator, SerializeAsAny

from logitd.common.errors import Notice, listed
from logitd.common.stored import Stored, ensure
from logitd.core.arrays import Floats, Mask
from logitd.core.data.sparse import Sparse
from logitd.features.expressions import Expression
from logitd.features.inputs import Inputs
from logitd.table.values.notation import Notation

if TYPE_CHECKING:  # serving does not load polars
    import polars as pl

    from logitd.features.categorical import CategoricalFeature
    from logitd.table.table import Table

Takes = Literal["numbers", "dates", "levels", "text", "entries"]


class Term(NamedTuple):
    """A dense term: a column of the design matrix that is worked out from the inputs."""

    name: str
    expression: Expression
    group: int = 2  # terms are sorted by this. 0 is for each numeric feature's value, and 1 for its gaps
    scaled_by: tuple[Expression, ...] = ()  # the penalty measures it in the product of these terms' SDs
    is_centred: bool = True
    is_redundant: bool = False  # other terms add up to it, so a fit without a penalty holds it at zero
    # Gives (owners, rows): their parts in it, unless those are equal.
    split: Callable[[Inputs], Floats] | None = None


class Cells(Protocol):
    """One column of a request or a file. A value that cannot be read is refused, with its place."""

    def numbers(self, notation: Notation) -> ArrayLike:
        """NaN or None for a gap."""

    def dates(self, notation: Notation, day_first: bool | None) -> ArrayLike:
        """Likewise, in days since 1970."""

    def codes(self, feature: "CategoricalFeature") -> ArrayLike: ...

    def texts(self) -> "list[str] | pl.Series": ...

    def entries(self) -> Sparse:
        """Of a LIBSVM file, or of a row for its model, by the indexes that they were written with."""

    def distinct(self, rows: Mask) -> list[object]:
        """The values in these rows, for a message."""


class LearnedFeature(NamedTuple):
    feature: "Feature"
    recodings: Sequence[Any] = ()  # for levels: per shard, from its own codes to the feature's
    unseen: Sequence[object] = ()  # the levels that only the test rows have
    notices: Sequence[Notice] = ()


class UsualValues(NamedTuple):
    shown: Sequence[float | str]
    inputs: Sequence[float]  # the same values as numbers or codes
    typical: float | str


class _OfAKind(Stored):
    kinds: ClassVar[dict[str, type["_OfAKind"]]] = {}

    kind: str

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if isinstance(kind := cls.model_fields["kind"].default, str):
            cls.kinds[kind] = cls

    def describe(self) -> dict[str, Any]:
        """What the summary says of a feature, beside its name and kind."""
        return {}


class Feature(_OfAKind):
    takes: ClassVar[Takes]  # the input that it expects, from which forms, metadata and exports derive
    needs_tuned_C: ClassVar[bool] = False  # whether C=1 would be a poor default
    is_fitted: ClassVar[bool] = True  # or else its coefficient is 1, and nothing is derived from it

    name: str
    notation: Notation

    @classmethod
    def kinds_of_column(cls) -> dict[str, type["Feature"]]:
        """Those that a user may give a column."""
        return {
            kind: each for kind, each in cls.kinds.items() if issubclass(each, Feature) and each.is_fitted
        }

    # Learning. The first two run on each shard, and `learn` gets the statistics of all.

    @classmethod
    @abstractmethod
    def extract(cls, table: "Table", name: str, notation: Notation) -> tuple[NDArray[Any], Any]:
        """Each row's number or code, and whatever else `statistics` needs to know of the column."""

    @classmethod
    @abstractmethod
    def statistics(cls, column: Any, train: NDArray[Any], test: NDArray[Any], weight: Floats | None) -> Any:
        """Small, since it travels between machines. `weight` is the training rows'."""

    @classmethod
    @abstractmethod
    def learn(cls, name: str, notation: Notation, shards: list[Any]) -> LearnedFeature: ...

    @classmethod
    @abstractmethod
    def gaps_in(cls, table: "Table", name: str, notation: Notation) -> Mask:
        """The rows that `incomplete=drop` leaves out."""

    def clipped(self, sample: NDArray[Any], weight: Floats | None, quantile: float) -> Self:
        return self

    # Predicting.

    @abstractmethod
    def read(self, cells: Cells) -> Any:
        """Each row's number, code or entries."""

    @abstractmethod
    def is_gap(self, column: NDArray[Any]) -> Mask:
        """For each of the numbers or codes that `read` gave."""

    def terms(self, slot: int) -> list[Term]:
        return []

    @abstractmethod
    def factor(self, slot: int, level: int | None) -> Term:
        """Its value, or the 0 or 1 of a level, for derived features. Raises ValueError if it has no such."""

    @abstractmethod
    def about_unknown(self, count: int, examples: Sequence[object]) -> Notice | None:
        """The warning for so many rows with a gap or an unseen level, unless those are expected."""

    # Reporting.

    @property
    def n_views(self) -> int:
        """How many features users see in it."""
        return 1

    def views(self) -> list[dict[str, Any]]:
        """Those features for the summary, or the first of very many."""
        return [{"name": self.name, "kind": self.kind} | self.describe()]

    @abstractmethod
    def usual_values(self, deciles: list[float], corners: set[float], mean: float) -> UsualValues:
        """Where to show its effect. The arguments describe a feature that holds numbers."""

    def change_from(self, earlier: "Feature") -> str | None:
        """Why values that `earlier` takes would now be refused or misread, as a predicate of this feature."""
        if earlier.takes != self.takes:
            return f"takes {self.takes}, not {earlier.takes}"
        lost = [marker for marker in earlier.notation.missing if self.notation.key(marker)]
        return f"does not take {listed(lost)} for missing" if lost else None


class Derived(_OfAKind):
    @property
    @abstractmethod
    def owners(self) -> tuple[int, ...]:
        """The indexes of the features that it is made of. They share its effect."""

    @abstractmethod
    def terms(self, features: Sequence[Feature], slots: Sequence[int]) -> list[Term]: ...

    def check(self, features: Sequence[Feature]) -> None:
        """Raises ValueError if it does not fit these features in a way that `terms` would not notice."""


def _as_its_kind(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ensure(value.get("kind") in _OfAKind.kinds, "its kind is unknown, so it may need a later release")
    return _OfAKind.kinds[value["kind"]].model_validate(value)


AnyFeature = Annotated[SerializeAsAny[Feature], BeforeValidator(_as_its_kind)]
AnyDerived = Annotated[SerializeAsAny[Derived], BeforeValidator(_as_its_kind)]
