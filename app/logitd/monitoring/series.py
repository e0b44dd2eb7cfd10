"""The Prometheus series: how each is counted, and how it is shown."""

from collections.abc import Sequence
from itertools import accumulate
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from logitd.monitoring.tallies import Tallies

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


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


def exposition(tallies: Tallies) -> bytes:
    from prometheus_client import Metric, generate_latest  # loaded by the first scrape, for a quick start
    from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

    families: list[Metric] = []
    for series in (REQUESTS, LATENCY, PREDICTIONS, TRAININGS, TRAINING_TIME, STORE_FAILURES):
        kind = HistogramMetricFamily if series.bounds else CounterMetricFamily
        families.append(family := kind(series.name, series.help, labels=series.labels))
        bounds = [*map(str, map(float, series.bounds)), "+Inf"]
        for labels, (*buckets, total) in tallies.family(series.name).items():
            if isinstance(family, HistogramMetricFamily):
                family.add_metric(
                    labels.split(" "), list(zip(bounds, accumulate(buckets), strict=True)), total
                )
            else:
                family.add_metric(labels.split(" "), total)
    return generate_latest(SimpleNamespace(collect=lambda: families))
