"""A model together with what its training found: all that one version stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

from logitd.common.stored import Stored
from logitd.core.arrays import Floats, Mask
from logitd.core.fit import Trace
from logitd.core.inference.delta_method import Covariance
from logitd.core.metrics.evaluation import Evaluation
from logitd.features.sources.rows import RowReader
from logitd.features.sources.vectors import reader_for
from logitd.model.model import Model
from logitd.model.reports.drift import Drift, Profile

ErrorKind = Literal["model", "robust", "clustered"]


MOST_IN_COVARIANCE = 1000  # coefficients, whose covariance takes 8 MB


class JointTest(Stored):
    feature: str
    chi2: float | None  # None where the errors rest on too few clusters
    df: int
    p_value: float | None


class MarginalEffect(Stored):
    term: str
    of_class: int
    effect: float
    std_error: float


class Study(Stored):
    """What a fit without shrinkage adds to its table."""

    vif: list[float]  # per term of the encoding; 0 where there is none
    tests: list[JointTest] | None = None
    marginal_effects: list[MarginalEffect] | None = None
    averaged_rows: int | None = None  # how many the marginal effects are averaged over


class Statistics(Stored):
    inference: Literal["wald", "laplace", "none"]
    reason: str | None = None  # why there is none
    errors: ErrorKind = "model"
    clusters: int | None = None
    deviance: float
    null_deviance: float
    aic: float | None = None
    study: Study | None = None


class Message(Stored):
    code: str
    message: str


class SourceFile(Stored):
    sha256: str
    bytes: int


class Report(Stored):
    created: str
    rows: dict[str, int]
    input: dict[str, str | bool | int | None]  # how the file was read
    params: dict[str, Any]
    fit: dict[str, Any]
    cross_validation: dict[str, Any] | None = None
    statistics: Statistics
    evaluated_on: Literal["test", "train"]
    evaluated_rows: int
    warnings: list[Message]
    unused_columns: list[str] = []  # noqa: RUF012 (the training file's that are no features)
    profile: Profile | None = None
    file: SourceFile | None = None  # the uploaded training file
    software: str | None = None  # the release that trained it


@dataclass(frozen=True)
class Record:
    model: Model
    fitted: Mask  # per term; the others are references or repeats, held at zero and not reported
    report: Report
    evaluation: Evaluation
    trace: Trace
    std_errors: Floats | None
    contrast_errors: Floats | None  # of each level less its reference; files of the first release lack them
    effect_errors: Floats | None = None  # (outputs, points), of the effects that have one axis
    # Of the fitted coefficients. Where there are two, each variance is the larger of theirs.
    covariances: Sequence[Covariance] = ()

    @cached_property
    def reader(self) -> RowReader:
        return reader_for(self.model.encoding, [self.model.target.name, *self.report.unused_columns])

    @cached_property
    def drift(self) -> Drift | None:
        report = self.report
        test_rows = report.evaluated_rows if report.evaluated_on == "test" else 0
        return (
            Drift(self.model, report.profile, self.evaluation.counts, test_rows) if report.profile else None
        )

    def reporting(self, **changes: Any) -> "Record":
        """A copy with these changes to its report."""
        return replace(self, report=self.report.model_copy(update=changes))

    @cached_property
    def term_names(self) -> list[str]:
        """Of the reported terms, the intercept first."""
        return list(compress(self.model.encoding.term_names, self.fitted.tolist()))
