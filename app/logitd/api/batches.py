"""Large prediction requests, answered by a helper process. A thread would hold the GIL against single rows.

The worker sends a `_Batch` and then the body's chunks. The helper asks which version a reference means, so
that it serves just what the worker would, and sends back the answer with its counts.
"""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from fastapi import Response

from logitd.api.predictor import Predictor
from logitd.errors import LogitdError
from logitd.jobs.helper import Role
from logitd.jobs.line import Line
from logitd.jobs.pool import Pool
from logitd.model import npz
from logitd.monitoring.served import Counted
from logitd.settings import Settings
from logitd.store.store import Version

# Takes a `Predictor`, the body, and the rest of its arguments. It and those are pickled.
Answer = Callable[..., Coroutine[Any, Any, Response]]

_ROLE = Role(__name__, "prediction", "Send fewer rows at a time, or give the service more memory")


@dataclass(frozen=True)
class _Batch:
    answer: Answer
    arguments: tuple[Any, ...]
    n_chunks: int


@dataclass(frozen=True)
class _Answered:
    response: Response
    counted: list[Counted]


class Batches:
    """The worker's side."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self.pool = Pool(_ROLE, predictor.settings, size=1, starts_warm=False)

    async def answer(self, answer: Answer, chunks: list[bytes], arguments: tuple[Any, ...]) -> Response:
        version: Version

        async def look_up(reference: str, known: object) -> None:
            nonlocal version
            try:
                version = await self._predictor.version(reference)
            except LogitdError as error:
                await helper.send(error)
            else:
                is_new = known != _identity(version)
                data = await asyncio.to_thread(npz.to_bytes, version.record) if is_new else None
                await helper.send((_identity(version), data))

        async with self.pool.helper() as helper:
            done: _Answered = await helper.ask([_Batch(answer, arguments, len(chunks)), *chunks], look_up)
        self._predictor.served.counted.extend((version, counted) for counted in done.counted)
        return done.response


class _Remote(Predictor):
    """The helper's side. It keeps the version that it used last."""

    def __init__(self, settings: Settings, line: Line) -> None:
        super().__init__(settings)
        self._line = line
        self._last: Version | None = None

    async def version(self, reference: str) -> Version:
        self._line.send((reference, self._last and _identity(self._last)))
        if isinstance(reply := self._line.receive(), LogitdError):
            raise reply
        (name, number, lineage), data = reply
        if data or not self._last:
            self._last = Version(name, number, npz.from_bytes(data), lineage)
        return self._last

    async def outcome(self, batch: _Batch) -> _Answered:
        body = b"".join([self._line.receive() for _ in range(batch.n_chunks)])
        try:
            response = await batch.answer(self, body, *batch.arguments)
        finally:
            counted = [own for _, own in self.served.take()]
        return _Answered(response, counted)


def _identity(version: Version) -> tuple[str, int, str]:
    return version.name, version.number, version.lineage


def serve(line: Line, settings: Settings) -> Callable[[_Batch], _Answered]:
    remote, runner = _Remote(settings, line), asyncio.Runner()
    return lambda batch: runner.run(remote.outcome(batch))
