"""What a model predicts: its classes, their family, and the rule that decides among them."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.common.stored import Stored, ensure
from logitd.core.families.family import Family, family_for
from logitd.table.values.notation import Notation

Label = str | int | float


class Target(Stored):
    name: str
    classes: list[Label]  # negative, then positive, if there are two
    notation: Notation
    multi_class: Literal["multinomial", "ovr", "ordinal"] = "multinomial"
    threshold: float | None = None  # for two classes
    class_weights: list[float] | None = None  # with more, the largest of weight times probability wins
    # The column of trials, if the target counts successes.
    trials: str | None = Field(None, exclude_if=lambda name: name is None)

    def model_post_init(self, _: Any) -> None:
        n_classes, threshold, weights = len(self.classes), self.threshold, self.class_weights
        ensure(2 <= n_classes == len(set(self.labels)), "it needs two or more distinct classes")
        if n_classes == 2:
            ensure(threshold is not None and 0 <= threshold <= 1, "its threshold is not from 0 to 1")
            ensure(self.multi_class == "multinomial", "its family needs more than two classes")
        else:
            ensure(threshold is None, "a threshold needs two classes")
        ensure(self.trials is None or self.classes == [0, 1], "trials need the classes 0 and 1")
        ensure(
            not weights or (len(weights) == n_classes and min(weights) > 0), "its class weights do not fit"
        )

    @cached_property
    def family(self) -> Family:
        return family_for(len(self.classes), self.multi_class)

    @property
    def labels(self) -> list[str]:
        """The classes as text."""
        return [str(label) for label in self.classes]

    @property
    def class_array(self) -> NDArray[Any]:
        """For typed formats: int64 or float64 where that holds every class exactly, or else text."""
        if all(isinstance(label, int) and abs(label) < 2**63 for label in self.classes):
            return np.array(self.classes, np.int64)
        if all(not isinstance(label, str) and float(label) == label for label in self.classes):
            return np.array(self.classes, np.float64)
        return np.array(self.labels, object)


def find_class(
    label: str, classes: list[Label], notation: Notation, field: str, code: str = "unknown_label"
) -> int:
    """The position of the class that a user names in this field."""
    labels = [str(known) for known in classes]
    if (
        index := labels.index(label) if label in labels else notation.index(labels).get(notation.key(label))
    ) is None:
        raise InvalidInput(
            code,
            f"{field} names {quoted(label)}, but there is no such class. The classes are {listed(classes)}.",
        )
    return index
