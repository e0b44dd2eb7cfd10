"""What one worker has seen since its last flush."""

import asyncio
import time
from collections import defaultdict
from datetime import datetime

from logitd.common.settings import Settings
from logitd.core.arrays import Floats
from logitd.monitoring import log, series
from logitd.monitoring.served import Served
from logitd.monitoring.tallies import Tallies
from logitd.store.store import Version

FLUSH_SECONDS = 0.05
KEPT_HOURS = 168
_SERVING_SECONDS = 2
_DRIFT = "drift"

# The request's id, method, path, route and status, its start on the monotonic clock, and its seconds.
Exchange = tuple[bytes, str, str, str, int, float, float]


class Monitor:
    def __init__(self, settings: Settings, served: Served) -> None:
        self._settings, self._served = settings, served
        self.tallies = Tallies(settings.shared_folder)
        self.exchanges: list[Exchange] = []
        self._n_predicted = self._serving_until = 0.0

    def watch_traffic(self) -> None:
        total = sum(float(own.sum()) for own in self.tallies.family(series.PREDICTIONS.name).values())
        if total != self._n_predicted:
            self._n_predicted, self._serving_until = total, time.monotonic() + _SERVING_SECONDS

    def is_serving(self) -> bool:
        """Whether `watch_traffic` has just seen any worker predict."""
        return time.monotonic() < self._serving_until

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
        for version, (n_rows, counts) in self._served.take():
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

    async def drift_counts(self, version: Version, hours: int) -> tuple[Floats | None, datetime]:
        """The counts, and since when they run: the start of the window, or of the service if that is later."""
        await self._catch_up()
        first_hour = _hour() - hours
        since = log.moment(max(self.tallies.started, first_hour * 3600))
        return self.tallies.total(_DRIFT, _labels(version), first_hour), since

    def forget_old(self) -> None:
        self.tallies.forget(_DRIFT, _hour() - KEPT_HOURS)


def _labels(version: Version) -> str:
    return f"{version.reference} {version.lineage}"


def _hour() -> int:
    return int(time.time() // 3600)
