"""What the routes share."""

from fastapi import Request

from logitd.core.arrays import Floats
from logitd.model.features import Inputs
from logitd.settings import Settings
from logitd.store.store import Store, Version


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.models)

    async def version(self, reference: str) -> Version:
        return self.store.get(reference)

    def probabilities(self, version: Version, inputs: Inputs) -> Floats:
        """(classes, rows). Every protocol's predictions pass through here."""
        model = version.record.model
        return model.probabilities(model.scores(inputs))


def service_of(request: Request) -> Service:
    return request.app.state.service  # type: ignore[no-any-return]
