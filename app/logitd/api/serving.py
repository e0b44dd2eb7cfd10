"""What a protocol needs in order to answer, be it in a worker or in its helper for large requests."""

from abc import ABC, abstractmethod

from logitd.core.arrays import Floats
from logitd.model.features import Inputs
from logitd.monitoring.served import Served
from logitd.settings import Settings
from logitd.store.store import Version


class Serving(ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.served = Served()

    @abstractmethod
    async def version(self, reference: str) -> Version: ...

    def probabilities(self, version: Version, inputs: Inputs) -> Floats:
        """(classes, rows). They count as served. From any thread.

        The arrays are counted a moment later, so neither `inputs` nor the result may be written to.
        """
        model = version.record.model
        probabilities = model.probabilities(model.scores(inputs))
        self.served.add(version, inputs, probabilities)
        return probabilities
