"""The design matrix, never built: products with it, from a block's numbers and level codes.

Terms are ordered intercept, dense terms, each level column's levels, sparse terms, then the cuts of an ordinal
model. Coefficients are (outputs, terms) and scores (outputs, rows). Solvers work on (x - center) / scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.core.arrays import Floats, Ints
from logitd.core.data.centring import Centring
from logitd.core.data.levels import LevelGroup, level_groups
from logitd.core.data.rows import BLOCK_BYTES, Block, Rows
from logitd.core.data.sparse import Sparse
from logitd.core.failures import NotFinite

ROUNDING = 64 * np.finfo(np.float64).eps  # a spread below this share of the values' size is rounding error
_MISLEADING = 1e4  # how far a scale may be from the spread of a column's typical values
_ROWS_A_CELL = 16  # at the least, in a group of level columns, so that its table costs little beside the rows
_MOST_FEW_LEVELS = 50
# So many multiplications of a matrix product take as long as the calls of one count.
_COUNT_CALL_PRODUCTS = 360_000
_GRAM_ROWS_A_COLUMN, _USUAL_GRAM_CELLS = 1000, 128  # for columns of levels, in a block of the Hessian


class Scaling(NamedTuple):
    center: Floats
    scale: Floats


def moments(rows: Rows) -> Scaling:
    """The standardisation of each dense term. One that varies only by rounding is scaled by its size
    instead, which leaves it as constant as it was meant to be."""
    mean, sd = mean_and_sd(rows)
    return Scaling(mean, np.where(sd > ROUNDING * np.abs(mean), sd, np.maximum(np.abs(mean), 1.0)))


def sparse_scales(sparse: Sparse, weight: Floats, n_columns: int) -> Floats:
    """What `moments` would give as the scales of the same columns."""
    shares = weight[None] / weight.sum()

    def mean_of(values: Floats) -> Floats:
        return np.asarray(Sparse(sparse.starts, sparse.columns, values).summed(shares, n_columns)[0])

    mean, zeros = mean_of(sparse.values), 1 - mean_of(np.ones(len(sparse.values)))
    zeros[zeros < ROUNDING * len(sparse) ** 0.5] = 0.0
    sd = np.sqrt(mean_of((sparse.values - mean.take(sparse.columns)) ** 2) + zeros * mean**2)
    if not np.isfinite(sd).all():
        raise NotFinite((np.flatnonzero(~np.isfinite(sd)) + 1).tolist())
    return np.where(sd > ROUNDING * len(sparse) ** 0.5 * np.abs(mean), sd, 1.0)


def mean_and_sd(rows: Rows) -> Scaling:
    """Weighted mean and population SD of each dense term; 1 stands in for a constant's SD."""

    def summarise(block: Block) -> tuple[list[tuple[float, Floats, Floats]]]:
        weight = block.row_weights()
        total = float(weight.sum())
        if not total:
            return ([],)
        # Measuring from a row of the data keeps a constant column's variance at exactly zero.
        origin = block.dense[weight.argmax()]
        shifted = block.dense - origin
        mean = weight @ shifted / total
        shifted -= mean
        shifted *= shifted
        return ([(total, origin + mean, weight @ shifted)],)

    (parts,) = rows.sum(summarise, width=1)
    total, mean, squares = parts[0]
    for other_total, other_mean, other_squares in parts[1:]:
        gap, share = other_mean - mean, other_total / (total + other_total)
        mean, squares = mean + gap * share, squares + other_squares + gap**2 * total * share
        total += other_total
    if not np.isfinite(squares).all():
        raise NotFinite((np.flatnonzero(~np.isfinite(squares)) + 1).tolist())
    return Scaling(mean, np.where(squares > 0, np.sqrt(squares / total), 1.0))


def robust_scaling(scaling: Scaling, sample: Floats, centred: bool) -> Scaling:
    """`scaling`, but with the median and the median deviation of `sample` in the columns where far values
    or heavy rows have distorted it. Measured from such a mean, the other rows would lose their digits."""
    values = np.sort(sample[:: 1 + len(sample) // 32], axis=0)
    # Most data show at a glance that all is well, which spares a small fit a tenth of its time.
    middle = (values[-1 - len(values) // 4] - values[len(values) // 4]) / scaling.scale
    if centred and ((middle > 0.01) & (middle < 100)).all():
        return scaling
    median = values[len(values) // 2] if centred else np.zeros(values.shape[1])
    deviations = np.sort(np.abs(values - median), axis=0)
    # Most of a column may be one value, so only the values that differ from the median count.
    ties = (deviations <= ROUNDING * np.abs(median)).sum(axis=0)
    spread = deviations[(ties + len(values) - 1) // 2, np.arange(len(median))]
    distorted = (ties < len(values)) & (np.abs(np.log(spread / scaling.scale)) > np.log(_MISLEADING))
    return Scaling(np.where(distorted, median, scaling.center), np.where(distorted, spread, scaling.scale))


@dataclass(frozen=True)
class Layout:
    n_dense: int
    n_levels: tuple[int, ...] = ()
    n_sparse: int = 0  # these terms are neither centred nor scaled
    n_cuts: int = 0

    @property
    def n_terms(self) -> int:
        return 1 + self.n_dense + sum(self.n_levels) + self.n_sparse + self.n_cuts

    @property
    def sparse_span(self) -> slice:
        return slice(self.cut_span.start - self.n_sparse, self.cut_span.start)

    @property
    def cut_span(self) -> slice:
        return slice(self.n_terms - self.n_cuts, self.n_terms)

    @property
    def level_spans(self) -> list[slice]:
        return consecutive_spans(self.n_levels, 1 + self.n_dense)


def consecutive_spans(sizes: Sequence[int], start: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=start))]


class Design:
    def __init__(
        self, layout: Layout, scaling: Scaling, sparse_length: float = 0.0, centring: Centring | None = None
    ) -> None:
        self._centring = centring
        self.sparse_length = sparse_length  # entries in a typical row, to weigh costs by
        self.n_terms = layout.n_terms
        self.dense = slice(1, 1 + layout.n_dense)
        self.spans = layout.level_spans
        self.sparse, self.n_sparse = layout.sparse_span, layout.n_sparse
        self.cuts, self.n_cuts = layout.cut_span, layout.n_cuts  # only `CutDesign` works with them
        self.center, self.scale = scaling
        # Centring and scaling are folded into the coefficients, unless that would cost digits or
        # take float32 out of range. Then each block is standardised as it is read.
        self.is_far_from_zero = bool((np.abs(self.center) > 1e3 * self.scale).any())
        self._folded = not self.is_far_from_zero and bool((np.abs(np.log10(self.scale)) < 12).all())
        self._offset = self.center if self._folded else np.zeros(layout.n_dense)
        self._factor = 1 / self.scale if self._folded else np.ones(layout.n_dense)
        self._n_levels = layout.n_levels
        # Up to this many levels, a product with 0/1 rows is quicker than counting.
        self._few_levels = min(max(7, layout.n_dense // 2), _MOST_FEW_LEVELS)
        # A Gram matrix needs long blocks too, but it copies them, so they must also stay small enough.
        # The groups depend on the length that is chosen here, so this goes by usual ones.
        group_terms = (sum(group.sizes) for group in self._level_groups(_USUAL_GRAM_CELLS))
        copied = self.dense.stop + sum(size if size <= self._few_levels else 1 for size in group_terms)
        for_tables = max(self.n_terms**2 // 16, _GRAM_ROWS_A_COLUMN * len(self.spans))
        tabled = self.n_terms > self.dense.stop
        self._gram_rows = max(2 * copied, min(for_tables, 2**21 // copied) if tabled else 0)

    def without_cuts(self) -> "Design":
        """The same terms, with one score for each output."""
        return self

    def pass_rows(self, width: int) -> int:
        """The fewest rows in a block of a pass with this many scores a row.

        Level sums cost a table per block, and in short blocks threads mostly wait for each other's GIL.
        """
        long = 2 * BLOCK_BYTES // (8 * (self.dense.stop + 4 * width))
        return max(4 * sum(self._n_levels), long) if self.spans else 0

    def gram_rows(self, n_outputs: int) -> int:
        """The fewest rows in a block of the Hessian, where each pair of classes costs calls of its own."""
        return max(self._gram_rows, min(1000 * n_outputs, 10_000) if n_outputs > 2 else 0)

    def to_original_units(self, theta: Floats) -> Floats:
        """For the columns as they were given. Works on the last axis, so also on the rows of a covariance matrix."""
        theta = theta.copy()
        theta[..., self.dense] /= self.scale
        theta[..., 0] -= theta[..., self.dense] @ self.center
        if self._centring:
            self._centring.for_plain_products(theta)
        return theta

    def from_original_units(self, theta: Floats) -> Floats:
        theta = theta.copy()
        if self._centring:
            self._centring.for_centred_products(theta)
        theta[..., 0] += theta[..., self.dense] @ self.center
        theta[..., self.dense] *= self.scale
        return theta

    def add_to_intercepts(self, theta: Floats, shifts: Floats | float) -> None:
        """In place, for coefficients in original units."""
        theta[..., :1] += shifts

    def prepare(self, block: Block) -> Block:
        """The block as `forward`, `backward`, `gram` and the rest expect it."""
        if self._centring:
            block = self._centring.of_block(block, self.spans)
        return block if self._folded else block._replace(dense=(block.dense - self.center) / self.scale)

    def forward(self, block: Block, theta: Floats) -> Floats:
        """theta @ X.T"""
        slopes = theta[:, self.dense] * self._factor
        scores: Floats = slopes @ block.dense.T
        scores += theta[:, :1] - slopes.dot(self._offset[:, None])
        for group in self._level_groups(len(block.y) / _ROWS_A_CELL):
            scores += group.effects(theta).take(group.cells(block.codes), axis=1)
        if block.sparse is not None:
            scores += block.sparse.times(theta[:, self.sparse])
        return scores

    def backward(self, block: Block, values: Floats) -> Floats:
        """values @ X"""
        sums = np.empty((len(values), self.n_terms))
        totals = np.add.reduce(values, axis=1, keepdims=True)
        sums[:, :1] = totals
        sums[:, self.dense] = (_product(values, block.dense) - totals * self._offset) * self._factor
        for group in self._level_groups(len(block.y) / _ROWS_A_CELL):
            sums[:, group.terms] = group.summed(group.cells(block.codes), values)
        if block.sparse is not None:
            sums[:, self.sparse] = block.sparse.summed(values, self.n_sparse)
        return sums

    def gram_diagonal(self, block: Block, weights: Floats) -> Floats:
        """weights @ X**2"""
        squares = block if block.sparse is None else block._replace(sparse=block.sparse.squared())
        sums = self.backward(squares, weights)
        sums[:, self.dense] = weights @ self._centred(block) ** 2 * self._factor**2
        return sums

    def gram(self, block: Block, weights: Floats, dtype: type = np.float64) -> Floats:
        """Per row of `weights`, X.T @ diag(row) @ X.

        Only dense-by-dense products use `dtype`. Levels add up to the intercept exactly, a direction
        whose only curvature is the penalty's, and float32 noise would swamp it.
        """
        grams = np.zeros((len(weights), self.n_terms, self.n_terms))
        columns = self._centred(block, np.float64 if self.n_terms > self.dense.stop else dtype)
        grams[:, 0, 0] = weights.sum(axis=1)
        narrowed = weights.astype(columns.dtype, copy=False)
        grams[:, 0, self.dense] = grams[:, self.dense, 0] = narrowed.dot(columns)
        if len(weights) > self.dense.stop:  # with many classes, a product per term beats one per weight
            terms = np.ascontiguousarray(columns.T)
            for term, values in enumerate(terms, 1):
                later = slice(term, self.dense.stop)
                grams[:, term, later] = grams[:, later, term] = narrowed.dot((values * terms[term - 1 :]).T)
        else:
            may_overwrite = len(weights) == 1 and self.n_terms == self.dense.stop
            rooted: NDArray[Any] = columns if may_overwrite else np.empty_like(columns, dtype)
            for gram, weight in zip(grams, weights, strict=True):
                np.multiply(columns, np.sqrt(weight).astype(dtype)[:, None], out=rooted, casting="same_kind")
                gram[self.dense, self.dense] = rooted.T.dot(rooted)
        if self.spans:
            for gram, weight in zip(grams, weights, strict=True):
                self._add_levels(gram, block, columns, weight)
        if self.n_sparse:
            for gram, weight in zip(grams, weights, strict=True):
                self._add_sparse(gram, block, columns, weight)
        grams[:, self.dense] *= self._factor[:, None]
        grams[:, :, self.dense] *= self._factor
        return grams

    def dense_gram(self, block: Block, weights: Floats, terms: Ints) -> Floats:
        """As `gram`, for the intercept and these dense terms alone."""
        columns, chosen = np.ones((1 + len(terms), len(block.y))), terms - 1
        columns[1:] = (block.dense.T[chosen] - self._offset[chosen, None]) * self._factor[chosen, None]
        return np.array([(columns * weight) @ columns.T for weight in weights])

    def _level_groups(self, most_cells: float) -> Sequence[LevelGroup]:
        return level_groups(self._n_levels, self.dense.stop, most_cells) if self.spans else ()

    def _add_levels(self, gram: Floats, block: Block, columns: Floats, weight: Floats) -> None:
        weighted = np.multiply(columns.T, weight, order="C")
        groups = self._level_groups(len(weight) ** 0.5)  # so that a pair's table is no larger than the rows
        # A count also has a fixed cost, which favours the product in a short block.
        few_levels = max(
            self._few_levels, min((_COUNT_CALL_PRODUCTS / (len(weight) or 1)) ** 0.5, _MOST_FEW_LEVELS)
        )
        few = [group for group in groups if sum(group.sizes) <= few_levels]
        many = [group for group in groups if sum(group.sizes) > few_levels]
        if few:  # one product of this block's 0/1 rows beats a count for each pair of columns
            terms = np.r_[tuple(group.terms for group in few)]
            levels = (each for g in few for each in zip(g.sizes, block.codes[g.first_column :], strict=False))
            marks = np.concatenate(
                [codes == np.arange(size, dtype=codes.dtype)[:, None] for size, codes in levels], dtype=float
            )
            gram[0, terms] = gram[terms, 0] = marks.dot(weight)
            gram[self.dense, terms] = weighted.dot(marks.T)
            gram[terms, self.dense] = gram[self.dense, terms].T
            marks *= np.sqrt(weight)
            gram[np.ix_(terms, terms)] = marks.dot(marks.T)
        earlier = [(group, group.cells(block.codes)) for group in few] if many else []
        for group in many:
            cells, span = group.cells(block.codes), group.terms
            group.add_own_gram(gram, cells, weight)
            gram[self.dense, span] = group.summed(cells, weighted)
            gram[span, self.dense] = gram[self.dense, span].T
            for other, other_cells in earlier:
                gram[span, other.terms] = table = group.crossed(cells, other, other_cells, weight)
                gram[other.terms, span] = table.T
            earlier.append((group, cells))

    def _add_sparse(self, gram: Floats, block: Block, columns: Floats, weight: Floats) -> None:
        sparse, span = block.sparse, self.sparse
        assert sparse is not None
        gram[: self.dense.stop, span] = sparse.summed(np.vstack([weight, columns.T * weight]), self.n_sparse)
        for levels, codes in zip(self.spans, block.codes, strict=True):
            gram[levels, span] = sparse.grouped(weight, codes, levels.stop - levels.start, self.n_sparse)
        gram[span, : span.start] = gram[: span.start, span].T
        gram[span, span] = sparse.gram(weight, self.n_sparse)

    def quadratic(self, block: Block, matrix: Floats) -> Floats:
        """Per row, x @ matrix @ x, for a symmetric matrix."""
        head = slice(0, self.dense.stop)
        columns = np.column_stack([np.ones(len(block.y)), self._centred(block) * self._factor])
        terms = [span.start + codes for span, codes in zip(self.spans, block.codes, strict=True)]
        mixed = columns @ matrix[head, head] + 2 * sum(matrix[term, head] for term in terms)
        levels = sum(matrix[term, other] for term in terms for other in terms)
        forms: Floats = np.vecdot(mixed, columns) + levels
        if block.sparse is not None and self.n_sparse:
            for rows, run in block.sparse.dense_runs(self.n_sparse):
                mixed, each = run @ matrix[self.sparse], np.arange(len(run))
                across = np.vecdot(mixed[:, head], columns[rows]) + sum(mixed[each, t[rows]] for t in terms)
                forms[rows] += np.vecdot(mixed[:, self.sparse], run) + 2 * across
        return forms

    def dense_columns(self, block: Block) -> Floats:
        """As solvers see them."""
        return np.asarray(self._centred(block) * self._factor)

    def row_lengths(self, block: Block) -> Floats:
        """Of each row's dense and sparse terms, with the intercept's 1."""
        columns = self.dense_columns(block)
        squares = 1.0 + np.einsum("ij,ij->i", columns, columns)
        if block.sparse is not None:
            squares += block.sparse.row_sums(block.sparse.values**2)
        return np.asarray(np.sqrt(squares))

    def _centred(self, block: Block, dtype: type = np.float64) -> NDArray[Any]:
        return np.asarray(np.subtract(block.dense, self._offset, dtype=dtype))


class UnitRows(Design):
    """A design with each row divided by its length, so that no far row outweighs the others."""

    def __init__(self, design: Design) -> None:
        vars(self).update(vars(design))
        self._design = design

    def forward(self, block: Block, theta: Floats) -> Floats:
        return self._design.forward(block, theta) / self.row_lengths(block)

    def backward(self, block: Block, values: Floats) -> Floats:
        return self._design.backward(block, values / self.row_lengths(block))

    def gram(self, block: Block, weights: Floats, dtype: type = np.float64) -> Floats:
        return self._design.gram(block, weights / self.row_lengths(block) ** 2, dtype)


def _product(values: Floats, dense: Floats) -> Floats:
    """values @ dense, with the GIL released.

    `dot` always releases it, but copies a block cut from a column-major matrix. `@` copies nothing,
    but releases it only for over 500 results, so there the rows are split into that many partial sums.
    """
    if dense.flags.forc:
        return values.dot(dense)  # type: ignore[no-any-return]
    pieces = 1 + 500 // (len(values) * dense.shape[1])
    length = len(dense) // pieces
    even = pieces * length
    stacked = values[:, :even].reshape(len(values), pieces, length).swapaxes(0, 1)
    partial = stacked @ dense[:even].reshape(pieces, length, dense.shape[1])
    return np.asarray(partial.sum(axis=0) + values[:, even:] @ dense[even:])
