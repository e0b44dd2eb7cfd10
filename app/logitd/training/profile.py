"""The distribution of the training rows, which drift is later judged against."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.features.inputs import Examples, Inputs
from logitd.model.model import Model
from logitd.model.reports.drift import (
    MOST_EDGES,
    Baseline,
    Histogram,
    Profile,
    as_columns,
    find_bins,
    padded,
    shares_in_bins,
)
from logitd.training.prepared import Part, Prepared

_RARE_ROWS = 10
_FEW = 0.02  # so small a share of the rows cannot move PSI much


class _Weighting(NamedTuple):
    weight: Floats  # of the sample's rows
    rows: int  # the number of unweighted rows that would be as informative


def training_profile(model: Model, data: Prepared, probabilities: Floats) -> tuple[Profile, Ints]:
    """`probabilities` are those of `data.sample`. Also gives the decile of each of its numeric features' values."""
    weightings, design_effect = _weightings(data.sampled_part, data.train_counts.sum(axis=0))
    has_weights, inputs = len(weightings) > 1, data.sample.inputs
    level_rows, n_numeric = _level_rows(model, data, has_weights), inputs.values.shape[1]
    columns = as_columns(inputs.values, probabilities)
    ordered = [column[: np.searchsorted(column, np.inf)] for column in np.sort(columns)]  # NaN sorts last
    deciles = [_cuts(column, MOST_EDGES) for column in ordered]
    edges = [_cuts_around_mode(column) or cuts for column, cuts in zip(ordered, deciles, strict=True)]
    baselines: dict[int, list[Baseline]] = {}

    def add_baselines(positions: list[int], values: Floats, weightings: list[_Weighting]) -> None:
        cuts = [edges[position] for position in positions]
        for weighting in weightings if positions else ():
            by_column = shares_in_bins(find_bins(values, padded(cuts)), cuts, weighting.weight)
            for position, cut, shares in zip(positions, cuts, by_column, strict=True):
                baselines.setdefault(position, []).append(
                    Baseline(edges=cut, shares=shares, rows=weighting.rows)
                )

    variants = _as_new_rows(inputs, level_rows)
    encoding, first = model.encoding, len(model.encoding.numeric)
    if encoding.sparse:  # Training rows have shaped which words are known, so new rows look unlike them.
        gauges = (
            f.as_if_new(entries) for f, entries in zip(encoding.sparse, encoding.entries(inputs), strict=True)
        )
        variants.append(inputs._replace(values=np.hstack([inputs.values[:, :first], *gauges])))
    scores = list(range(first, len(columns))) if variants else []
    special = [i for i in range(len(columns)) if has_weights or edges[i] != deciles[i] or i in scores]
    add_baselines(special, columns[special], weightings)
    for variant in variants:
        add_baselines(scores, _columns_from(first, model, variant), weightings)
    if encoding.sparse and data.test_counts.any():
        weight = np.ones(len(data.test_sample.y))
        add_baselines(
            scores, _columns_from(first, model, data.test_sample.inputs), [_Weighting(weight, len(weight))]
        )

    bins = find_bins(columns, padded(deciles))
    histograms = [
        Histogram(edges=cuts, shares=shares)
        for cuts, shares in zip(deciles, shares_in_bins(bins, deciles, weightings[0].weight), strict=True)
    ]
    profile = Profile(
        rows=weightings[0].rows,
        numbers=histograms[:n_numeric],
        scores=histograms[n_numeric:],
        baselines=baselines,
        level_rows=[rows.tolist() for rows in level_rows],
        design_effect=design_effect,
    )
    return profile, bins[:n_numeric]


def _columns_from(first: int, model: Model, inputs: Inputs) -> Floats:
    return as_columns(inputs.values[:, first:], model.probabilities(model.scores(inputs)))


def _weightings(part: Part, class_rows: Ints) -> tuple[list[_Weighting], float]:
    """The rows as weighted and, if that differs, as they stood in the file. Also the weights' design effect."""
    sample = part.train
    plain = _sampling_weights(sample, class_rows) * (1.0 if part.row_share is None else part.row_share)
    weight = np.ones(len(plain)) if sample.weight is None else sample.weight
    if np.allclose(weight, plain):
        return [_Weighting(weight, _effective_rows(weight))], 1.0
    if is_table_of_counts(sample, class_rows):
        return [_Weighting(each, min(round(weight.sum()), 2**53)) for each in (weight, plain)], 1.0
    weightings = [_Weighting(each, _effective_rows(each)) for each in (weight, plain)]
    return weightings, _design_effect(sample, weight, class_rows)


def _sampling_weights(sample: Examples, class_rows: Ints) -> Floats:
    """The sample favours rare classes. These weights undo that and nothing else."""
    return np.asarray(class_rows / np.maximum(np.bincount(sample.y, minlength=len(class_rows)), 1))[sample.y]


def variance_weights(sample: Examples, class_rows: Ints) -> Floats:
    """Each row's weight in the variance of a weighted sum: its weight squared, unless that counts copies."""
    weight = np.ones(len(sample.y)) if sample.weight is None else sample.weight
    return weight * (
        _sampling_weights(sample, class_rows) if is_table_of_counts(sample, class_rows) else weight
    )


def _cuts(ordered: Floats, count: int) -> list[float]:
    """Up to `count` edges at equal shares of the rows. A value at two of them gets a bin to itself."""
    if not len(ordered):
        return []
    cuts = ordered[(np.arange(1, count + 1) * len(ordered) - 1) // (count + 1)].tolist()
    return sorted({*cuts, *(math.nextafter(low, -math.inf) for low, high in pairwise(cuts) if low == high)})


def _cuts_around_mode(ordered: Floats) -> list[float] | None:
    """Where most rows have one value, such as 0, deciles leave the others few bins. These edges cut the others."""
    if not len(ordered):
        return None
    mode = float(ordered[len(ordered) // 2])
    start, end = np.searchsorted(ordered, mode, "left"), np.searchsorted(ordered, mode, "right")
    if 2 * (end - start) <= len(ordered):
        return None
    others = np.concatenate([ordered[:start], ordered[end:]])
    return sorted({math.nextafter(mode, -math.inf), mode, *_cuts(others, MOST_EDGES - 2)})


def _level_rows(model: Model, data: Prepared, has_weights: bool) -> list[Ints]:
    """Per categorical feature, the training rows of each level."""
    features = model.encoding.categorical
    sizes = [len(feature.levels) for feature in features]

    def count(part: Part) -> tuple[Floats | Ints, ...]:
        return tuple(
            np.bincount(codes, part.row_share, n)[:n]
            for codes, n in zip(part.train.inputs.codes, sizes, strict=True)
        )

    if has_weights and features:
        return [np.rint(rows).astype(np.int64) for rows in data.parts.sum(count)]
    return [np.rint(np.multiply(f.shares, data.n_train)).astype(np.int64).clip(1) for f in features]


def _as_new_rows(inputs: Inputs, level_rows: list[Ints]) -> list[Inputs]:
    """The rows as if all were new, and as if half were. Nothing if few have a rare level.

    A row has shaped the effect of its own rare level, so it scores unlike a new one. Had it been left out,
    its level would have had one row fewer. So it takes some level that did, or else the unseen one.
    """
    codes, random = inputs.codes.copy(), np.random.default_rng(0)
    for column, rows in zip(codes, level_rows, strict=True):
        rows_of_level, with_unseen = rows.take(column, mode="clip"), np.append(rows, 0)
        for count in np.unique(rows[rows <= _RARE_ROWS]):
            if len(donors := np.flatnonzero(with_unseen == count - 1)):
                column[rows_of_level == count] = random.choice(
                    donors, np.count_nonzero(rows_of_level == count)
                )
    if (codes != inputs.codes).any(axis=0).mean() <= _FEW:
        return []
    half = np.where(random.random(codes.shape[1]) < 0.5, codes, inputs.codes)
    return [inputs._replace(codes=variant) for variant in (codes, half)]


def _effective_rows(weight: Floats) -> int:
    """Kish's effective sample size."""
    return max(1, round(1 / float(np.square(weight / weight.sum()).sum())))


def _design_effect(sample: Examples, weight: Floats, class_rows: Ints) -> float:
    """How many times the variance of a contrast between the classes exceeds what it is if weights are counts."""
    classes = {label: weight[sample.y == label] for label in np.unique(sample.y).tolist()}
    effective = [
        class_rows[label] * _effective_rows(weights) / len(weights) for label, weights in classes.items()
    ]
    return float(sum(1 / rows for rows in effective) / sum(1 / weights.sum() for weights in classes.values()))


def is_table_of_counts(sample: Examples, class_rows: Ints) -> bool:
    """Survey weights can be whole too. But only a table of counts lists its cases once under each class."""
    weight = 1.0 if sample.weight is None else sample.weight / _sampling_weights(sample, class_rows)
    if np.allclose(weight, 1.0) or not np.allclose(weight, np.rint(weight)):
        return False
    cases = [
        values.tobytes() + codes.tobytes()
        for values, codes in zip(sample.inputs.values, sample.inputs.codes.T, strict=True)
    ]
    return len(set(zip(cases, sample.y.tolist(), strict=True))) == len(cases) >= 4 / 3 * len(set(cases))
