"""The words, or other sparse terms, that matter most: to each class, and to one prediction."""

from itertools import pairwise
from typing import Any

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.features.inputs import Inputs
from logitd.model.model import Model

MOST_WORDS, MOST_ENTRIES = 10, 100  # that an explanation lists for a row
_STRONGEST = 20


def strongest_terms(model: Model, slot: int) -> list[dict[str, Any]]:
    """Per class, the terms of a sparse feature that have the largest coefficients in its favour."""
    feature, target = model.encoding.sparse[slot], model.target
    theta = model.sparse_theta[:, model.encoding.sparse_spans[slot]]
    views = []
    ends = {target.classes[0]: -theta[0], target.classes[-1]: theta[0]}  # of a model with one output
    for label, row in zip(target.classes, theta, strict=True) if len(theta) > 1 else ends.items():
        best = _largest(row, _STRONGEST)
        best = best[row[best] > 0]
        views.append(
            {"class": label, "terms": feature.labels(best.tolist()), "coefficients": row[best].tolist()}
        )
    return views


def explained_entries(
    model: Model, inputs: Inputs, decisions: Ints, contributions: list[dict[str, Any]]
) -> dict[str, Any]:
    """For texts, each row's `words`. A LIBSVM file's one feature is replaced in `contributions` by its entries."""
    encoding, words = model.encoding, [dict[str, Any]() for _ in contributions]
    for feature, span, (terms, _) in zip(
        encoding.sparse, encoding.sparse_spans, encoding.entries(inputs), strict=True
    ):
        theta = model.sparse_theta[:, span]
        for row, (start, stop) in enumerate(pairwise(terms.starts.tolist())):
            columns, values = terms.columns[start:stop], terms.values[start:stop]
            moves = theta[decisions[row] if len(theta) > 1 else 0, columns] * values
            best = _largest(np.abs(moves), MOST_WORDS if feature.takes == "text" else MOST_ENTRIES)
            labels = feature.labels(columns[best].tolist())
            if feature.takes == "text":
                pairs = zip(labels, moves[best].tolist(), strict=True)
                words[row][feature.name] = [{"word": word, "contribution": move} for word, move in pairs]
                continue
            listed = theta[:, columns[best]] * values[best]
            if len(best) < len(columns):
                labels.append("(others)")
                listed = np.column_stack([listed, contributions[row][feature.name] - listed.sum(axis=1)])
            contributions[row] = dict(
                zip(labels, (listed[0] if len(theta) == 1 else listed.T).tolist(), strict=True)
            )
    return {"words": words} if any(feature.takes == "text" for feature in encoding.sparse) else {}


def _largest(values: Floats, count: int) -> Ints:
    """Their places, the largest first."""
    places = np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
    return places[np.argsort(-values[places], kind="stable")]
