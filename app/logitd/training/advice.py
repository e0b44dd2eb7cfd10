"""The warnings that a colleague would give about a finished fit."""

from collections.abc import Iterator

import numpy as np

from logitd.common.errors import Notice, listed, quoted
from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.sampling import places_in_class
from logitd.core.metrics.ranking import ScoreCounts
from logitd.features.encoding import Encoding
from logitd.features.inputs import Examples
from logitd.model.target import Target
from logitd.scoring.measuring import Measured
from logitd.training.learner import Learned

_FEW = 10


def about_fit(learned: Learned, sample: Examples, measured: Measured) -> Iterator[Notice]:
    encoding, result = learned.model.encoding, learned.fit
    names = encoding.term_names
    products = {term for term, (_, owners) in enumerate(encoding.owned_terms, 1) if len(owners) > 1}
    for term, earlier in result.repeats.items():
        why = f"repeats {quoted(names[earlier])}" if earlier else "is constant in the training rows"
        if term in products and not earlier:
            why = (
                "adds nothing to the other terms, as when no row has some combination of levels, or when a "
                "column varies by under a millionth of its mean"
            )
        yield {
            "code": "term_dropped",
            "message": f"The term {quoted(names[term])} {why}, so it was dropped.",
        }
    if not result.converged:
        message = (
            f"The fit did not converge in {result.iterations:,} iterations, so the coefficients may be short "
            f"of the optimum. {result.remedy}"
        )
        yield {"code": "not_converged", "message": message}
    if learned.warm_terms == 0:
        yield {
            "code": "warm_start_unmatched",
            "message": "No term of warm_start matches a term of this model.",
        }
    # A model with a leak does better than this. The check does not count trials.
    if (measured.evaluation.figures["auc"] or 1.0) > 0.9 and not learned.model.target.trials:
        yield from _leaks(learned.model.encoding, sample, len(learned.model.target.classes))


def about_metrics(target: Target, measured: Measured) -> Iterator[Notice]:
    counts, side = measured.counts, "test" if measured.on_test else "training"
    unit = "rows"
    if target.trials:
        counts, unit = (
            np.sum(measured.evaluation.at(target.threshold)["confusion"], axis=1).round().astype(int),
            "trials",
        )
    if scarce := [label for label, count in zip(target.classes, counts, strict=True) if count < _FEW]:
        message = (
            f"The metrics rest on {counts.sum():,} {side} {unit}, with fewer than {_FEW} of {listed(scarce)}, "
            "so they are rough at best. Collect more rows before relying on them."
        )
        yield {"code": "few_rows", "message": message}


def _leaks(encoding: Encoding, sample: Examples, n_classes: int) -> Iterator[Notice]:
    """Features that alone give the target away, judged on a sample of the training rows."""
    inputs, y, _ = sample
    if len(y) < 2 * _FEW or np.bincount(y, minlength=n_classes).min() < 4:
        return
    is_learning = places_in_class(y, "leak") % 2 == 0
    aucs = encoding.by_feature(
        [
            _auc_of_numbers(values, y, is_learning, n_classes)
            for values in inputs.values.T[: len(encoding.numeric)]
        ],
        [_auc_of_codes(codes, y, is_learning, n_classes) for codes in inputs.codes],
        [0.5] * len(encoding.sparse),
    )
    for feature, auc in zip(encoding.features, aucs, strict=True):
        if auc >= (0.98 if n_classes == 2 else 0.995):
            message = (
                f"{quoted(feature.name)} alone predicts the target almost perfectly (AUC {auc:.3f}). "
                "If it is known only after the outcome, it is a leak: name it in exclude."
            )
            yield {"code": "possible_leak", "message": message}


def _auc_of_numbers(values: Floats, y: Ints, is_learning: Mask, n_classes: int) -> float:
    is_gap = np.isnan(values)
    if n_classes > 2:
        edges = np.sort(values[~is_gap])[:: max(len(values) // (20 * n_classes), 5)]
        return _auc_of_codes(
            np.where(is_gap, 0, 1 + np.searchsorted(edges, values)), y, is_learning, n_classes
        )
    # Gaps may belong at either end.
    rankings = [np.where(is_gap, end, values) for end in (-1e300, 1e300)] if is_gap.any() else [values]
    return 0.5 + max(abs(ScoreCounts.of(ranking, y == 1).auc() - 0.5) for ranking in rankings)


def _auc_of_codes(codes: Ints, y: Ints, is_learning: Mask, n_classes: int) -> float:
    """Class rates per code from half of the rows, tried on the rest. The worst class's AUC."""
    worst, size = 1.0, int(codes.max()) + 1
    totals = np.bincount(codes[is_learning], minlength=size)
    for label in [1] if n_classes == 2 else range(n_classes):
        is_member = y == label
        members = np.bincount(codes[is_learning & is_member], minlength=size)
        rates = (members + 0.1 * is_member.mean()) / (totals + 0.1)
        counts = ScoreCounts.of(rates[codes[~is_learning]], is_member[~is_learning])
        worst = min(worst, counts.auc() if counts.has_both_classes else 0.5)
        if worst < 0.9:
            break
    return worst
