"""The two ends of a scorecard's training: the rows in bins, and the points. The usual fit comes between."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logitd.common.errors import InvalidInput, Notice, listed, quoted
from logitd.common.pools import in_parallel
from logitd.core.arrays import Floats
from logitd.core.data.threads import fitting
from logitd.core.method import Method
from logitd.features.binning import Binning, LeftOut, Scale, Scorecard
from logitd.features.encoding import Encoding
from logitd.features.inputs import Examples
from logitd.forms.training import ColumnSettings, TrainFields
from logitd.model.model import Model
from logitd.table.values.cells import name_key
from logitd.training.prepared import Part, Prepared
from logitd.training.scorecard.bins import Draft, Evidence, Request
from logitd.training.scorecard.requests import request_for
from logitd.training.scorecard.selection import select

_MOST_TERMS = 1000  # that are fitted together, which keeps the Hessian small
_SELECTION_TOL = 1e-6


def in_bins(data: Prepared, fields: TrainFields) -> tuple[Prepared, list[LeftOut]]:
    """The same rows with only the features that add something, each in bins that the training rows chose."""
    if (n_classes := len(data.target.classes)) > 2:
        raise InvalidInput(
            "conflicting_fields",
            f"expand=bins makes a scorecard, which needs two classes, and {quoted(data.target.name)} has "
            f"{n_classes}. Merge the classes into two, or use expand=auto.",
        )
    plain, sample = data.encoding, data.large_sample
    columns, settings = plain.columns(sample.inputs), fields.settings_by_key
    requests = [
        request_for(i, f, settings.get(name_key(f.name), ColumnSettings()), columns[i], sample.weight)
        for i, f in enumerate(plain.features)
    ]
    evidence = Evidence(data.balance.real, _row_unit(data), len(requests))
    counted = zip(requests, _counts(data, requests), strict=True)
    drafts = [Draft.of(request, evidence, *counts) for request, counts in counted]

    tried = _strongest(drafts)
    pieces = {index: requests[index].pieces.positions(columns[index]) for index in tried}
    # The penalty has to choose among copies, so the selection has one even if the last fit does not.
    method = replace(fields.method if fields.method.shrinks else Method(), tol=_SELECTION_TOL, max_iter=None)
    counted_rows = sample._replace(weight=_in_rows(sample.weight, evidence.unit))
    with fitting():
        kept = select(tried, pieces, counted_rows, method, evidence.step_gain)
    left_out = [
        LeftOut(name=plain.names[index], iv=draft.binning.iv, reason=_reason(draft, index in tried))
        for index, draft in enumerate(drafts)
        if index not in kept
    ]
    if not kept:
        raise InvalidInput(
            "no_features",
            f"No feature is left for a scorecard: in these {data.n_train:,} training rows, the bins of "
            f"{listed(plain.names)} tell the classes apart no better than chance. Add rows or columns, "
            "change trend or cuts in columns, raise C, or use expand=none.",
        )
    binnings = {index: draft.binning for index, draft in kept.items()}
    return _narrowed(data, binnings, left_out, evidence.unit), left_out


def with_points(model: Model, scale: tuple[float, float, float], left_out: list[LeftOut]) -> Model:
    """A bin's points are counted from the average row, whose points are the base. Each is rounded once."""
    points, odds, double = scale
    per_log_odds = double / math.log(2)
    # Rounding errors must not part two bins that the fit has tied, and so reverse their order.
    exact = [per_log_odds * (effects[0, -1] - effects[0, :-1]) for effects in model.level_effects]
    card = Scorecard(
        scale=Scale(points=points, odds=odds, double=double),
        base_points=round(points - per_log_odds * (math.log(odds) + float(model.baseline[0]))),
        points=[np.rint(each.round(7)).astype(int).tolist() for each in exact],
        left_out=left_out,
    )
    encoding = Encoding(features=model.encoding.features, derived=model.encoding.derived, scorecard=card)
    return replace(model, encoding=encoding)


def about_points(model: Model) -> Iterator[Notice]:
    """What a scorecard's table holds that its user may not expect."""
    encoding = model.encoding
    if not encoding.scorecard:
        return
    for feature, binning in zip(encoding.features, encoding.binnings, strict=True):
        labels = binning.axis.labels(feature)
        if empty := [label for label, rows in zip(labels, binning.rows, strict=True) if not rows]:
            message = (
                f"{quoted(feature.name)} has no training rows in {listed(empty)}, so the points there are "
                "taken from other bins. Check its cuts and special values in columns."
            )
            yield {"code": "empty_bin", "message": message}
    if flat := [
        name for name, own in zip(encoding.names, encoding.scorecard.points, strict=True) if not any(own)
    ]:
        message = (
            f"The points of {listed(flat)} round to 0 in every bin, so only the probabilities depend on them. "
            "Raise the third number in points, which doubles the odds, or raise C."
        )
        yield {"code": "no_points", "message": message}


def _row_unit(data: Prepared) -> float:
    """Whole weights are counts. Others are worth as many rows as would give a contrast of the classes its variance."""

    def sums(part: Part) -> tuple[int, Floats]:
        weight = np.ones(0) if part.train.weight is None else part.train.weight
        squares = np.bincount(part.train.y[: len(weight)], (weight / totals.sum()) ** 2, 2)
        return int(np.count_nonzero(weight % 1)), squares.astype(np.float64)

    totals = data.balance.real
    n_fractions, squares = data.parts.sum(sums)
    return float((squares * (totals.sum() / totals) ** 2).sum() / (1 / totals).sum()) if n_fractions else 1.0


def _in_rows(weight: Floats | None, unit: float) -> Floats | None:
    """So that the penalty, and with it the points, do not depend on the scale of such weights."""
    return None if weight is None else weight / unit


def _counts(data: Prepared, requests: list[Request]) -> list[tuple[Floats, Floats]]:
    """For each feature, the weight of all the training rows in each piece, and that of the events."""
    plain, axes = data.encoding, [request.pieces for request in requests]

    def count(part: Part) -> tuple[Floats, ...]:
        rows, columns = part.train, plain.columns(part.train.inputs)

        def of_feature(index: int) -> Floats:
            cells, size = 2 * axes[index].positions(columns[index]) + rows.y, axes[index].size
            return np.bincount(cells, rows.weight, 2 * size)[: 2 * size].reshape(size, 2).astype(np.float64)

        return tuple(in_parallel(of_feature, range(len(axes))))

    return [(table.sum(axis=1), table[:, 1]) for table in data.parts.sum(count)]


def _strongest(drafts: list[Draft]) -> dict[int, Draft]:
    """Those with two bins or more, as far as there is room: first those with cuts, and then by information value."""
    indexes = [index for index, draft in enumerate(drafts) if draft.bins.any()]
    indexes.sort(key=lambda index: (not drafts[index].request.has_cuts, -drafts[index].binning.iv))
    n_fitting = np.cumsum([drafts[index].binning.size for index in indexes]).searchsorted(
        _MOST_TERMS, "right"
    )
    return {index: drafts[index] for index in sorted(indexes[:n_fitting])}


def _reason(draft: Draft, was_tried: bool) -> str:
    if draft.bins.any() and not was_tried:
        return f"found no room among the {_MOST_TERMS:,} bins that are fitted together"
    if draft.request.has_cuts and np.count_nonzero(draft.binning.rows) < 2:
        return "has all its training rows in one bin of its cuts"
    under = "" if draft.request.trend in ("auto", "free") else f" with the trend {draft.request.trend}"
    return (
        f"adds nothing{under} beside the other features"
        if was_tried
        else f"tells nothing of the target{under}"
    )


def _narrowed(data: Prepared, binnings: dict[int, Binning], left_out: list[LeftOut], unit: float) -> Prepared:
    """With only these features, whose bins are found for all the training rows."""
    plain = data.encoding
    encoding = Encoding(
        features=[plain.features[index] for index in binnings],
        derived=[
            binning.model_copy(update={"axes": [binning.axis.model_copy(update={"feature": place})]})
            for place, binning in enumerate(binnings.values())
        ],
    )
    numeric, categorical = (
        [slot for slot, index in enumerate(indexes) if index in binnings]
        for indexes in (plain.numeric_indexes, plain.categorical_indexes)
    )

    def kept(rows: Examples) -> Examples:
        inputs = rows.inputs
        return rows._replace(
            inputs=inputs._replace(values=inputs.values.T[numeric].T, codes=inputs.codes[categorical])
        )

    def narrow(part: Part) -> tuple[Part, None]:
        train, test = (kept(part.train), kept(part.test)) if left_out else (part.train, part.test)
        dense, codes = encoding.dense(train.inputs), encoding.codes(train.inputs)
        weight = _in_rows(part.fit_weight, unit)
        return part._replace(train=train, test=test, fit_weight=weight, dense=dense, codes=codes), None

    gone = tuple(quoted(each.name) for each in left_out)
    return replace(
        data,
        parts=data.parts.step(narrow)[0],
        encoding=encoding,
        notices=[*(each for each in data.notices if each["code"] != "gaps_filled"), *map(_about, left_out)],
        test_notices=[each for each in data.test_notices if not each["message"].startswith(gone)],
    )


def _about(feature: LeftOut) -> Notice:
    message = f"{quoted(feature.name)} {feature.reason}, so it was left out of the scorecard."
    return {"code": "column_left_out", "message": message}
