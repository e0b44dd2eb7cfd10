"""The model file: one `.npz`, complete in itself, with no pickle. docs/models.md describes it."""

import io
from typing import Any, Literal

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.fit import Trace
from logitd.core.metrics import Evaluation
from logitd.core.ranking import ScoreCounts
from logitd.model.encoding import Encoding
from logitd.model.features import Spelling, Stored
from logitd.model.model import Model, Target
from logitd.model.record import Record, Report


class Meta(Stored):
    format: Literal[1]
    encoding: Encoding
    spelling: Spelling
    target: Target
    omitted: list[int]  # terms of the encoding that `theta` leaves out
    report: Report
    figures: dict[str, Any]
    thinned: bool


def to_bytes(record: Record) -> bytes:
    model, evaluation, fitted = record.model, record.evaluation, record.fitted
    meta = Meta(
        format=1,
        encoding=model.encoding,
        spelling=model.spelling,
        target=model.target,
        omitted=np.flatnonzero(~fitted).tolist(),
        report=record.report,
        figures=evaluation.figures,
        thinned=evaluation.thinned,
    )
    theta = model.theta[:, fitted]
    arrays: dict[str, Any] = {
        "theta": theta[0] if len(theta) == 1 else theta,
        "terms": _names(record.term_names),
        "classes": _names(model.target.classes),
        "meta": np.array(meta.model_dump_json()),
        "history_iterations": record.trace.iterations,
        "history_losses": record.trace.losses,
        "history_thetas": record.trace.thetas[..., fitted],
    }
    if record.std_errors is not None:
        arrays["std_errors"] = record.std_errors[:, fitted]
    if counts := evaluation.counts:
        arrays["score_counts"] = np.array([counts.scores, counts.positives, counts.negatives])
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _names(names: list[Any]) -> Any:
    """NumPy pads every name to the longest, so a freak is cut short here. `meta` has it whole."""
    if all(isinstance(name, int | float) and abs(name) < 2**63 for name in names):
        return np.array(names)
    return np.array([str(name)[: max(100, 10_000_000 // len(names))] for name in names])


def from_bytes(data: bytes) -> Record:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        meta = Meta.model_validate_json(arrays["meta"].item())
        fitted = np.ones(meta.encoding.layout.n_terms, bool)
        fitted[meta.omitted] = False

        def widened(kept: Floats) -> Floats:
            full = np.zeros((*kept.shape[:-1], len(fitted)))
            full[..., fitted] = kept
            return full

        counts = ScoreCounts(*arrays["score_counts"]) if "score_counts" in arrays else None
        return Record(
            Model(meta.encoding, meta.spelling, meta.target, widened(np.atleast_2d(arrays["theta"]))),
            fitted,
            meta.report,
            Evaluation(meta.figures, counts, meta.thinned),
            Trace(arrays["history_iterations"], arrays["history_losses"], widened(arrays["history_thetas"])),
            widened(arrays["std_errors"]) if "std_errors" in arrays else None,
        )
