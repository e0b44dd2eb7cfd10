"""One training, from files to a record that is ready to store."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from logitd.common.errors import InvalidInput, Notice, blaming
from logitd.common.limits import Limits
from logitd.common.progress import Progress, no_progress
from logitd.core.data.parts import Parts
from logitd.core.data.rows import Sums
from logitd.core.data.threads import one_blas_thread
from logitd.core.metrics.evaluation import EXACT_SCORES
from logitd.core.metrics.ranking import Rounding
from logitd.datasets.loaders import Loader
from logitd.datasets.placement import Resources, place
from logitd.features.inputs import Examples
from logitd.forms.base import FileFields
from logitd.forms.training import TrainFields
from logitd.model.model import Model
from logitd.model.record import Record, Report
from logitd.scoring.measuring import Measured, measure, measure_tables
from logitd.scoring.reading import FileReader
from logitd.training import advice
from logitd.training.additive.hint import about_residuals
from logitd.training.intake import Intake, take_in
from logitd.training.learner import Learned, Learner
from logitd.training.prepared import Prepared, prepare
from logitd.training.profile import training_profile
from logitd.training.scorecard.card import about_points, in_bins, with_points
from logitd.training.statistics import about_errors, infer
from logitd.training.study.cells import NOT_HELD_OUT, must_stay_whole
from logitd.training.study.counts import about_dispersion
from logitd.training.study.proportional_odds import about_proportional_odds

_TERMS_A_COLUMN = 20  # about, once expanded
_FEWEST_TO_TUNE = 20  # rows; with fewer, a C that was not asked for stays at 1
_LOOKUP_GROWTH = 3  # a lookup takes only a code for each row


def train(
    file: Path | None,
    fields: TrainFields,
    limits: Limits,
    test_file: Path | None = None,
    warm_start: Model | None = None,
    progress: Progress = no_progress,
    resources: Resources = Resources(),  # noqa: B008
) -> Record:
    """From `file`, or from the shards that `fields.source` names."""
    for name in ("refit", "shuffle", "test_size"):
        if test_file and not fields.is_default(name) and (name == "shuffle" or getattr(fields, name)):
            raise InvalidInput(
                "conflicting_fields", f"{name} cannot apply with test_file. Leave one of them out."
            )
    fields = fields.model_copy(update={"refit": fields.refits(has_test_file=test_file is not None)})
    progress("reading", 0.0)
    options = fields.read_options
    has_lookups = fields.learns_strengths or fields.expand == "bins"
    growth = 1 if fields.expand == "none" else _LOOKUP_GROWTH if has_lookups else _TERMS_A_COLUMN
    with place(file, fields.source, options, limits, resources, growth) as (home, loaders), one_blas_thread():
        _refuse_what_needs_memory(fields, home)
        return _Training(fields, limits, progress, warm_start, home).run(loaders, test_file)


def _refuse_what_needs_memory(fields: TrainFields, home: str) -> None:
    if fields.solver == "sgd" and home != "memory":
        remedy = "raise LOGITD_MEMORY_MB" if home == "disk" else "upload the file, which trains without Dask"
        raise InvalidInput("needs_memory", f"solver=sgd needs all rows in memory. Leave it out, or {remedy}.")


class _Trial(NamedTuple):
    """What a refit keeps of the fit that was measured."""

    settled: TrainFields
    measured: Measured
    cross_validation: dict[str, Any] | None
    file_rows: tuple[int, int]
    notices: list[Notice]


class _Training:
    def __init__(
        self,
        fields: TrainFields,
        limits: Limits,
        progress: Progress,
        warm_start: Model | None,
        home: str,
    ) -> None:
        self._fields, self._limits, self._progress = fields, limits, progress
        self._warm_start, self._home = warm_start, home
        self._seconds = 0.0

    @property
    def _unsplit(self) -> TrainFields:
        return self._fields.model_copy(update={"test_size": 0.0, "refit": False})

    def run(self, loaders: Parts[Loader], test_file: Path | None) -> Record:
        fields, limits, progress = self._fields, self._limits, self._progress
        intake = take_in(loaders, fields, limits, lambda done: progress("reading", 0.4 * done))
        progress("encoding", 0.4)
        can_tune = (
            fields.C is None and fields.method.shrinks and intake.classes.counts.sum() >= _FEWEST_TO_TUNE
        )
        if can_tune and any(column.kind.needs_tuned_C for column in intake.columns):
            fields = self._fields = fields.model_copy(update={"C": "auto"})
        notices = intake.notices
        if not test_file and must_stay_whole(intake, fields, limits):
            fields = self._fields = self._unsplit
            notices.append(NOT_HELD_OUT)
        rows = {"read": intake.catalog.n_rows, "used": int(intake.classes.counts.sum())}
        used = {column.name for column in intake.columns}
        unused = [name for name in intake.catalog.names if name not in used]
        facts: dict[str, Any] = {"input": intake.catalog.dialect, "rows": rows, "unused_columns": unused}
        test_table = intake.read_test_file(test_file, fields, limits) if test_file else None

        trial = self._try_on_split(intake) if fields.refit else None
        final = self._unsplit if test_file or fields.refit else fields
        final = trial.settled if trial else final
        data = prepare(intake, final, limits)
        del intake  # the tables are as large as the blocks, and no longer needed
        progress("fitting", 0.7 if trial else 0.5)
        data, learned = self._learn(data, final)

        progress("evaluating", 0.9)
        if trial:
            measured = trial.measured
            # What was noticed of the rows is said of all of them. What was noticed of the split is added.
            said = {notice["code"] for notice in data.notices}
            notices += [notice for notice in trial.notices if notice["code"] not in said]
        elif test_table:
            model = learned.model
            with blaming("test_file"):
                measured = measure_tables(
                    model, FileReader(model), [test_table], fields.weight_column, model.target.threshold
                )
        else:
            measured = _measure_on_split(learned.model, data)
        facts["cross_validation"] = (trial or learned).cross_validation
        rows |= {
            "train": (trial or data).file_rows[0],
            "test": measured.n_rows if measured.on_test else 0,
        }
        if trial:
            rows["refit"] = data.file_rows[0]
        return self._record(learned, data, measured, notices, facts)

    def _learn(self, data: Prepared, fields: TrainFields) -> tuple[Prepared, Learned]:
        """Also the rows as the model takes them, since a scorecard leaves features out."""
        started = time.perf_counter()
        data, left_out = in_bins(data, fields) if fields.expand == "bins" else (data, [])
        learned = Learner(data, fields, self._limits).learn(self._warm_start)
        if fields.expand == "bins":
            learned = replace(learned, model=with_points(learned.model, fields.points, left_out))
        self._seconds += time.perf_counter() - started
        return data, learned

    def _try_on_split(self, intake: Intake) -> _Trial | None:
        """The fit that is measured before a refit. None, with a warning, if it fails: all rows may still do."""
        fields, data = self._fields, None
        try:
            data = prepare(intake, fields, self._limits)
            self._progress("fitting", 0.5)
            data, learned = self._learn(data, fields)
        except InvalidInput as error:
            if data is None and fields.asks_for_split:
                raise  # the split that the user asked for cannot be made
            intake.notices.append(_not_held_out(error))
            return None
        # What was tuned is now fixed, so that the refit tunes nothing on the test rows.
        tuned = {
            "C": learned.C,
            "expand": learned.expand,
            "threshold": learned.model.target.threshold,
        }
        # Levels and gaps that only the test rows have are no news to the model that is stored.
        measured = _measure_on_split(learned.model, data)._replace(notices=[])
        settled = self._unsplit.model_copy(update=tuned)
        return _Trial(settled, measured, learned.cross_validation, data.file_rows, data.notices)

    def _record(
        self,
        learned: Learned,
        data: Prepared,
        measured: Measured,
        notices: list[Notice],
        facts: dict[str, Any],
    ) -> Record:
        model, result, method = learned.model, learned.fit, learned.method
        probabilities = model.probabilities(model.scores(data.sample.inputs))
        profile, deciles = training_profile(model, data, probabilities)
        inference = infer(learned, data, profile, self._fields)
        hints: Iterable[Notice] = ()
        # Residuals also have a pattern if the fit was held back, or if they are shared by a group's rows.
        is_free = (
            result.converged
            and method.fit_intercept
            and method.shrinks
            and (self._fields.tunes_C or method.C >= 1)
        )
        if (
            is_free
            and self._fields.expand == "none"
            and not self._fields.group_column
            and not (model.encoding.sparse or model.encoding.derived or model.encoding.offsets)
        ):
            hints = about_residuals(model, data.sample, probabilities, profile, deciles)
        tol, max_iter = method.stopping
        params = self._fields.model_dump(mode="json", exclude={"name", "activate"})
        params |= {name: facts["input"][name] for name in FileFields.model_fields}
        params |= {
            "C": learned.C,
            "expand": learned.expand,
            "tol": tol,
            "max_iter": max_iter,
        }
        report = Report(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            params=params,
            fit={
                "solver": method.solver,
                "converged": result.converged,
                "iterations": result.iterations,
                "seconds": round(self._seconds, 4),
                "rows_in": self._home,
                "shards": len(data.parts),
                "metrics": _training_figures(model, data, measured),
            },
            statistics=inference.statistics,
            profile=profile,
            evaluated_on="test" if measured.on_test else "train",
            evaluated_rows=measured.n_rows,
            warnings=[
                *notices,
                *data.notices,
                *(
                    {"code": notice["code"], "message": f"In the test rows: {notice['message']}"}
                    for notice in measured.notices
                ),
                *advice.about_fit(learned, data.sample, measured),
                *hints,
                *about_points(model),
                *about_proportional_odds(model, learned.encoded, data, self._fields),
                *about_errors(inference.statistics, self._fields),
                *about_dispersion(
                    inference.statistics, data.file_rows[0] - int(result.terms.sum()), self._fields
                ),
                *advice.about_metrics(model.target, measured),
            ],
            **facts,
        )
        fitted = result.terms.copy()
        fitted[0] = True
        trace = result.trace()
        trace.thetas[..., 0] += model.theta[:, 0] - result.theta[:, 0]  # the correction for rebalancing
        return Record(model, fitted, report, measured.evaluation, trace, *inference[1:])


def _measure_on_split(model: Model, data: Prepared) -> Measured:
    """On the test rows, or on the training rows if there are none."""
    on_test, threshold = bool(data.test_counts.any()), model.target.threshold
    counts = (data.test_counts if on_test else data.train_counts).sum(axis=0)
    roundings = []
    if len(data.parts) > 1 and counts.sum() > EXACT_SCORES:
        probabilities = model.probabilities(model.scores(data.sample.inputs))
        roundings = [Rounding.like(row, threshold or 0.0) for row in probabilities]

    def over_parts(work: Callable[[Iterable[Examples]], Sums]) -> Sums:
        return data.parts.sum(lambda part: work([part.test if on_test else part.train]))

    evaluation = measure(model, over_parts, int(counts.sum()), threshold, roundings)
    return Measured(evaluation, data.file_rows[on_test], counts, data.test_notices, on_test)


def _training_figures(model: Model, data: Prepared, measured: Measured) -> dict[str, Any]:
    """How the model does on the rows that it learned from, or on a sample of them, to set against the test."""
    evaluation, n_rows, threshold = measured.evaluation, measured.n_rows, model.target.threshold
    if measured.on_test:
        n_rows = round(data.file_rows[0] * len(data.sample.y) / data.n_train)
        evaluation = measure(model, lambda work: work([data.sample]), len(data.sample.y), threshold)
    return {"rows": n_rows} | {
        name: v for name, v in evaluation.at(threshold).items() if isinstance(v, float)
    }


def _not_held_out(error: InvalidInput) -> Notice:
    cause = {
        "separation": "the classes are separated in the other rows",
        "collinear_columns": "terms are collinear in the other rows",
        "class_only_in_test": "the other rows lack a class",
        "too_few_groups": "there are too few groups or times",
    }.get(error.code, f"the other rows cannot be fitted ({error.detail.rstrip('.')})")
    message = (
        f"No test rows could be held out, because {cause}. The model and its table rest on all "
        "rows, and so do the metrics, which therefore flatter it. Measure it on other rows before relying on them."
    )
    return {"code": "not_held_out", "message": message}
