"""The training fields, declared once. The form, its schema and the docs' table derive from this."""

import csv
import io
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictFloat,
    StrictInt,
    model_validator,
)
from pydantic_core import from_json

from logitd.common.errors import quoted
from logitd.core.method import HYPERPARAMETERS, Init, Method, MultiClass, PenaltyName, Solver, Trend
from logitd.forms.base import Fields, FileFields, Share, field
from logitd.model.names import DEFAULT, NAME
from logitd.table.options import ReadOptions
from logitd.table.values.cells import name_key


def _split(value: Any) -> Any:
    """A comma list. Quote an item that holds a comma, as in a CSV."""
    if not isinstance(value, str):
        return value
    try:
        rows = list(csv.reader(io.StringIO(value, newline=""), skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(str(error)) from None
    return tuple(item.strip() for row in rows for item in row if item.strip())


def _parse_object(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        return from_json(value)
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _three_items(value: Any) -> Any:
    if isinstance(items := _split(value), list | tuple) and len(items) != 3:
        raise ValueError("It must be three numbers, such as 600,50,20")
    return items


def _moderate(value: float) -> float:
    if not 1e-30 <= value <= 1e30:
        raise ValueError("It must be between 1e-30 and 1e30")
    return value


def _hyperparameter(name: str, **limits: Any) -> Any:
    """The field as `Method` declares it, within any further `limits` that the service sets."""
    return field(HYPERPARAMETERS[name].default, **HYPERPARAMETERS[name].metadata, **limits)


Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
Positive = Annotated[float, Field(gt=0), AfterValidator(_moderate)]
Expansion = Literal["none", "splines", "interactions", "splines+interactions", "bins"]
Values = Annotated[tuple[StrictInt | StrictFloat | str, ...], Field(max_length=50), BeforeValidator(_as_list)]
Points = Annotated[
    tuple[Annotated[float, Field(ge=-1e6, le=1e6)], Positive, Annotated[float, Field(gt=0, le=1e4)]],
    BeforeValidator(_three_items),
]

_NOT_WITH_BINS = (
    "reference",
    "errors",
    "fit_intercept",
    "standardize",
    "clip",
    "solver",
    "offset_column",
    "order",
)


class ColumnSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    kind: str | None = None
    missing: tuple[str, ...] | None = field(None, "Words or numbers that mean missing in this column.")
    trend: Trend | None = field(
        None, "With `expand=bins`: how the positive class's odds move as the value rises."
    )
    cuts: Values | None = field(None, "With `expand=bins`: your own edges. A bin holds its low edge.")
    special: Values | None = field(None, "With `expand=bins`: values that each get a bin of their own.")

    @property
    def is_for_bins(self) -> bool:
        return (self.trend, self.cuts, self.special) != (None, None, None)

    @property
    def needs_numbers(self) -> bool:
        return self.cuts is not None or self.trend not in (None, "auto", "free")

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: Any) -> Any:
        """A kind may stand for the whole object, and one marker for a list. Markers may be numbers."""
        if isinstance(given, str):
            return {"kind": given}
        if isinstance(given, dict) and (markers := given.get("missing")) is not None:
            listed = markers if isinstance(markers, list | tuple) else [markers]
            return given | {"missing": [str(m) if isinstance(m, int | float) else m for m in listed]}
        return given


class _ColumnFields(Fields):
    source: str | None = field(None, "Instead of `file`: a path or glob of shards under `LOGITD_DATA_ROOT`.")
    name: str = field(
        DEFAULT,
        "The model's name: up to 64 letters, digits, `_`, `.` and `-`. Each training adds a version.",
        pattern=f"^{NAME}$",
    )
    target: str | None = field(
        None,
        "The column to predict: by default the one called `target`, or else the last. `x1`, `x2`... with no header.",
    )
    positive: str | None = field(
        None,
        "The event, of two classes. By default the larger number, the label that affirms, or else the rarer one.",
    )
    features: Names = field((), "Comma list of the only columns to use, even if they look like identifiers.")
    exclude: Names = field((), "Comma list of columns to leave out.")
    categorical: Names = field((), "Comma list of columns whose values are levels, even if they are numbers.")
    missing: Names = field((), "Comma list of more words or numbers that mean missing, such as `-999`.")
    columns: Annotated[dict[str, ColumnSettings], BeforeValidator(_parse_object)] | None = field(
        None,
        "JSON object of column to its kind (`numeric`, `categorical`, `date` or `text`), or to its `kind` and its own "
        '`missing` markers: `{"months": "numeric", "debt": {"missing": [-1]}}`. With `expand=bins`, also its '
        "`trend` (`auto`, `up`, `down`, `peak`, `valley` or `free`), its `cuts` and its `special` values.",
    )
    incomplete: Literal["fill", "drop"] = field(
        "fill", "Rows with a gap in a feature: `fill` the gap, or `drop` the row."
    )
    merge_levels: bool = field(
        True, "Treat spellings that differ in case, padding or Unicode form as one level."
    )
    weight_column: str | None = field(
        None, "A weight of 3 equals the row written three times. Fractions make standard errors robust."
    )
    trials_column: str | None = field(
        None, "The target counts successes out of this many trials. The classes are then 0 and 1."
    )
    offset_column: str | None = field(
        None, "Added to the log-odds, with a coefficient of 1. Predictions send it like a feature."
    )
    order: Names = field(
        (), "Comma list of the classes from low to high, for an ordinal (proportional odds) model."
    )
    interactions: Names = field(
        (), "Comma list such as `age:sex,dose:site`: plain products, with levels against their reference."
    )


class TrainFields(FileFields, _ColumnFields):
    matter_if_given = ("test_size", "shuffle")

    penalty: PenaltyName = _hyperparameter("penalty")
    C: Positive | Literal["auto"] | None = field(None, HYPERPARAMETERS["C"].metadata["description"])
    l1_ratio: float | None = _hyperparameter("l1_ratio")
    folds: int = _hyperparameter("folds", le=100)
    reference: Annotated[dict[str, str | int | float | bool], BeforeValidator(_parse_object)] | None = field(
        None, "JSON object of column to the level that odds ratios are against. The first level by default."
    )
    errors: Literal["auto", "model", "robust"] = field(
        "auto",
        "Standard errors: `model` or `robust`. `auto`: clustered by `group_column`, robust if a weight has a "
        "fraction, or else `model`.",
    )
    fit_intercept: bool = _hyperparameter("fit_intercept")
    standardize: bool = field(True, "Whether the penalty and the learning rate see standardised columns.")
    multi_class: MultiClass = _hyperparameter("multi_class")
    expand: Expansion | Literal["auto"] = field(
        "none",
        "Curves and pairs, learned from the rows (`auto`). A scorecard (`bins`). Or `splines`, `interactions` or "
        "`splines+interactions`.",
    )
    points: Points = field(
        (600, 50, 20),
        "With `expand=bins`: so many points, at these odds of negative to positive, and the points that "
        "double the odds.",
    )
    clip: Annotated[Share | None, BeforeValidator(lambda value: None if value == "off" else value)] = field(
        None, "Clip numeric columns at this quantile and its mirror, such as 0.01."
    )
    solver: Solver = _hyperparameter("solver")
    learning_rate: Positive = _hyperparameter("learning_rate")
    init: Init = _hyperparameter("init")
    batch_size: int = _hyperparameter("batch_size", le=2**31)
    max_iter: int | None = _hyperparameter("max_iter", le=10_000_000)
    tol: float | None = _hyperparameter("tol")
    warm_start: str | None = field(None, "A model to start from, such as `churn@2`. Terms match by name.")
    class_weight: (
        Annotated[Literal["balanced"] | dict[str, Positive], BeforeValidator(_parse_object)] | None
    ) = field(None, "`balanced`, or a JSON object of label to a weight above 0.")
    resample: Literal["none", "under", "over"] = field(
        "none", "Balance the training rows: `under` or `over`."
    )
    threshold: Share | Literal["prior", "cost", "f1", "youden"] | None = field(
        None, "A number from 0 to 1, `prior`, `cost`, `f1` or `youden`. 0.5 by default, moved by rebalancing."
    )
    cost_fp: Positive = field(1.0, "The cost of a false positive, for `threshold=cost`.")
    cost_fn: Positive = field(1.0, "The cost of a false negative, for `threshold=cost`.")
    test_size: float = field(
        0.2, "A share below 1, or a count of rows; a fifth by default. 0 measures on the training rows.", ge=0
    )
    shuffle: bool = field(True, "`false` tests on the last rows.")
    seed: int = _hyperparameter("seed", lt=2**63)
    group_column: str | None = field(
        None,
        "Rows of a group stay on one side of the split and of each fold. Standard errors are clustered by it.",
    )
    time_column: str | None = field(None, "Dates or numbers. The latest rows are the test.")
    refit: bool | Literal["auto"] = field(
        "auto",
        "After measuring, fit again on all rows. `auto`: for `none` and `firth` under `newton`, unless "
        "`test_size`, `test_file` or `shuffle` is given.",
    )
    activate: bool | Literal["auto"] = field(
        "auto",
        "Whether the version goes live. `auto`: yes, unless it would break a named model's clients, or is "
        "no better than chance where the live one is.",
    )

    @property
    def settings_by_key(self) -> dict[str, ColumnSettings]:
        return {name_key(name): column for name, column in (self.columns or {}).items()}

    @property
    def read_options(self) -> ReadOptions:
        columns = self.settings_by_key
        categorical = [key for key, column in columns.items() if column.kind == "categorical"]
        return ReadOptions(
            **self.model_dump(include={*FileFields.model_fields, "missing", "merge_levels"}),
            own_missing={key: col.missing for key, col in columns.items() if col.missing is not None},
            level_columns=frozenset([*categorical, *map(name_key, self.categorical)]),
        )

    @property
    def tunes_C(self) -> bool:
        has_many_terms = self.expand not in ("none", "bins")
        return self.C == "auto" or (self.C is None and has_many_terms and self.method.shrinks)

    @property
    def learns_strengths(self) -> bool:
        """Whether `expand=auto` may give each feature a strength of its own: no field describes one penalty for all."""
        is_usual = all(map(self.is_default, ("penalty", "solver", "fit_intercept", "standardize")))
        is_usual = is_usual and all(map(self.is_default, ("trials_column", "offset_column", "order")))
        return self.expand == "auto" and self.tunes_C and is_usual

    @property
    def asks_for_split(self) -> bool:
        return not self.model_fields_set.isdisjoint(self.matter_if_given)

    def refits(self, has_test_file: bool) -> bool:
        """With no penalty the user wants the table of the whole study, unless they ask for a split."""
        if self.refit != "auto":
            return self.refit
        return (
            not self.method.shrinks and self.solver == "newton" and not (has_test_file or self.asks_for_split)
        )

    @property
    def rebalances(self) -> bool:
        return self.class_weight is not None or self.resample != "none"

    @property
    def cross_validates(self) -> bool:
        return self.tunes_C or self.expand == "auto" or self.threshold in ("f1", "youden")

    @property
    def method(self) -> Method:
        """With C=1 where C is still to be tuned."""
        shared = self.model_dump(include=HYPERPARAMETERS.keys() - {"C"})
        if self.solver == "newton" and self.tol is None:
            # One pass more than the estimator's default, so that sharding changes nothing beyond 1e-8.
            shared["tol"] = 1e-14
        return Method(C=self.C if isinstance(self.C, float) else 1.0, **shared)

    @model_validator(mode="after")
    def _refuse_what_cannot_apply(self) -> Self:
        if conflict := self.method.conflict(self.C == "auto"):
            raise ValueError(conflict)
        shrinks, costs = self.method.shrinks, self.threshold == "cost"
        has_intervals = not self.method.l1_share and not self.rebalances
        with_intervals = "a fit with intervals: penalty=l2, none or firth, with no class_weight or resample"
        is_share_or_count = self.test_size < 1 or self.test_size.is_integer()
        can_refit = self.test_size > 0 or not self.refit
        is_scorecard = self.expand == "bins"
        for name, column in (self.columns or {}).items():
            if column.is_for_bins and not is_scorecard:
                raise ValueError(
                    f"trend, cuts and special cannot apply to {quoted(name)}: they need expand=bins."
                )
        for name, applies, remedy in (
            ("folds", self.cross_validates, "C=auto, an expand other than bins, or threshold=f1 or youden"),
            ("errors", has_intervals, with_intervals),
            ("expand", shrinks or self.expand != "auto", "a penalty, since auto compares penalised fits"),
            ("points", is_scorecard, "expand=bins"),
            *((name, not is_scorecard, "an expand other than bins") for name in _NOT_WITH_BINS),
            ("penalty", not is_scorecard or self.penalty != "firth", "an expand other than bins"),
            ("init", self.warm_start is None, "no warm_start"),
            ("class_weight", self.fit_intercept, "fit_intercept=true, to correct the probabilities"),
            ("resample", self.fit_intercept, "fit_intercept=true, to correct the probabilities"),
            ("resample", self.class_weight != "balanced", "no class_weight=balanced, which does the same"),
            ("resample", not self.trials_column, "no trials_column, as it copies or drops whole rows"),
            (
                "positive",
                not (self.trials_column or self.order),
                "no trials_column or order, which settle that",
            ),
            ("order", not self.trials_column, "no trials_column, whose classes are 0 and 1"),
            ("order", self.solver == "newton", "solver=newton"),
            ("order", self.fit_intercept, "fit_intercept=true, as the cuts are its intercepts"),
            ("order", self.is_default("multi_class"), "no multi_class, as it is a model of its own"),
            ("order", not self.rebalances, "no class_weight or resample, which would move the cuts"),
            ("interactions", self.expand in ("none", "splines"), "expand=none or splines"),
            ("cost_fp", costs, "threshold=cost"),
            ("cost_fn", costs, "threshold=cost"),
            ("clip", self.clip != 0.5, "a quantile other than the median, such as 0.01"),
            ("test_size", is_share_or_count, "a share below 1 or a whole count"),
            ("refit", can_refit, "test rows; with test_size=0 all rows are fitted already"),
        ):
            if not applies and not self.is_default(name):
                given = (
                    ",".join(map(str, value)) if isinstance(value := getattr(self, name), tuple) else value
                )
                raise ValueError(f"{name}={given} cannot apply: it needs {remedy}.")
        return self
