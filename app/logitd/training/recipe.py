"""One training, from files to a record that is ready to store."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from logitd.cluster.loaders import Loader
from logitd.cluster.placement import Resources, place
from logitd.cluster.sources import DataFile, LocalFile, find_files
from logitd.core.parts import Parts
from logitd.errors import InvalidInput, Notice, blaming
from logitd.limits import Limits
from logitd.model.fields import FileFields
from logitd.model.model import Model
from logitd.model.record import Record, Report
from logitd.progress import Progress, no_progress
from logitd.training import advice
from logitd.training.evaluation import labelled_rows, measure
from logitd.training.fields import TrainFields
from logitd.training.intake import take_in
from logitd.training.learner import Learned, Learner
from logitd.training.measuring import Measured, measure_on_split
from logitd.training.prepared import Prepared, prepare
from logitd.training.profile import training_profile
from logitd.training.quality import about_quality
from logitd.training.statistics import statistics

_TERMS_A_COLUMN = 20  # about, once expanded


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
        if not fields.is_default(name) and (name == "shuffle" or getattr(fields, name)):
            raise InvalidInput(
                "conflicting_fields", f"{name} cannot apply with test_file. Leave one of them out."
            )
    fields = fields.model_copy(update={"refit": fields.refits(has_test_file=test_file is not None)})
    progress("reading", 0.0)
    options = fields.read_options
    growth = 1 if fields.expand == "none" else _TERMS_A_COLUMN
    with place(_files(file, fields, resources), options, limits, resources, growth) as (home, loaders):
        _refuse_what_needs_one_table(fields, home, len(loaders))
        return _Training(fields, limits, progress, warm_start, home).run(loaders, test_file)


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

    def run(self, loaders: Parts[Loader], test_file: Path | None) -> Record:
        fields, limits, progress = self._fields, self._limits, self._progress
        intake = take_in(loaders, fields, limits, lambda done: progress("reading", 0.4 * done))
        progress("encoding", 0.4)
        target, spelling, notices = intake.target, intake.spelling, intake.notices
        rows = {"read": intake.n_read, "used": intake.n_used}
        facts: dict[str, Any] = {"input": intake.dialect}
        if test_file:
            with blaming("test_file"):
                test_table, test_notices = (
                    intake.read_alike(test_file, fields, limits),
                    list[Notice](),
                )
                test_rows = labelled_rows(test_table, target, spelling, fields.weight_column, test_notices)

        unsplit = fields.model_copy(update={"test_size": 0.0})
        data = prepare(intake, unsplit if test_file else fields)
        if not fields.refit:
            del intake  # the tables are as large as the blocks, and no longer needed
        progress("fitting", 0.5)
        started = time.perf_counter()
        learned = Learner(data, target, spelling, fields, limits).learn(self._warm_start)
        facts["cross_validation"] = learned.cross_validation
        seconds = time.perf_counter() - started

        progress("evaluating", 0.9)
        if test_file:
            with blaming("test_file"):
                evaluation = measure(
                    learned.model, test_table, test_rows, learned.model.target.threshold, test_notices
                )
            measured = Measured(
                evaluation, np.bincount(test_rows.y, minlength=len(target.classes)), True, test_notices
            )
        else:
            measured = measure_on_split(learned.model, data)
        n_test = int(measured.counts.sum()) * measured.on_test
        facts["rows"] = rows | {"train": data.n_train, "test": n_test}
        if fields.refit:
            settled, facts["rows"]["refit"] = _settled(unsplit, learned), rows["used"]
            data = prepare(intake, settled)
            learned = Learner(data, target, spelling, settled, limits).learn(self._warm_start)
        return self._record(learned, data, measured, seconds, notices, facts)

    def _record(
        self,
        learned: Learned,
        data: Prepared,
        measured: Measured,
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
            profile=training_profile(model, data),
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
                *about_quality(model.target, measured.evaluation, measured.counts, measured.on_test),
            ],
            **facts,
        )
        fitted = result.terms.copy()
        fitted[0] = True
        trace = result.trace()
        trace.thetas[..., 0] += model.theta[:, 0] - result.theta[:, 0]  # the correction for rebalancing
        return Record(model, fitted, report, measured.evaluation, trace, std_errors)


def _settled(fields: TrainFields, learned: Learned) -> TrainFields:
    """The fields with what was tuned now fixed, so that a refit tunes nothing on the test rows."""
    C = learned.method.C if learned.method.shrinks else None
    return fields.model_copy(
        update={"C": C, "expand": learned.expand, "threshold": learned.model.target.threshold}
    )
