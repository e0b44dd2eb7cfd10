"""How each feature moves the log-odds across its usual values, with the others at their average."""

from dataclasses import replace

import numpy as np

from logitd.features.inputs import Inputs
from logitd.model.record import Record
from logitd.model.reports.views import View, per_term


def effects(record: Record) -> View:
    model, profile, encoding = record.model, record.report.profile, record.model.encoding
    # Without the terms that join features, each has an effect of its own, so they can share rows of inputs.
    theta, corners = model.theta.copy(), [set[float]() for _ in encoding.features]
    for position, (term, owners) in enumerate(encoding.owned_terms, 1):
        if len(owners) == 1:
            corners[owners[0]] |= term.expression.corners()
        else:
            theta[:, position] = 0.0
    numbers = [
        feature.usual_values(
            profile.numbers[slot].edges if profile else [], corners[index], float(model.means[slot])
        )
        for slot, (index, feature) in enumerate(zip(encoding.numeric_indexes, encoding.numeric, strict=True))
    ]
    levels = [feature.usual_values([], set(), 0.0) for feature in encoding.categorical]
    n_rows = max(len(usual.inputs) for usual in numbers + levels)
    values = np.array([np.resize(usual.inputs, n_rows) for usual in numbers], np.float64).reshape(-1, n_rows)
    codes = np.array([np.resize(usual.inputs, n_rows) for usual in levels], np.intp).reshape(-1, n_rows)
    parts = replace(model, theta=theta).contributions(Inputs(values.T, codes, []))

    views = []
    for index, (feature, usual) in enumerate(
        zip(encoding.features, encoding.by_feature(numbers, levels), strict=True)
    ):
        effect = parts[: len(usual.shown), index]
        views.append(
            {"name": feature.name, "kind": feature.kind, "takes": feature.takes}
            | {"values": usual.shown, "typical": usual.typical}
            | {"effects": per_term(effect.T), "span": float(np.ptp(effect, axis=0).max())}
        )
    return {"classes": model.target.classes, "features": views}
