"""What a protocol needs in order to answer, be it in a worker or in its helper for large requests."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd.api.protocols.answer_size import require_room
from logitd.common.settings import Settings
from logitd.core.arrays import Floats, Ints
from logitd.model.features import Inputs
from logitd.model.model import Model, in_blocks
from logitd.monitoring.served import Served
from logitd.store.store import Version


class Serving(ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.served = Served()

    @abstractmethod
    async def version(self, reference: str) -> Version: ...

    def admit(self, model: Model, n_rows: int, row_bytes: int) -> None:
        """A handler calls this before it predicts, with what each row will add to its answer."""
        require_room(n_rows, row_bytes, self.settings)

    def probabilities(self, version: Version, inputs: Inputs) -> Floats:
        """(rows, classes). The rows count as served.

        The arrays are counted a moment later, so neither `inputs` nor the result may be written to.
        """
        return self._predict(version, inputs, _by_row)

    def decisions(self, version: Version, inputs: Inputs, threshold: float | None) -> Ints:
        """Class indexes, with the probabilities of only one block in memory. The rows count as served."""
        return self._predict(version, inputs, lambda shares: version.record.model.decide(shares, threshold))

    def _predict(
        self, version: Version, inputs: Inputs, keep: Callable[[Floats], NDArray[Any]]
    ) -> NDArray[Any]:
        model = version.record.model
        if len(inputs.values) > model.block_rows:
            blocks = in_blocks(inputs, model.block_rows)
            return np.concatenate([self._predict(version, block, keep) for _, block in blocks])
        probabilities = model.probabilities(model.scores(inputs))
        self.served.add(version, inputs, probabilities)
        return keep(probabilities)


def _by_row(probabilities: Floats) -> Floats:
    return np.ascontiguousarray(probabilities.T)
