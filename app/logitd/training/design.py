"""From training rows to the terms that the solver sees. All is learned from the training rows alone."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from logitd.common.errors import InvalidInput, quoted
from logitd.common.limits import Limits
from logitd.core.arrays import Floats
from logitd.core.data.design import Design, Scaling, moments
from logitd.core.data.parts import PartRows, Parts
from logitd.core.data.rows import Block, Rows
from logitd.core.data.threads import fitting
from logitd.model.encoding import Encoding
from logitd.training.prepared import Part, Prepared, inputs_of


@dataclass(frozen=True)
class Encoded:
    encoding: Encoding
    parts: Parts[Part]  # whose training blocks now hold the dense terms
    n_rows: int
    scaling: Scaling  # what the penalty sees under standardize=true

    @property
    def rows(self) -> Rows:
        """With their real weights."""
        return PartRows(self.parts, attrgetter("train"), self.n_rows)

    @property
    def rebalanced_rows(self) -> Rows:
        return PartRows(self.parts, attrgetter("rebalanced"), self.n_rows)

    def scorer(self, theta: Floats) -> Callable[[Block], Floats]:
        """Gives a block's scores, (outputs, rows), for coefficients in the columns' own units."""
        design = Design(self.encoding.layout, self.scaling)
        return lambda block: design.forward(design.prepare(block), design.from_own_units(theta))


def size_problem(encoding: Encoding, n_rows: int, n_classes: int, limits: Limits) -> InvalidInput | None:
    """`n_rows` is how many are in memory at once."""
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


def encode(encoding: Encoding, data: Prepared) -> Encoded:
    """Completes the encoding with its means."""
    fills, known_share = _gap_fills(encoding, data)
    filling = Encoding(features=encoding.features, products=encoding.products, means=fills.tolist())
    has_gaps = any(feature.has_gaps for feature in encoding.numeric)

    def expand(part: Part) -> tuple[Part, None]:
        dense = (filling.dense if has_gaps else filling.dense_with_gaps)(inputs_of(part.train))
        return part._replace(train=part.train._replace(dense=dense)), None

    unchanged = encoding.layout.n_dense == len(encoding.numeric) and not any(f.clip for f in encoding.numeric)
    parts = data.parts if unchanged else data.parts.step(expand)[0]
    with fitting():
        means, spreads = moments(PartRows(parts, attrgetter("train"), data.n_train))
    kinds = np.array([term.kind for term in encoding.dense_terms], str)
    scales = np.where(kinds == "value", spreads / np.sqrt(known_share), 1.0)
    # A product is measured in its factors' scales, so that a rare pairing is not blown up.
    for index, pair in enumerate(encoding.products, len(means) - len(encoding.products)):
        scales[index] = np.prod([scales[encoding.slots[f.feature]] for f in pair if f.level is None])
    complete = Encoding(features=encoding.features, products=encoding.products, means=means.tolist())
    return Encoded(complete, parts, data.n_train, Scaling(np.where(kinds == "gap", 0.0, means), scales))


def _gap_fills(encoding: Encoding, data: Prepared) -> tuple[Floats, Floats]:
    """Per dense term: its mean where it is known, and that share of the weight. Only for terms with gaps."""
    size = encoding.layout.n_dense
    fills, shares = np.zeros(size), np.ones(size)
    gappy = {
        i for i, feature in enumerate(encoding.features) if feature.kind == "numeric" and feature.has_gaps
    }
    terms = [i for i, term in enumerate(encoding.dense_terms) if gappy.intersection(term.features)]
    if not terms:
        return fills, shares

    def work(block: Block) -> tuple[Floats, Floats, list[Floats]]:
        columns = encoding.dense_with_gaps(inputs_of(block))[:, terms].T
        ends = [extreme.reduce(columns, axis=1, initial=np.nan) for extreme in (np.fmin, np.fmax)]
        return (
            np.nansum(block.weighted(columns), axis=1),
            block.weighted(1.0 - np.isnan(columns)).sum(axis=1),
            ends,
        )

    sums, known, ends = data.rows.sum(work)
    # Holding a mean within its column's range keeps a constant exactly constant.
    means = np.clip(sums / np.maximum(known, 1e-300), np.fmin.reduce(ends), np.fmax.reduce(ends))
    fills[terms], shares[terms] = (
        np.nan_to_num(means),
        np.where(known > 0, known / data.balance.real.sum(), 1.0),
    )
    return fills, shares


def held_terms(encoding: Encoding, levels: dict[str, int], fit_intercept: bool) -> tuple[int, ...]:
    """The terms that a fit without shrinkage holds at zero, since the others add up to them.

    They are the reference `levels` and each feature's first ramp. With no intercept, the first categorical
    feature keeps all its levels, which stand in for one.
    """
    spans = list(zip(encoding.categorical, encoding.layout.level_spans, strict=True))[not fit_intercept :]
    ramps = {
        term.features: index
        for index, term in reversed(list(enumerate(encoding.dense_terms, 1)))
        if term.kind == "ramp"
    }
    return (*(span.start + levels[f.name] for f, span in spans), *ramps.values())
