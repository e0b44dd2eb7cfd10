"""Average marginal effects: how far each feature moves the probability, with errors by the delta method.

A level or a 0/1 column is changed from its reference in every row. Any other number gives a derivative. Either
way its interactions and curves follow it. Each average is summed with its gradient by the coefficients, so
sums are (reported classes, 1 + coefficients).
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from logitd.common.pools import in_parallel
from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.cuts import design_for
from logitd.core.data.design import Scaling
from logitd.core.data.rows import Block, add_sums
from logitd.core.inference.delta_method import Covariance
from logitd.features.expressions import Number, Plan
from logitd.features.inputs import Examples, Inputs
from logitd.model.model import Model
from logitd.model.record import MarginalEffect
from logitd.training.prepared import Part, Prepared

_MOST_WORK = 10**8  # derivatives over all rows; beyond this, the average is over a sample
_FEWEST_ROWS = 1000  # if even these are too much work, there are no marginal effects
# Each derivative has a gradient by all terms, so in a model with more columns than usual it is more work.
_USUAL_COLUMNS = 16
_DENSE_TERMS_A_COLUMN = 6  # This many cost as much as one column of levels.
_BLOCK_CELLS = 2**17
_SCORE_STEP = 1e-4  # of central differences, which are then right to about nine digits
_VALUE_STEP = 1e-6  # as a share of a number's size


def marginal_effects(
    model: Model, fitted: Mask, references: dict[str, int], covariances: list[Covariance], data: Prepared
) -> tuple[list[MarginalEffect] | None, int | None]:
    """Also how many rows they are averaged over."""
    averages = _Averages(model, fitted, references)
    if (n_rows := _MOST_WORK // averages.row_work) < min(_FEWEST_ROWS, data.n_train) or not averages.names:
        return None, None
    n_columns = len(model.encoding.coded) + len(model.means) // _DENSE_TERMS_A_COLUMN
    n_rows = max(n_rows // max(n_columns // _USUAL_COLUMNS, 1), _FEWEST_ROWS)

    def work(part: Part) -> tuple[Floats, ...]:
        blocks = list(part.train.blocks(averages.block_rows))
        return reduce(add_sums, in_parallel(averages.sums, blocks)) if blocks else ()

    sample = data.draw(data.parts, n_rows) if n_rows < data.n_train else None
    sums, total = work(sample) if sample else data.parts.sum(work)
    effects, gradients = sums[..., 0] / total, sums[..., 1:] / total
    errors = np.sqrt(np.max([each.variances(gradients) for each in covariances], axis=0).clip(0))
    lines = [
        MarginalEffect(term=name, of_class=label, effect=effects[line, row], std_error=errors[line, row])
        for row, label in enumerate(model.target.family.reported_classes)
        for line, name in enumerate(averages.names)
    ]
    return lines, round(data.file_rows[0] * (len(sample.train.y) / data.n_train if sample else 1))


class _Varied(NamedTuple):
    feature: int
    settings: list[int]  # the values that it is set to, the reference first. A derivative has none
    terms: Ints  # the dense terms that depend on it
    plan: Plan | None  # of those. None if there are none, or if a derivative's only one is the number itself


class _Averages:
    def __init__(self, model: Model, fitted: Mask, references: dict[str, int]) -> None:
        encoding, family = model.encoding, model.target.family
        self._model, self._family, self._varied, self.names = model, family, list[_Varied](), list[str]()
        unscaled = Scaling(np.zeros_like(model.means), np.ones_like(model.means))
        self._design = design_for(encoding.layout, unscaled)
        for varied, terms in self._lines(fitted, references):
            self._varied.append(varied)
            self.names += [encoding.term_names[term] for term in terms]
        n_slopes = len(family.reported_classes) * (family.n_cuts or family.n_outputs)
        n_derivatives = 1 + sum(len(each.terms) for each in self._varied if each.plan and not each.settings)
        self.row_work = n_slopes * (
            n_derivatives * family.n_outputs + sum(len(each.settings) for each in self._varied)
        )
        self.block_rows = max(_BLOCK_CELLS // max(n_slopes * family.n_outputs, len(model.means) // 4), 16)

    def _lines(self, fitted: Mask, references: dict[str, int]) -> Iterator[tuple[_Varied, list[int]]]:
        """Each feature that has effects, with the terms whose names its lines get."""
        encoding, owned = self._model.encoding, defaultdict[int, list[int]](list)
        for term, (_, owners) in enumerate(encoding.owned_terms, 1):
            for owner in set(owners):
                owned[owner].append(term)
        for index, (feature, slot) in enumerate(zip(encoding.features, encoding.slots, strict=True)):
            expressions = [encoding.dense_terms[term - 1].expression for term in owned[index]]
            if feature.name in references:
                start, reference = encoding.level_spans[slot].start, references[feature.name]
                levels = range(encoding.level_spans[slot].stop - start)
                settings = [
                    reference,
                    *(level for level in levels if level != reference and fitted[start + level]),
                ]
                line_terms = [start + level for level in settings[1:]]
            elif encoding.places[index] < len(encoding.numeric) and feature.is_fitted and fitted[1 + slot]:
                settings, line_terms = [0, 1] if feature.notation.is_flag else [], [1 + slot]
            else:
                continue
            is_plain = not expressions or (expressions == [Number(slot)] and not settings)
            if line_terms:
                yield (
                    _Varied(
                        index,
                        settings,
                        np.array(owned[index], np.intp),
                        None if is_plain else Plan.of(expressions),
                    ),
                    line_terms,
                )

    def sums(self, rows: Examples) -> tuple[Floats, Floats]:
        """For each line, and then the rows' total weight."""
        inputs, model = rows.inputs, self._model
        block = Block(
            model.encoding.dense(inputs, model.means), inputs.codes, rows.y, rows.weight, sparse=inputs.sparse
        )
        scores = self._design.without_cuts().forward(block, model.theta)
        steps = _SCORE_STEP * np.eye(len(scores))[..., None]
        # (outputs, reported classes, ..., rows): each probability's first and second derivatives by each output.
        slopes = self._by_output(self._slopes(scores, block)).swapaxes(0, 1)
        bends = np.array(
            [self._slopes(scores + step, block) - self._slopes(scores - step, block) for step in steps]
        )
        bends /= 2 * _SCORE_STEP

        def along(rates: Floats | float) -> Floats:
            """For each output, the sums of the probabilities' derivatives where it rises at these rates."""
            return self._summed(block, slopes * rates, bends * rates)

        plain, lines = along(1.0), []
        for varied in self._varied:
            if varied.settings:
                reference, *others = (
                    self._at_setting(varied, each, inputs, block, scores) for each in varied.settings
                )
                lines += [other - reference for other in others]
                continue
            line = np.zeros(plain.shape[1:])
            by_term = map(along, self._rates(varied, inputs)) if varied.plan else [plain]
            for term, sums in zip(varied.terms, by_term, strict=True):
                line += np.tensordot(model.theta[:, term], sums, 1)
                # That product also depends on the term's own coefficient, in each output.
                line[:, 1 + term :: model.theta.shape[1]] += sums[..., 0].T
            lines.append(line)
        return np.array(lines), np.array(block.row_weights().sum())

    def _at_setting(
        self, varied: _Varied, setting: int, inputs: Inputs, block: Block, scores: Floats
    ) -> Floats:
        """The sums of the probabilities if every row had this level or number."""
        model, encoding = self._model, self._model.encoding
        slot, is_level = encoding.slots[varied.feature], varied.feature in encoding.categorical_indexes
        changes = np.zeros((len(block.y), 0))
        if varied.plan:
            terms = varied.plan(self._with_column(inputs, varied.feature, setting))
            changes = (
                np.where(np.isnan(terms), model.means[varied.terms - 1], terms)
                - block.dense[:, varied.terms - 1]
            )
            scores = scores + model.theta[:, varied.terms] @ changes.T
        if is_level:
            effects = model.level_effects[slot]
            scores = scores + (effects[:, setting, None] - effects.take(block.codes[slot], axis=1))
        slopes = self._slopes(scores, block)
        sums = self._summed(
            block, block.weighted(model.probabilities(scores)[self._family.reported_classes]), slopes
        )
        # Those gradients are for the rows as they are, so the terms that were changed need correcting.
        gradients = sums[:, 1:].reshape(len(sums), *model.theta.shape)
        by_output = self._by_output(slopes)
        gradients[..., varied.terms] += by_output @ changes
        if is_level:
            gradients[..., encoding.level_spans[slot]] = 0.0
            gradients[..., encoding.level_spans[slot].start + setting] = by_output.sum(axis=-1)
        return np.column_stack([sums[:, 0], gradients.reshape(len(sums), -1)])

    def _rates(self, varied: _Varied, inputs: Inputs) -> Floats:
        """(terms, rows): their derivatives by the feature. A gap stands at the feature's mean."""
        assert varied.plan is not None
        slot = self._model.encoding.slots[varied.feature]
        values, mean = inputs.values[:, slot], self._model.means[slot]
        values = np.where(np.isnan(values), mean, values)
        step = _VALUE_STEP * ((np.abs(values - mean).mean() or 1.0) + 1e-5 * np.abs(values))
        high, low = (
            varied.plan(self._with_column(inputs, varied.feature, values + each)) for each in (step, -step)
        )
        return np.asarray(np.nan_to_num((high - low).T / ((values + step) - (values - step))))

    def _with_column(self, inputs: Inputs, index: int, column: Floats | int) -> Inputs:
        encoding = self._model.encoding
        if index in encoding.categorical_indexes:
            (codes := inputs.codes.copy())[encoding.slots[index]] = column
            return inputs._replace(codes=codes)
        (values := inputs.values.copy("K"))[:, encoding.slots[index]] = column
        return inputs._replace(values=values)

    def _slopes(self, scores: Floats, block: Block) -> Floats:
        """(reported classes, the family's scores, rows), weighted."""
        return block.weighted(self._family.probability_slopes(self._model.family_scores(scores)))

    def _by_output(self, slopes: Floats) -> Floats:
        """An ordinal model's one output moves the scores of all its cuts."""
        return slopes.sum(axis=1, keepdims=True) if self._family.n_cuts else slopes

    def _summed(self, block: Block, values: Floats, slopes: Floats) -> Floats:
        """(..., 1 + coefficients), from values, (..., rows), and their slopes, (..., the family's scores, rows)."""
        gradients = self._design.backward(block, slopes.reshape(-1, len(block.y))).reshape(
            *values.shape[:-1], -1
        )
        return np.concatenate([values.sum(axis=-1, keepdims=True), gradients], axis=-1)
