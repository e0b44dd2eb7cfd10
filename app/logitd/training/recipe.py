"""One training, from files to a record that is ready to store."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from logitd.cluster.loaders import Loader
from logitd.cluster.placement import Resources, place
from logitd.cluster.sources import DataFile, LocalFile, find_files
from logitd.core.arrays import Ints
from logitd.core.metrics import EXACT_SCORES, Evaluation, evaluate
from logitd.core.parts import Parts
from logitd.core.ranking import Rounding
from logitd.errors import InvalidInput, Notice, blaming
from logitd.limits import Limits
from logitd.model.drift import profile_of
from logitd.model.features import Spelling
from logitd.model.fields import FileFields
from logitd.model.model import Model, Target
from logitd.model.record import Record, Report
from logitd.progress import Progress, no_progress
from logitd.table.options import ReadOptions
from logitd.training import advice
from logitd.training.columns import choose_columns
from logitd.training.evaluation import labelled_rows, measure, read_for_model
from logitd.training.fields import TrainFields
from logitd.training.labels import choose_target, learn_classes, most_labels
from logitd.training.learner import Learned, Learner
from logitd.training.prepared import Part, Prepared, inputs_of, prepare
from logitd.training.shards import read_shards
from logitd.training.statistics import statistics

_TERMS_A_COLUMN = 20  # about, once expanded


class _Measured(NamedTuple):
    evaluation: Evaluation
    counts: Ints  # rows per class
    on_test: bool
    notices: list[Notice]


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
    for name in ("refit", "shuffle", "test_size") if test_file else ():
        if not fields.is_default(name) and (name != "test_size" or fields.test_size):
            raise InvalidInput(
                "conflicting_fields", f"{name} cannot apply with test_file. Leave one of them out."
            )
    progress("reading", 0.0)
    options = fields.read_options
    growth = 1 if fields.expand == "none" else _TERMS_A_COLUMN
    with place(_files(file, fields, resources), options, limits, resources, growth) as (home, loaders):
        _refuse_what_needs_one_table(fields, home, len(loaders))
        return _Training(fields, limits, progress, warm_start, home).run(loaders, options, test_file)


def _files(file: Path | None, fields: TrainFields, resources: Resources) -> list[DataFile]:
    if file and fields.source:
        raise InvalidInput("conflicting_fields", "Both file and source are given. Leave one of them out.")
    if fields.source:
        return find_files(fields.source, resources.data_root)
    if not file:
        raise InvalidInput("missing_file", "The field file is missing. Send it as in: curl -F file=@data.csv")
    return [LocalFile("", file.stat().st_size, file)]


def _refuse_what_needs_one_table(fields: TrainFields, home: str, n_shards: int) -> None:
    remedy = {
        "memory": "join the shards into one file",
        "disk": "raise LOGITD_MEMORY_MB",
        "dask": "upload the file, which trains without Dask",
    }[home]
    for name, refused in (
        ("solver=sgd", fields.solver == "sgd" and home != "memory"),
        ("group_column", fields.group_column and (home != "memory" or n_shards > 1)),
        ("time_column", fields.time_column and (home != "memory" or n_shards > 1)),
    ):
        if refused:
            raise InvalidInput(
                "needs_memory", f"{name} needs all rows in one table in memory. Leave it out, or {remedy}."
            )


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

    def run(self, loaders: Parts[Loader], options: ReadOptions, test_file: Path | None) -> Record:
        fields, limits, progress = self._fields, self._limits, self._progress
        shards, catalog = read_shards(
            loaders, options, most_labels(limits), lambda done: progress("reading", 0.4 * done)
        )
        progress("encoding", 0.4)
        notices, dialect, n_read = list(catalog.notices), catalog.dialect, catalog.n_rows
        spelling = Spelling.model_validate(
            {
                "merge_levels": fields.merge_levels,
                "missing": fields.missing,
                "decimal": dialect["decimal"] or ".",
            }
        )
        name = choose_target(catalog, fields)
        classes = learn_classes(shards, catalog, name, fields, spelling, limits, notices)
        one_vs_rest = len(classes.labels) > 2 and fields.multi_class == "ovr"
        target = Target(name=name, classes=classes.labels, one_vs_rest=one_vs_rest)
        kinds = choose_columns(catalog, name, fields, notices)
        if test_file:
            with blaming("test_file"):
                test_table, test_notices = (
                    read_for_model(test_file, catalog.names, spelling, fields, limits),
                    list[Notice](),
                )
                test_rows = labelled_rows(test_table, target, spelling, fields.weight_column, test_notices)

        unsplit = fields.model_copy(update={"test_size": 0.0})
        data = prepare(shards, name, classes, kinds, unsplit if test_file else fields, spelling)
        if not fields.refit:
            del shards, catalog  # the tables are as large as the blocks, and no longer needed
        progress("fitting", 0.5)
        started = time.perf_counter()
        learned = Learner(data, target, spelling, fields, limits).learn(self._warm_start)
        facts: dict[str, Any] = {"input": dialect, "cross_validation": learned.cross_validation}
        seconds = time.perf_counter() - started

        progress("evaluating", 0.9)
        if test_file:
            with blaming("test_file"):
                evaluation = measure(
                    learned.model, test_table, test_rows, learned.model.target.threshold, test_notices
                )
            measured = _Measured(
                evaluation, np.bincount(test_rows.y, minlength=len(target.classes)), True, test_notices
            )
        else:
            measured = _measure(learned.model, data)
        n_used, n_test = int(classes.counts.sum()), int(measured.counts.sum()) * measured.on_test
        facts["rows"] = {"read": n_read, "used": n_used, "train": data.n_train, "test": n_test}
        if fields.refit:
            settled, facts["rows"]["refit"] = _settled(unsplit, learned), n_used
            data = prepare(shards, name, classes, kinds, settled, spelling)
            learned = Learner(data, target, spelling, settled, limits).learn(self._warm_start)
        return self._record(learned, data, measured, seconds, notices, facts)

    def _record(
        self,
        learned: Learned,
        data: Prepared,
        measured: _Measured,
        seconds: float,
        notices: list[Notice],
        facts: dict[str, Any],
    ) -> Record:
        model, result, method = learned.model, learned.fit, learned.method
        found, std_errors = statistics(learned, data.balance.real, self._fields)
        tol, max_iter = method.stopping
        params = self._fields.model_dump(mode="json", exclude={"name", "activate"})
        params |= {name: facts["input"][name] for name in FileFields.model_fields}
        params |= {
            "C": method.C if method.shrinks else None,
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
                "seconds": round(seconds, 4),
                "rows_in": self._home,
                "shards": len(data.parts),
            },
            statistics=found,
            profile=profile_of(model, inputs_of(data.sample), data.sample.weight),
            evaluated_on="test" if measured.on_test else "train",
            evaluated_rows=int(measured.counts.sum()),
            warnings=[
                *notices,
                *data.notices,
                *(
                    {"code": n["code"], "message": f"In the test rows: {n['message']}"}
                    for n in measured.notices
                ),
                *advice.about_fit(learned, data.sample, measured.evaluation),
                *advice.about_quality(model.target, measured.evaluation, measured.counts, measured.on_test),
            ],
            **facts,
        )
        fitted = result.terms.copy()
        fitted[0] = True
        trace = result.trace()
        trace.thetas[..., 0] += model.theta[:, 0] - result.theta[:, 0]  # the correction for rebalancing
        return Record(model, fitted, report, measured.evaluation, trace, std_errors)


def _measure(model: Model, data: Prepared) -> _Measured:
    """On the test rows, or on the training rows if there are none."""
    on_test, threshold = bool(data.test_counts.any()), model.target.threshold
    counts = (data.test_counts if on_test else data.train_counts).sum(axis=0)
    roundings = []
    if len(data.parts) > 1 and counts.sum() > EXACT_SCORES:
        shares = model.probabilities(model.scores(inputs_of(data.sample)))
        roundings = [Rounding.like(own, threshold or 0.0) for own in shares]

    def tally(part: Part) -> tuple[Any, ...]:
        block = part.test if on_test else part.train
        return model.tally(inputs_of(block), block.y, block.weight, threshold, roundings)

    return _Measured(
        evaluate(data.parts.sum(tally), threshold, bool(roundings)), counts, on_test, data.test_notices
    )


def _settled(fields: TrainFields, learned: Learned) -> TrainFields:
    """The fields with what was tuned now fixed, so that a refit tunes nothing on the test rows."""
    C = learned.method.C if learned.method.shrinks else None
    return fields.model_copy(
        update={"C": C, "expand": learned.expand, "threshold": learned.model.target.threshold}
    )
