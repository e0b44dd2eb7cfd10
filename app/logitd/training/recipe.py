"""One training, from a file to a record that is ready to store."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from logitd.errors import InvalidInput, Notice, listed, quoted
from logitd.limits import Limits
from logitd.model.drift import profile_of, sample_rows
from logitd.model.features import Spelling
from logitd.model.model import Model, Target
from logitd.model.record import Record, Report
from logitd.model.table_rows import read_inputs
from logitd.table.reader import ReadOptions, read_table
from logitd.training import advice
from logitd.training.columns import choose_columns
from logitd.training.evaluation import labelled_rows, measure, read_for_model
from logitd.training.fields import FileFields, TrainFields
from logitd.training.labels import Labelled, choose_target, learn_labels
from logitd.training.learner import Learned, Learner
from logitd.training.split import Splitter
from logitd.training.statistics import statistics


def train(
    file: Path,
    fields: TrainFields,
    limits: Limits,
    test_file: Path | None = None,
    warm_start: Model | None = None,
    progress: Callable[[str, float], None] = lambda stage, share: None,
) -> Record:
    if test_file and (fields.refit or fields.test_size not in (0, TrainFields().test_size)):
        raise InvalidInput(
            "conflicting_fields",
            f"{'refit' if fields.refit else 'test_size'} cannot apply with test_file. Leave one of them out.",
        )
    options = ReadOptions(**fields.model_dump(include={*FileFields.model_fields, "missing", "merge_levels"}))
    progress("reading", 0.0)
    table = read_table(file, options, limits)
    notices = list(table.notices)
    spelling = Spelling.model_validate(
        {
            "merge_levels": fields.merge_levels,
            "missing": fields.missing,
            "decimal": table.dialect["decimal"] or ".",
        }
    )
    progress("encoding", 0.4)
    name = choose_target(table, fields)
    classes, used = learn_labels(table, name, fields, spelling, limits, notices)
    target = Target(name=name, classes=classes, one_vs_rest=len(classes) > 2 and fields.multi_class == "ovr")
    columns = choose_columns(table, name, fields, notices)
    splitter = Splitter.of(table, used, fields, notices)

    def learn(rows: Labelled, fields: TrainFields) -> Learned:
        folds = splitter.folds(rows) if fields.cross_validates else None
        return Learner(columns, rows, folds, target, spelling, fields, limits).learn(warm_start)

    test_notices: list[Notice] = []
    if test_file:
        with _blaming_test_file():
            test_table = read_for_model(test_file, table.names, spelling, fields, limits)
            training, test = (
                used,
                labelled_rows(test_table, target, spelling, fields.weight_column, test_notices),
            )
    else:
        is_test = splitter.test_mask(used)
        test_table, training, test = (
            table,
            used.take(np.flatnonzero(~is_test)),
            used.take(np.flatnonzero(is_test)),
        )
        _require_every_class(training, target)

    progress("fitting", 0.5)
    started = time.perf_counter()
    learned = learn(training, fields)
    seconds, tuning = time.perf_counter() - started, learned.cross_validation
    progress("evaluating", 0.9)
    measured = test if len(test.y) else training
    with _blaming_test_file() if test_file else nullcontext():
        evaluation = measure(
            learned.model, test_table, measured, learned.model.target.threshold, test_notices
        )
    rows = {"read": table.n_rows, "used": len(used.y), "train": len(training.y), "test": len(test.y)}
    if fields.refit:
        learned, rows["refit"] = learn(used, _settled(fields, learned)), len(used.y)

    notices += [{"code": n["code"], "message": f"In the test rows: {n['message']}"} for n in test_notices]
    notices += advice.about_fit(learned)
    notices += advice.about_quality(learned.model.target, evaluation, measured.y, measured is test)
    found, std_errors = statistics(learned, fields)
    fitted_rows = used if fields.refit else training
    sample = fitted_rows.take(sample_rows(len(fitted_rows.y)))
    inputs = read_inputs(table, sample.rows, learned.model.encoding, spelling)
    result, method = learned.fit, learned.method
    tol, max_iter = method.stopping
    chosen = {
        "C": method.C if method.shrinks else None,
        "expand": learned.expand,
        "tol": tol,
        "max_iter": max_iter,
    }
    dialect = {name: table.dialect[name] for name in FileFields.model_fields}
    report = Report.model_validate(
        {
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "rows": rows,
            "input": table.dialect,
            "params": fields.model_dump(mode="json", exclude={"name", "activate"}) | dialect | chosen,
            "fit": {
                "solver": method.solver,
                "converged": result.converged,
                "iterations": result.iterations,
                "seconds": round(seconds, 4),
            },
            "cross_validation": tuning,
            "statistics": found,
            "profile": profile_of(learned.model, inputs, sample.weight),
            "evaluated_on": "test" if measured is test else "train",
            "evaluated_rows": len(measured.y),
            "warnings": notices,
        }
    )
    fitted = result.terms.copy()
    fitted[0] = True
    trace = result.trace()
    trace.thetas[..., 0] += learned.model.theta[:, 0] - result.theta[:, 0]  # the correction for rebalancing
    return Record(learned.model, fitted, report, evaluation, trace, std_errors)


def _settled(fields: TrainFields, learned: Learned) -> TrainFields:
    """The fields with what was tuned now fixed, so that a refit tunes nothing on the test rows."""
    C = learned.method.C if learned.method.shrinks else None
    return fields.model_copy(
        update={"C": C, "expand": learned.expand, "threshold": learned.model.target.threshold}
    )


def _require_every_class(training: Labelled, target: Target) -> None:
    counts = np.bincount(training.y, minlength=len(target.classes))
    if absent := [label for label, count in zip(target.classes, counts, strict=True) if not count]:
        raise InvalidInput(
            "class_only_in_test",
            f"Every row with {listed(absent)} in {quoted(target.name)} fell in the test, so the model could not "
            "learn it. Lower test_size, or split at random: shuffle=true, with no group_column or time_column.",
        )


@contextmanager
def _blaming_test_file() -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(error.code, f"In test_file: {error.detail}") from None
