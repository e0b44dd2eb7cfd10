"""Warnings about how far a model's metrics can be trusted. `model/chance.py` judges the model itself."""

from collections.abc import Iterator

from logitd.common.errors import Notice, listed
from logitd.core.arrays import Ints
from logitd.model.model import Target

_FEW = 10


def about_quality(target: Target, counts: Ints, on_test: bool) -> Iterator[Notice]:
    """`counts` are the measured rows per class."""
    if scarce := [label for label, count in zip(target.classes, counts, strict=True) if count < _FEW]:
        message = (
            f"The metrics rest on {counts.sum():,} {'test' if on_test else 'training'} rows, with fewer than {_FEW} "
            f"of {listed(scarce)}, so they are rough at best. Collect more rows before relying on them."
        )
        yield {"code": "few_rows", "message": message}
