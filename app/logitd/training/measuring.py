"""Measuring a new model on its own test rows."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from logitd.common.errors import Notice
from logitd.core.arrays import Ints
from logitd.core.data.rows import Sums
from logitd.core.metrics.evaluation import EXACT_SCORES, Evaluation
from logitd.core.metrics.ranking import Rounding
from logitd.model.model import Model
from logitd.training.evaluation import Examples, measure_in_passes
from logitd.training.prepared import Part, Prepared, inputs_of


class Measured(NamedTuple):
    evaluation: Evaluation
    counts: Ints  # rows per class
    on_test: bool
    notices: list[Notice]


def measure_on_split(model: Model, data: Prepared) -> Measured:
    """On the test rows, or on the training rows if there are none."""
    on_test, threshold = bool(data.test_counts.any()), model.target.threshold
    counts = (data.test_counts if on_test else data.train_counts).sum(axis=0)
    roundings = []
    if len(data.parts) > 1 and counts.sum() > EXACT_SCORES:
        shares = model.probabilities(model.scores(inputs_of(data.sample)))
        roundings = [Rounding.like(own, threshold or 0.0) for own in shares]

    def examples(part: Part) -> list[Examples]:
        block = part.test if on_test else part.train
        return [Examples(inputs_of(block), block.y, block.weight)]

    def over_parts(work: Callable[[Iterable[Examples]], Sums]) -> Sums:
        return data.parts.sum(lambda part: work(examples(part)))

    evaluation = measure_in_passes(model, over_parts, int(counts.sum()), threshold, roundings)
    return Measured(evaluation, counts, on_test, data.test_notices)
