"""From training rows to the blocks that the solver sees. All is learned from the training rows alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from logitd.common.errors import InvalidInput, quoted
from logitd.common.limits import Limits
from logitd.common.pools import in_parallel
from logitd.core.arrays import Floats
from logitd.core.data.cuts import design_for
from logitd.core.data.design import Scaling, moments
from logitd.core.data.parts import PartRows, Parts
from logitd.core.data.rows import BLOCK_BYTES, Block, Rows, add_sums
from logitd.core.data.threads import fitting
from logitd.features.encoding import Encoding
from logitd.features.expressions import Plan
from logitd.features.inputs import Examples
from logitd.training.prepared import Part, Prepared


def block_of(part: Part) -> Block:
    """With the rows' real weights."""
    (values, codes, _, sparse), y, weight = part.train
    dense = values if part.dense is None else part.dense
    return Block(dense, codes if part.codes is None else part.codes, y, weight, part.fold, part.start, sparse)


def rebalanced_block_of(part: Part) -> Block:
    return block_of(part)._replace(weight=part.fit_weight)


@dataclass(frozen=True)
class Encoded:
    encoding: Encoding
    parts: Parts[Part]
    n_rows: int
    means: Floats
    scaling: Scaling  # what the penalty sees under standardize=true

    @property
    def rows(self) -> Rows:
        return PartRows(self.parts, block_of, self.n_rows)

    @property
    def rebalanced_rows(self) -> Rows:
        return PartRows(self.parts, rebalanced_block_of, self.n_rows)

    def scorer(self, theta: Floats) -> Callable[[Block], Floats]:
        """Gives a block's scores, as the family takes them, for coefficients in the columns' own units."""
        design = design_for(self.encoding.layout, self.scaling)
        return lambda block: design.forward(design.prepare(block), design.from_original_units(theta))


def row_bytes(encoding: Encoding) -> int:
    return 8 * encoding.layout.n_dense + 4 * len(encoding.coded)


def size_problem(encoding: Encoding, n_rows: int, n_outputs: int, limits: Limits) -> InvalidInput | None:
    """`n_rows` is how many are in memory at once."""
    layout = encoding.layout
    if (size := layout.n_terms * n_outputs) > limits.coefficients:
        widest = sorted(encoding.categorical, key=lambda feature: -len(feature.levels))[:3]
        hint = "".join(f" {quoted(feature.name)} has {len(feature.levels):,} levels." for feature in widest)
        detail = f"The model would have {size:,} coefficients; the limit is {limits.coefficients:,}.{hint}"
        return InvalidInput(
            "too_many_terms", f"{detail} Leave out columns, or raise LOGITD_MAX_COEFFICIENTS."
        )
    if (size := n_rows * row_bytes(encoding)) > limits.design_bytes:
        detail = (
            f"The encoded rows would take {size >> 20:,} MB; the limit is {limits.design_bytes >> 20:,} MB."
        )
        return InvalidInput(
            "too_many_terms", f"{detail} Use fewer columns or no expand, or raise LOGITD_MAX_DESIGN_MB."
        )
    return None


def encode(encoding: Encoding, data: Prepared) -> Encoded:
    fills, known_shares = _gap_fills(encoding, data)

    def expand(part: Part) -> tuple[Part, None]:
        return part._replace(dense=encoding.dense(part.train.inputs, fills)), None

    parts = data.parts.step(expand)[0] if encoding.plan or encoding.sparse else data.parts
    with fitting():
        means, spreads = moments(PartRows(parts, block_of, data.n_train))
    terms = encoding.dense_terms
    # Filled gaps would shrink a spread, so it is that of the values that are known.
    sds = dict(
        zip((term.expression for term in terms), (spreads / np.sqrt(known_shares)).tolist(), strict=True)
    )
    scales = np.array([math.prod(map(sds.__getitem__, term.scaled_by)) for term in terms], np.float64)
    centers = np.where([term.is_centred for term in terms], means, 0.0)
    return Encoded(encoding, parts, data.n_train, means, Scaling(centers, scales))


def _gap_fills(encoding: Encoding, data: Prepared) -> tuple[Floats | None, Floats]:
    """Per dense term: its mean where it is known, and that share of the weight. No means if there are no gaps."""
    fills, shares = np.zeros(encoding.layout.n_dense), np.ones(encoding.layout.n_dense)
    gappy = {index for index, f in zip(encoding.numeric_indexes, encoding.numeric, strict=True) if f.has_gaps}
    positions = [i for i, (_, owners) in enumerate(encoding.owned_terms) if not gappy.isdisjoint(owners)]
    if not positions:
        return None, shares
    plan = Plan.of([encoding.dense_terms[position].expression for position in positions])

    def summarise(rows: Examples) -> tuple[Floats, Floats, list[Floats]]:
        columns, weight = plan(rows.inputs), np.ones(len(rows.y)) if rows.weight is None else rows.weight
        is_known = ~np.isnan(columns)
        ends = [extreme.reduce(columns, initial=np.nan) for extreme in (np.fmin, np.fmax)]
        return weight @ np.where(is_known, columns, 0.0), weight @ is_known, ends

    def work(part: Part) -> Any:
        blocks = list(part.train.blocks(BLOCK_BYTES // (8 * len(positions)) + 1))
        return reduce(add_sums, in_parallel(summarise, blocks)) if blocks else ()

    with fitting():
        sums, known, ends = data.parts.sum(work)
    # Holding a mean within its column's range keeps a constant exactly constant.
    means = np.clip(sums / np.maximum(known, 1e-300), np.fmin.reduce(ends), np.fmax.reduce(ends))
    fills[positions] = np.nan_to_num(means)
    shares[positions] = np.where(known > 0, known / data.balance.real.sum(), 1.0)
    return fills, shares


def held_terms(encoding: Encoding, references: dict[str, int], fit_intercept: bool) -> tuple[int, ...]:
    """The terms that a fit without shrinkage holds at zero, since the others add up to them.

    With no intercept, the first categorical feature keeps all its levels, which stand in for one.
    """
    spans = zip(encoding.categorical, encoding.level_spans, strict=True)
    levels = [span.start + references[feature.name] for feature, span in spans]
    redundant = [position for position, term in enumerate(encoding.dense_terms, 1) if term.is_redundant]
    return (*(levels if fit_intercept else levels[1:]), *redundant)
