"""What one worker has seen since its last flush, and the Prometheus series in which it is counted."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from logitd.common.settings import Settings
from logitd.core.arrays import Floats
from logitd.monitoring import log
from logitd.monitoring.served import Served
from logitd.monitoring.tallies import Tallies
from logitd.store.store import Version

PROMETHEUS_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
FLUSH_SECONDS = 0.05
KEPT_HOURS = 168
_SERVING_SECONDS = 2
_DRIFT = "drift"


class PrometheusSeries(NamedTuple):
    name: str
    help: str
    labels: tuple[str, ...]
    bounds: tuple[float, ...] = ()  # a histogram has them, and a counter has none

    def increment(self, tallies: Tallies, labels: Sequence[object], amount: float) -> None:
        tallies.add(self.name, " ".join(map(str, labels)), np.array([amount], np.float64))

    def observe(self, tallies: Tallies, labels: Sequence[object], values: Sequence[float]) -> None:
        """A histogram is kept as the count of each bucket, followed by the sum of the values."""
        buckets = np.bincount(np.searchsorted(self.bounds, values), minlength=len(self.bounds) + 1)
        tallies.add(self.name, " ".join(map(str, labels)), np.append(buckets, float(sum(values))))


REQUESTS = PrometheusSeries("logitd_requests", "Requests answered.", ("method", "route", "status"))
LATENCY = PrometheusSeries(
    "logitd_request_duration_seconds",
    "From a request's headers to the end of its answer.",
    ("method", "route"),
    (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300),
)
PREDICTIONS = PrometheusSeries("logitd_predictions", "Rows predicted, by any protocol.", ("model", "version"))
TRAININGS = PrometheusSeries("logitd_trainings", "Trainings that have ended.", ("status",))
TRAINING_TIME = PrometheusSeries(
    "logitd_training_duration_seconds",
    "From the queue to the end.",
    ("status",),
    (0.1, 0.5, 2, 10, 60, 300, 1800),
)
STORE_FAILURES = PrometheusSeries(
    "logitd_store_failures", "Failed attempts to learn a model's live version.", ("model",)
)


def _exposition(tallies: Tallies) -> bytes:
    from prometheus_client import Metric, generate_latest  # loaded by the first scrape, for a quick start
    from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

    families: list[Metric] = []
    for series in (REQUESTS, LATENCY, PREDICTIONS, TRAININGS, TRAINING_TIME, STORE_FAILURES):
        kind = HistogramMetricFamily if series.bounds else CounterMetricFamily
        families.append(family := kind(series.name, series.help, labels=series.labels))
        bounds = [*map(str, map(float, series.bounds)), "+Inf"]
        for labels, (*buckets, total) in tallies.family(series.name).items():
            if isinstance(family, HistogramMetricFamily):
                cumulative = list(zip(bounds, accumulate(buckets), strict=True))
                family.add_metric(labels.split(" "), cumulative, total)
            else:
                family.add_metric(labels.split(" "), total)
    return generate_latest(SimpleNamespace(collect=lambda: families))


class Monitor:
    def __init__(self, settings: Settings, served: Served) -> None:
        self._settings, self._served = settings, served
        self.tallies = Tallies(settings.shared_folder)
        self.requests: list[log.LoggedRequest] = []
        self._n_predicted = self._serving_until = 0.0

    def watch_traffic(self) -> None:
        total = sum(float(counts.sum()) for counts in self.tallies.family(PREDICTIONS.name).values())
        if total != self._n_predicted:
            self._n_predicted, self._serving_until = total, time.monotonic() + _SERVING_SECONDS

    def is_serving(self) -> bool:
        """Whether `watch_traffic` has just seen any worker predict."""
        return time.monotonic() < self._serving_until

    def trained(self, status: str, seconds: float, **details: str | None) -> None:
        TRAININGS.increment(self.tallies, [status], 1)
        TRAINING_TIME.observe(self.tallies, [status], [seconds])
        log.log("training", "info", status=status, seconds=round(seconds, 3), **details)

    def store_failed(self, name: str, code: str) -> None:
        STORE_FAILURES.increment(self.tallies, [name], 1)
        log.log("store_failure", "warning", model=name, code=code)

    def flush(self) -> None:
        self._flush_requests()
        for version, (n_rows, counts) in self._served.take():
            PREDICTIONS.increment(self.tallies, [version.name, version.number], n_rows)
            if counts is not None:
                self.tallies.add(_DRIFT, _labels(version), counts, _hour())
        self.tallies.share()

    def _flush_requests(self) -> None:
        requests, self.requests = self.requests, []
        by_exchange, by_route = defaultdict(list), defaultdict[tuple[str, str, int], list[float]](list)
        for exchange, _, started, ended in requests:
            by_exchange[exchange].append(ended - started)
        for (method, _, route, status), seconds in by_exchange.items():
            by_route[method, route, status] += seconds
        for labels, seconds in by_route.items():
            REQUESTS.increment(self.tallies, labels, len(seconds))
            LATENCY.observe(self.tallies, labels[:2], seconds)
        if requests and self._settings.access_log:
            log.write_requests(requests)

    async def _catch_up(self) -> None:
        """Flush, so that a reading includes every request that was answered before it was asked for."""
        if self._settings.shared_folder:
            await asyncio.sleep(3 * FLUSH_SECONDS)
        self.flush()

    async def exposition(self) -> bytes:
        await self._catch_up()
        return _exposition(self.tallies)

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
