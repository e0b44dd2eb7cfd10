"""Learning the encoding, from the training rows alone, and the rows that the solver then sees."""

from typing import Any, NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.design import Design, Scaling, moments
from logitd.core.rows import Block, MemoryRows
from logitd.core.threads import fitting, in_parallel
from logitd.errors import InvalidInput, listed, quoted
from logitd.limits import Limits
from logitd.model.encoding import Encoding
from logitd.model.features import CategoricalFeature, Feature, Inputs, NumericFeature, Spelling
from logitd.table.cells import name_key
from logitd.training.columns import Column, LevelColumn, NumericColumn
from logitd.training.fields import TrainFields
from logitd.training.labels import Labelled
from logitd.training.quantiles import quantiles


class Encoded(NamedTuple):
    encoding: Encoding
    block: Block
    scaling: Scaling  # what the penalty sees under standardize=true

    def scores(self, theta: Floats) -> Floats:
        """(outputs, rows), for coefficients in the columns' own units."""
        design = Design(self.encoding.layout, self.scaling)
        return design.forward(design.prepare(self.block), design.from_own_units(theta))


def learn_features(columns: list[Column], train: Labelled, fields: TrainFields) -> tuple[Encoding, Inputs]:
    """The plain encoding, still without its means, and the training rows as its inputs."""
    numeric = [column for column in columns if isinstance(column, NumericColumn)]
    values = np.empty((len(train.rows), len(numeric)), order="F")
    codes = np.empty((len(columns) - len(numeric), len(train.rows)), np.int32)
    value_rows, code_rows = iter(values.T), iter(codes)
    slots: list[tuple[Column, Any]] = [
        (column, next(value_rows if isinstance(column, NumericColumn) else code_rows)) for column in columns
    ]

    def learn(index: int) -> Feature:
        column, out = slots[index]
        if isinstance(column, NumericColumn):
            return _learn_numeric(column, train, fields.clip, out)
        return _learn_levels(column, train, out)

    mapper = in_parallel if len(train.rows) > 50_000 else map
    return Encoding(features=list(mapper(learn, range(len(slots))))), Inputs(values, codes, [])


def _learn_numeric(column: NumericColumn, train: Labelled, clip: float | None, out: Floats) -> NumericFeature:
    column.values.take(train.rows, out=out, mode="clip")
    gaps = np.isnan(out)
    bounds = None
    if clip is not None and not gaps.all():
        bounds = tuple(quantiles(out, train.weight, np.sort([clip, 1 - clip])).tolist())
        # Clipping a rare flag would erase it.
        bounds = bounds if bounds[0] < bounds[1] else None
    return column.feature.model_copy(update={"has_gaps": bool(gaps.any()), "clip": bounds})


def _learn_levels(column: LevelColumn, train: Labelled, out: Ints) -> CategoricalFeature:
    levels = column.levels
    codes = levels.codes.take(train.rows)
    totals = np.bincount(codes, train.weight, len(levels.labels))
    seen = totals > 0
    out[:] = (np.cumsum(seen) - 1).take(codes)
    labels = [label for label, is_seen in zip(levels.labels, seen.tolist(), strict=True) if is_seen]
    return CategoricalFeature(
        name=column.name,
        levels=labels,
        shares=(totals[seen] / totals.sum()).tolist(),
        spellings={label: levels.spellings[label] for label in labels if label in levels.spellings},
    )


def size_problem(encoding: Encoding, n_rows: int, n_classes: int, limits: Limits) -> InvalidInput | None:
    layout = encoding.layout
    if (size := layout.n_terms * (n_classes if n_classes > 2 else 1)) > limits.coefficients:
        widest = sorted(encoding.categorical, key=lambda feature: -len(feature.levels))[:3]
        hint = "".join(f" {quoted(feature.name)} has {len(feature.levels):,} levels." for feature in widest)
        detail = f"The model would have {size:,} coefficients; the limit is {limits.coefficients:,}.{hint}"
        return InvalidInput(
            "too_many_terms", f"{detail} Leave out columns, or raise LOGITD_MAX_COEFFICIENTS."
        )
    if (size := n_rows * (8 * layout.n_dense + 4 * len(layout.n_levels))) > limits.design_bytes:
        detail = (
            f"The encoded rows would take {size >> 20:,} MB; the limit is {limits.design_bytes >> 20:,} MB."
        )
        return InvalidInput(
            "too_many_terms", f"{detail} Use fewer columns or no expand, or raise LOGITD_MAX_DESIGN_MB."
        )
    return None


def encode(encoding: Encoding, inputs: Inputs, train: Labelled) -> Encoded:
    """Completes the encoding with its means."""
    dense = encoding.dense_with_gaps(inputs)
    terms = encoding.terms[1 : 1 + dense.shape[1]]
    gappy = {
        i for i, feature in enumerate(encoding.features) if feature.kind == "numeric" and feature.has_gaps
    }
    weight = np.ones(len(dense)) if train.weight is None else train.weight
    known_share = np.ones(len(terms))
    for index, term in enumerate(terms):
        if term.kind != "gap" and gappy.intersection(term.features):
            column = dense[:, index]  # a gap adds a term, so this is never the inputs' own memory
            known = ~np.isnan(column)
            if known.any():
                known_share[index] = weight[known].sum() / weight.sum()
                origin = column[known.argmax()]  # keeps a constant exactly constant
                column[~known] = origin + np.average(column[known] - origin, weights=weight[known])
            else:
                column[:] = 0.0

    block = Block(dense, inputs.codes, train.y, train.weight)
    with fitting():
        means, spreads = moments(MemoryRows(block))
    kinds = np.array([term.kind for term in terms], str)
    scales = np.where(kinds == "value", spreads / np.sqrt(known_share), 1.0)
    # A product is measured in its factors' scales, so that a rare pairing is not blown up.
    for index, pair in enumerate(encoding.products, len(terms) - len(encoding.products)):
        scales[index] = np.prod([scales[encoding.slots[f.feature]] for f in pair if f.level is None])
    complete = Encoding(features=encoding.features, products=encoding.products, means=means.tolist())
    return Encoded(complete, block, Scaling(np.where(kinds == "gap", 0.0, means), scales))


def reference_levels(encoding: Encoding, fields: TrainFields, spelling: Spelling) -> dict[str, int]:
    """Per categorical feature, the level that is held at zero when no penalty tells the levels apart."""
    if fields.method.shrinks:
        return {}
    features = encoding.categorical if fields.fit_intercept else encoding.categorical[1:]
    chosen = {feature.name: int(feature.levels[0] == "" and len(feature.levels) > 1) for feature in features}
    by_name = {name_key(feature.name): feature for feature in features}
    for name, level in (fields.reference or {}).items():
        if (feature := by_name.get(name_key(name))) is None:
            raise InvalidInput(
                "invalid_field",
                f"reference names {quoted(name)}, but the columns that take a reference level are: "
                f"{listed(list(chosen)) or 'none'}. A column of numbers must also be named in categorical.",
            )
        if (code := spelling.index(feature.levels).get(spelling.key(level))) is None:
            raise InvalidInput(
                "invalid_field",
                f"reference names {quoted(level)}, but the training rows of {quoted(name)} have "
                f"{listed(feature.levels)}.",
            )
        chosen[feature.name] = code
    return chosen


def reference_terms(encoding: Encoding, levels: dict[str, int]) -> tuple[int, ...]:
    """Also each feature's first ramp, since its ramps add up to its value."""
    spans = zip(encoding.categorical, encoding.layout.level_spans, strict=True)
    ramps = {
        term.features: index
        for index, term in reversed(list(enumerate(encoding.terms)))
        if term.kind == "ramp"
    }
    return (*(span.start + levels[f.name] for f, span in spans if f.name in levels), *ramps.values())
