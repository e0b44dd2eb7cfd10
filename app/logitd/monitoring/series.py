"""The Prometheus series: how each is tallied, and how it is shown."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from logitd.monitoring.tallies import Tallies

if TYPE_CHECKING:
    from prometheus_client import Metric

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Counter(NamedTuple):
    name: str
    help: str
    labels: tuple[str, ...]

    def add(self, tallies: Tallies, labels: Sequence[object], amount: float) -> None:
        tallies.add(self.name, " ".join(map(str, labels)), np.array([amount], np.float64))

    def collect(self, tallies: Tallies) -> "Metric":
        from prometheus_client.core import CounterMetricFamily

        family = CounterMetricFamily(self.name, self.help, labels=self.labels)
        for labels, (count,) in tallies.family(self.name).items():
            family.add_metric(labels.split(" "), count)
        return family


class Histogram(NamedTuple):
    name: str
    help: str
    labels: tuple[str, ...]
    bounds: tuple[float, ...]

    def add(self, tallies: Tallies, labels: Sequence[object], values: Sequence[float]) -> None:
        buckets = np.bincount(np.searchsorted(self.bounds, values), minlength=len(self.bounds) + 1)
        tallies.add(self.name, " ".join(map(str, labels)), np.append(buckets, float(sum(values))))

    def collect(self, tallies: Tallies) -> "Metric":
        from prometheus_client.core import HistogramMetricFamily

        family = HistogramMetricFamily(self.name, self.help, labels=self.labels)
        bounds = [*map(str, map(float, self.bounds)), "+Inf"]
        for labels, (*buckets, total) in tallies.family(self.name).items():
            family.add_metric(labels.split(" "), list(zip(bounds, accumulate(buckets), strict=True)), total)
        return family


REQUESTS = Counter("logitd_requests", "Requests answered.", ("method", "route", "status"))
LATENCY = Histogram(
    "logitd_request_duration_seconds",
    "From a request's headers to the end of its answer.",
    ("method", "route"),
    (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300),
)
PREDICTIONS = Counter("logitd_predictions", "Rows predicted, by any protocol.", ("model", "version"))
TRAININGS = Counter("logitd_trainings", "Trainings that have ended.", ("status",))
TRAINING_TIME = Histogram(
    "logitd_training_duration_seconds",
    "From the queue to the end.",
    ("status",),
    (0.1, 0.5, 2, 10, 60, 300, 1800),
)
STORE_FAILURES = Counter(
    "logitd_store_failures", "Failed attempts to learn a model's live version.", ("model",)
)


class _Collector(NamedTuple):
    tallies: Tallies

    def collect(self) -> Iterator["Metric"]:
        for series in (REQUESTS, LATENCY, PREDICTIONS, TRAININGS, TRAINING_TIME, STORE_FAILURES):
            yield series.collect(self.tallies)


def exposition(tallies: Tallies) -> bytes:
    from prometheus_client import generate_latest  # loaded by the first scrape, for a quick start

    return generate_latest(_Collector(tallies))
