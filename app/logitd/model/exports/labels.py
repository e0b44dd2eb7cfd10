"""Class labels for formats that are typed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd.model.model import Target


def class_array(target: Target) -> NDArray[Any]:
    """int64 or float64 where that holds every class exactly, or else objects that are text."""
    if all(isinstance(label, int) and abs(label) < 2**63 for label in target.classes):
        return np.array(target.classes, np.int64)
    if all(not isinstance(label, str) and float(label) == label for label in target.classes):
        return np.array(target.classes, np.float64)
    return np.array(target.labels, object)
