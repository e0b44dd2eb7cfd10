"""What one worker has seen since its last flush."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.model.features import Inputs
from logitd.monitoring import log, series
from logitd.monitoring.tallies import Tallies
from logitd.settings import Settings
from logitd.store.store import Version

T = TypeVar("T")

FLUSH_SECONDS = 0.05
KEPT_HOURS = 168
_DRIFT = "drift"
_BATCH_ROWS = 64  # fewer wait for the flush, which counts them together
_EXACT_ROWS = 100_000  # of a version's batches, per worker; after that one row in `_STRIDE` stands for them
_STRIDE = 16
_BLOCK_CELLS = 2**18
_RANDOM = np.random.default_rng()

# The request's id, method, path, route and status, its start on the monotonic clock, and its seconds.
Exchange = tuple[bytes, str, str, str, int, float, float]


class Monitor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.tallies = Tallies(settings.shared_folder)
        self.exchanges: list[Exchange] = []
        self._rows: deque[tuple[Version, Floats, Ints, Floats]] = deque()
        self._batches: deque[tuple[Version, int, Floats | None]] = deque()
        self._batch_rows: WeakKeyDictionary[Version, int] = WeakKeyDictionary()

    def predicted(self, version: Version, inputs: Inputs, probabilities: Floats) -> None:
        """From any thread."""
        if len(inputs.values) < _BATCH_ROWS:
            self._rows.append((version, inputs.values, inputs.codes, probabilities))
            return
        n_rows = len(inputs.values)
        seen = self._batch_rows[version] = self._batch_rows.get(version, 0) + n_rows
        # At random, since every sixteenth row of a file may well have something in common.
        picked = _RANDOM.integers(n_rows, size=n_rows // _STRIDE) if seen > _EXACT_ROWS else None
        if picked is None:
            counts = _count(version, inputs.values, inputs.codes, probabilities)
        else:
            counts = _count(version, inputs.values[picked], inputs.codes[:, picked], probabilities[:, picked])
            counts = None if counts is None else counts * (n_rows / len(picked))
        self._batches.append((version, n_rows, counts))

    def trained(self, status: str, seconds: float, **details: str | None) -> None:
        series.TRAININGS.add(self.tallies, [status], 1)
        series.TRAINING_TIME.add(self.tallies, [status], [seconds])
        log.log("training", "info", status=status, seconds=round(seconds, 3), **details)

    def store_failed(self, name: str, code: str) -> None:
        series.STORE_FAILURES.add(self.tallies, [name], 1)
        log.log("store_failure", "warning", model=name, code=code)

    def flush(self) -> None:
        self._flush_exchanges()
        self._flush_predictions()
        self.tallies.share()

    def _flush_exchanges(self) -> None:
        exchanges, self.exchanges = self.exchanges, []
        durations = defaultdict(list)
        for _, method, _, route, status, _, seconds in exchanges:
            durations[method, route, status].append(seconds)
        for labels, own in durations.items():
            series.REQUESTS.add(self.tallies, labels, len(own))
            series.LATENCY.add(self.tallies, labels[:2], own)
        if exchanges and self._settings.access_log:
            epoch = time.time() - time.perf_counter()
            log.write(
                {
                    "time": log.moment(epoch + started),
                    "level": "info" if status < 500 else "error",
                    "event": "request",
                    "request_id": request_id.decode(),
                    "method": method,
                    "path": path[:200],
                    "status": status,
                    "ms": int(seconds * 1e6) / 1e3,
                }
                for request_id, method, path, _, status, started, seconds in exchanges
            )

    def _flush_predictions(self) -> None:
        by_version = defaultdict(list)
        for row in _drain(self._rows):
            by_version[row[0]].append(row)
        for version, rows in by_version.items():
            _, values, codes, probabilities = zip(*rows, strict=True)
            joined = np.concatenate(values)
            counts = _count(
                version, joined, np.concatenate(codes, axis=1), np.concatenate(probabilities, axis=1)
            )
            self._batches.append((version, len(joined), counts))
        for version, n_rows, counts in _drain(self._batches):
            series.PREDICTIONS.add(self.tallies, [version.name, version.number], n_rows)
            if counts is not None:
                self.tallies.add(_DRIFT, _labels(version), counts, _hour())

    async def _catch_up(self) -> None:
        """So that a reading includes every request that was answered before it was asked for."""
        if self._settings.shared_folder:
            await asyncio.sleep(3 * FLUSH_SECONDS)
        self.flush()

    async def exposition(self) -> bytes:
        await self._catch_up()
        return series.exposition(self.tallies)

    async def drift_counts(self, version: Version, hours: int) -> Floats | None:
        await self._catch_up()
        return self.tallies.total(_DRIFT, _labels(version), _hour() - hours)

    def forget_old(self) -> None:
        self.tallies.forget(_DRIFT, _hour() - KEPT_HOURS)


def _count(version: Version, values: Floats, codes: Ints, probabilities: Floats) -> Floats | None:
    if (drift := version.record.drift) is None:
        return None
    step = max(_BATCH_ROWS, _BLOCK_CELLS // (values.shape[1] + len(probabilities)))
    blocks = [slice(start, start + step) for start in range(0, max(len(values), 1), step)]
    counts: Floats = np.sum(
        [drift.count(values[b], codes[:, b], probabilities[:, b]) for b in blocks], axis=0
    )
    return counts


def _drain(queue: deque[T]) -> Iterator[T]:
    return (queue.popleft() for _ in range(len(queue)))


def _labels(version: Version) -> str:
    return f"{version.reference} {version.lineage}"


def _hour() -> int:
    return int(time.time() // 3600)
