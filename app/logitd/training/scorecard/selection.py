"""Which features and bins still add something once they are fitted together."""

from collections.abc import Sequence

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.design import Layout
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.fit import fit
from logitd.core.method import Method
from logitd.core.problem import Dataset
from logitd.features.binning import Intervals
from logitd.features.inputs import Examples
from logitd.training.scorecard.bins import Draft

_MOST_ROUNDS = 3
_SLIGHT_RIDGE = 0.01
_SAME_ORDER = 0.995  # a correlation of ranks


def select(
    drafts: dict[int, Draft], pieces: dict[int, Ints], rows: Examples, method: Method, step_gain: float
) -> dict[int, Draft]:
    """`drafts`, by feature, less those that add nothing and with their tied bins merged.

    `pieces` has each row's piece, and a feature must add `step_gain` to the log-likelihood for each of its steps.
    Call it within `fitting`.
    """
    drafts = _without_copies(drafts, pieces)
    for _ in range(_MOST_ROUNDS):
        if not drafts:
            break
        codes = np.array([draft.bins.take(pieces[index]) for index, draft in drafts.items()])
        layout = Layout(0, tuple(draft.binning.size for draft in drafts.values()))
        block = Block(np.empty((len(rows.y), 0)), codes, rows.y, rows.weight)
        # Drawn toward a size above zero, no step would be found needless.
        chains = tuple(draft.binning.chain._replace(centres=0.0) for draft in drafts.values())
        steps, l2, information = _fitted(Dataset(MemoryRows(block), layout, 2, chains=chains), method)
        spans = dict(zip(drafts, layout.level_spans, strict=True))
        optional = [spans[index] for index, draft in drafts.items() if not draft.request.has_cuts]
        needless = _needless(steps, information, l2, optional, step_gain)
        # What is tied beside a needless feature need not be without it.
        kept = {
            index: draft if needless else draft.without_ties(steps[spans[index]])
            for index, draft in drafts.items()
            if spans[index] not in needless and steps[spans[index]].any()
        }
        if kept == drafts:
            break
        drafts = kept
    return drafts


def _without_copies(drafts: dict[int, Draft], pieces: dict[int, Ints]) -> dict[int, Draft]:
    """Of numbers that put the rows in one order, such as a yearly and a monthly income, the first stays.

    Their round edges differ, so a fit would keep them all, as finer bins of one feature.
    """
    numbers = [index for index, draft in drafts.items() if isinstance(draft.request.pieces, Intervals)]
    if len(numbers) < 2:
        return drafts
    numbers.sort(key=lambda index: not drafts[index].request.has_cuts)
    are_alike = np.abs(np.corrcoef([pieces[index] for index in numbers])) > _SAME_ORDER
    copies = {
        index
        for place, index in enumerate(numbers)
        if are_alike[place, :place].any() and not drafts[index].request.has_cuts
    }
    return {index: draft for index, draft in drafts.items() if index not in copies}


def _fitted(data: Dataset, method: Method) -> tuple[Floats, Floats, Floats]:
    """By term, the steps at the optimum and the penalty's strengths; and the loss's Hessian there."""
    result = fit(data, method)
    [objective], [solution] = result.objectives, result.solutions
    hessian, free = np.zeros((data.layout.n_terms,) * 2), objective.free[0]
    hessian[np.ix_(free, free)] = objective.information(solution.x)
    return objective.theta(solution.x)[0], objective.theta(objective.penalty.l2)[0], hessian


def _needless(
    steps: Floats, information: Floats, l2: Floats, spans: Sequence[slice], step_gain: float
) -> list[slice]:
    """Backward elimination on the loss's quadratic model, so that of two copies one stays.

    The penalty `l2` is taken off first, since under it a copy gains by sharing the other's steps.
    """
    active = np.union1d(0, np.flatnonzero(steps))
    hessian = information[np.ix_(active, active)]
    covariance = np.linalg.inv(hessian + _SLIGHT_RIDGE * np.diag(active > 0))
    x = steps[active] + covariance @ ((l2[active] - _SLIGHT_RIDGE) * steps[active] * (active > 0))
    places = [slice(*active.searchsorted([span.start, span.stop])) for span in spans]
    left = {number: own for number, own in enumerate(places) if own.stop > own.start}

    def surplus(number: int) -> float:
        """Of two that are equal but for rounding, the later goes first."""
        own = left[number]
        loss = x[own] @ np.linalg.solve(covariance[own, own], x[own]) / 2
        return float(loss - step_gain * (own.stop - own.start) - 1e-6 * number)

    needless = []
    while left and surplus(weakest := min(left, key=surplus)) < 0:
        own = left.pop(weakest)
        shares = np.linalg.solve(covariance[own, own], covariance[own]).T
        x, covariance = x - shares @ x[own], covariance - shares @ covariance[own]
        needless.append(spans[weakest])
    return needless
