"""The status page's figures for Prometheus. They are totals, and name no site."""

from collections.abc import Iterator
from datetime import datetime

from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from worker.monitoring import queues, server


class StatusCollector(Collector):
    """Collects the gauges afresh at each scrape, so that every web process agrees."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        work, workers, now = queues.queues(), queues.workers(), timezone.now()
        found = server.inspect()
        yield _labelled(
            "queue_waiting", "Jobs that wait or run.", "queue", {q.name: q.waiting for q in work}
        )
        yield _labelled(
            "queue_age_seconds",
            "The age of the oldest of them, or 0.",
            "queue",
            {q.name: (now - (q.oldest_at or now)).total_seconds() for q in work},
        )
        yield _labelled(
            "recent_failures",
            "Jobs that failed for good in the last 24 hours.",
            "queue",
            {q.name: q.recent_failures for q in work},
        )
        yield _labelled(
            "worker_up",
            "Whether a worker was seen in the last minute.",
            "queue",
            {worker.queue: worker.is_alive for worker in workers},
        )
        yield _labelled(
            "worker_heartbeat_timestamp_seconds",
            "When one was last seen, or 0.",
            "queue",
            {worker.queue: _timestamp(worker.seen_at) for worker in workers},
        )
        yield _labelled(
            "service_up",
            "Whether the web server can use it.",
            "service",
            {"storage": found.storage_is_up, "broker": found.broker_is_up},
        )
        yield _gauge(
            "disk_free_bytes", "Free space on the web server's disk.", found.disk.free_bytes
        )
        yield _gauge("disk_size_bytes", "The size of that disk.", found.disk.total_bytes)
        yield _gauge(
            "disk_growth_bytes_per_day",
            "What photos have added to it each day lately, or 0.",
            found.disk.bytes_per_day or 0,
        )
        yield _gauge(
            "last_backup_timestamp_seconds",
            "When the last saved backup began, or 0.",
            _timestamp(found.backed_up_at),
        )
        yield _gauge(
            "last_backup_elsewhere_timestamp_seconds",
            "The same, for a backup with photos on another disk.",
            _timestamp(found.backed_up_elsewhere_at),
        )
        yield _gauge(
            "last_backup_failed", "Whether the last attempt met an error.", bool(found.backup_error)
        )


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"smearlab_{name}", meaning, value=value)


def _labelled(name: str, meaning: str, label: str, values: dict[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"smearlab_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _timestamp(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0
