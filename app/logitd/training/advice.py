"""The warnings that a colleague would give about a finished fit."""

from collections.abc import Iterator

import numpy as np

from logitd.common.errors import Notice, quoted
from logitd.core.arrays import Ints, Mask
from logitd.core.data.rows import Block
from logitd.core.data.sampling import places_in_class
from logitd.core.metrics.evaluation import Evaluation
from logitd.core.metrics.ranking import ScoreCounts
from logitd.model.encoding import Encoding
from logitd.training.learner import Learned

_FEW = 10


def about_fit(learned: Learned, sample: Block, evaluation: Evaluation) -> Iterator[Notice]:
    names, result = learned.model.encoding.term_names, learned.fit
    for term, earlier in result.repeats.items():
        why = f"repeats {quoted(names[earlier])}" if earlier else "is constant in the training rows"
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
    if (evaluation.figures["auc"] or 1.0) > 0.9:  # a model with a leak does better than this
        yield from _leaks(learned.model.encoding, sample, len(learned.model.target.classes))


def _leaks(encoding: Encoding, block: Block, n_classes: int) -> Iterator[Notice]:
    """Features that alone give the target away, judged on a sample of the training rows."""
    if len(block.y) < 2 * _FEW or np.bincount(block.y, minlength=n_classes).min() < 4:
        return
    learning = places_in_class(block.y, "leak") % 2 == 0
    for feature, slot in zip(encoding.features, encoding.slots, strict=True):
        if feature.kind == "categorical":
            auc = _held_out_auc(block.codes[slot], block, learning, n_classes)
        else:
            values = block.dense[:, slot]
            gaps = np.isnan(values)
            if n_classes > 2:
                edges = np.sort(values[~gaps])[:: max(len(values) // (20 * n_classes), 5)]
                auc = _held_out_auc(
                    np.where(gaps, 0, 1 + np.searchsorted(edges, values)), block, learning, n_classes
                )
            else:  # gaps may belong at either end
                rankings = [np.where(gaps, end, values) for end in (-1e300, 1e300)[: 1 + feature.has_gaps]]
                auc = 0.5 + max(abs(ScoreCounts.of(own, block.y == 1).auc() - 0.5) for own in rankings)
        if auc >= (0.98 if n_classes == 2 else 0.995):
            message = (
                f"{quoted(feature.name)} alone predicts the target almost perfectly (AUC {auc:.3f}). "
                "If it is known only after the outcome, it is a leak: name it in exclude."
            )
            yield {"code": "possible_leak", "message": message}


def _held_out_auc(codes: Ints, block: Block, learning: Mask, n_classes: int) -> float:
    """Class rates per code from half of the rows, tried on the rest. The worst class's AUC."""
    worst, size = 1.0, int(codes.max()) + 1
    totals = np.bincount(codes[learning], minlength=size)
    for label in range(n_classes == 2, n_classes):
        members = block.y == label
        rates = (np.bincount(codes[learning & members], minlength=size) + 0.1 * members.mean()) / (
            totals + 0.1
        )
        counts = ScoreCounts.of(rates[codes[~learning]], members[~learning])
        worst = min(worst, counts.auc() if counts.has_both_classes else 0.5)
        if worst < 0.9:
            break
    return worst
