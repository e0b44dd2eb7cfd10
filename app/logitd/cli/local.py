"""Runs commands with no service. It offers the methods of `Client` that the commands call."""

from functools import cached_property
from pathlib import Path
from typing import IO, Any

from logitd.common.progress import Progress
from logitd.common.settings import Settings
from logitd.model.names import DEFAULT
from logitd.python.rows import Result, as_form
from logitd.python.saved import SavedModel, load
from logitd.store.compatibility import compatibility
from logitd.store.store import Store


class Local:
    def __init__(self, models: str | None) -> None:
        self._settings = Settings(models=models) if models else Settings()

    def train(
        self, rows: Path | None, *, test_file: Path | None, progress: Progress, **fields: Any
    ) -> Result:
        from logitd.forms.training import TrainFields
        from logitd.jobs.work import train_and_publish

        parsed = TrainFields.parse(as_form(fields))
        return train_and_publish(self._store, self._settings, parsed, rows, test_file, progress)

    def score_into(self, rows: Path, file: IO[bytes], model: str = DEFAULT, **fields: Any) -> Result:
        return self._load(model).score_into(rows, file, **fields)

    def score_as_lists(self, rows: Path, model: str = DEFAULT, **fields: Any) -> Result:
        return self._load(model).score_as_lists(rows, **fields)

    def metrics(
        self, rows: Path | None, *, progress: Progress, model: str = DEFAULT, **fields: Any
    ) -> Result:
        progress("evaluating", 0.0)
        return self._load(model).metrics(rows, **fields)

    def summary(self, model: str) -> Result:
        if model.endswith(".npz"):
            return self._load(model).summary()
        return self._store.summary(self._store.get(model))

    def coefficients(self, model: str) -> Result:
        return self._load(model).coefficients()

    def scorecard(self, model: str) -> Result:
        return self._load(model).scorecard()

    def scorecard_csv(self, model: str) -> str:
        return self._load(model).scorecard_csv()

    def schema(self, model: str) -> Result:
        return self._load(model).schema()

    def exported(self, model: str, **fields: Any) -> bytes:
        return self._load(model).exported(**fields)

    def compatibility(self, model: str) -> Result:
        return compatibility(self._store, model)

    def models(self) -> list[Result]:
        return self._store.listing()

    def promote(self, name: str, version: int) -> Result:
        return self._store.summary(self._store.promote(name, version))

    def delete(self, model: str) -> None:
        self._store.delete(model)

    @cached_property
    def _store(self) -> Store:
        return Store(self._settings.models)

    def _load(self, model: str) -> SavedModel:
        return load(model, self._settings.models)
