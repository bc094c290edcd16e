"""Prometheus metrics, in base units. Only figures that node_exporter does not provide are exported."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from iotop_sat.base.histogram import BUCKETS, STEPS, Histogram, lower_edge_ms
from iotop_sat.base.units import printable
from iotop_sat.data.metadata import DataSource
from iotop_sat.judge.assessment import Assessment, assess
from iotop_sat.judge.blame.program import Blame
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.measure.cgroup_paths import unit_of
from iotop_sat.output.evidence import numeric_fields
from iotop_sat.render.who import name_with_role

MAX_CULPRITS = 3  # for each problem
EVIDENCE_UNITS = ("_seconds", "_bytes", "_bytes_per_second", "_per_second", "_ratio")  # the first that fits is used


class SnapshotCollector(Collector):
    """Exposes the latest snapshot, and cumulative latency histograms, as metrics.

    The sampling thread calls `add` while the HTTP server calls `collect`. No lock is needed, because `add` replaces the
    whole state in a single assignment.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._latest: tuple[Snapshot, dict[tuple[str, str], Histogram]] | None = None

    @property
    def has_sample(self) -> bool:
        return self._latest is not None

    def add(self, snapshot: Snapshot) -> None:
        before = self._latest[1] if self._latest else {}
        totals = {key: total for key, total in before.items() if key[0] in snapshot.readings}
        for name, reading in snapshot.readings.items():
            if reading.measured and reading.is_traced:
                latest = reading.measured.latest
                for operation, histogram in zip(latest._fields, latest):
                    totals[name, operation] = Histogram.merged([totals.get((name, operation), Histogram()), histogram])
        self._latest = (snapshot, totals)

    def collect(self) -> Iterator[Metric]:
        if self._latest is None:
            return
        snapshot, totals = self._latest
        yield GaugeMetricFamily(
            "iosat_last_sample_timestamp_seconds", "When the counters were last read.", snapshot.wall_s
        )
        if snapshot.io_load is not None:
            yield GaugeMetricFamily(
                "iosat_io_load_requests", "Requests waiting on all disks, each counted once.", snapshot.io_load
            )
        unseen = GaugeMetricFamily("iosat_unseen", "1 for each source of data that cannot be read.", labels=["source"])
        for source in get_args(DataSource):
            unseen.add_metric([source], float(source in snapshot.origin.unseen))
        yield unseen
        watched = self._scope.watched(snapshot)
        yield from _assessment(assess(snapshot, self._scope), snapshot)
        yield from _states(watched, snapshot)
        yield from _latencies(watched)
        yield _histograms(totals)


def _assessment(assessment: Assessment, snapshot: Snapshot) -> Iterator[Metric]:
    headline = GaugeMetricFamily("iosat_state", "1 for the state of the headline.", labels=["state"])
    for state in State:
        headline.add_metric([state.word], float(assessment.state is state))
    labels = ["kind", "device", "mount"]
    present = GaugeMetricFamily("iosat_problem", "1 for each problem that there is now.", labels=[*labels, "severity"])
    durations = GaugeMetricFamily("iosat_problem_duration_seconds", "How long the problem has lasted.", labels=labels)
    evidence = GaugeMetricFamily("iosat_problem_evidence", "The figures behind a problem.", labels=[*labels, "figure"])
    evidence_by_unit = {
        unit: GaugeMetricFamily(evidence.name + unit, "Those figures that have this unit.", labels=[*labels, "figure"])
        for unit in EVIDENCE_UNITS
    }
    culprits = GaugeMetricFamily(
        "iosat_problem_culprit",
        "1 for each program that causes a problem.",
        labels=[*labels, "name", "unit", "container"],
    )
    # Two problems can have the same labels, for example two throttled cgroups on one device. Prometheus requires
    # unique series, so keep only the worst.
    # A ZFS pool has no device, so its name takes that label.
    unique = {(each.kind.name, each.device or each.label, each.mount): each for each in reversed(assessment.problems)}
    for (kind, device, mount), problem in reversed(unique.items()):
        label_values = [kind, printable(device or ""), printable(mount or "")]
        present.add_metric([*label_values, problem.kind.severity.word], 1)
        durations.add_metric(label_values, snapshot.clock_s - problem.began.clock_s)
        for figure, value in numeric_fields(problem.evidence):
            evidence.add_metric([*label_values, figure], value)
            if unit := next(filter(figure.endswith, EVIDENCE_UNITS), None):
                evidence_by_unit[unit].add_metric([*label_values, figure.removesuffix(unit)], value)
        for culprit in _owners_of_culprits(problem):
            culprits.add_metric([*label_values, *culprit], 1)
    yield from (headline, present, durations, evidence, *evidence_by_unit.values(), culprits)


def _owners_of_culprits(problem: Problem) -> list[tuple[str, ...]]:
    """Return the name, unit and container of each culprit. A pid would make a new series for every process."""
    blame = problem.blame or Blame([], [])
    found = [(name_with_role(each), each.unit, each.container) for each in blame.causing]
    if blame.cgroup and not found:
        found = [("", unit_of(blame.cgroup.path), blame.cgroup.container)]
    return list(dict.fromkeys(tuple(printable(label or "") for label in labels) for labels in found))[:MAX_CULPRITS]


def _states(readings: list[Reading], snapshot: Snapshot) -> Iterator[Metric]:
    states = GaugeMetricFamily(
        "iosat_device_state", "1 for the state that the device is in.", labels=["device", "state"]
    )
    durations = GaugeMetricFamily(
        "iosat_state_duration_seconds", "How long the device has been in that state.", labels=["device"]
    )
    for reading in readings:
        name = printable(reading.name)
        for state in State:
            states.add_metric([name, state.word], float(reading.state is state))
        durations.add_metric([name], snapshot.clock_s - reading.onset.clock_s)
    yield from (states, durations)


def _latencies(readings: list[Reading]) -> Iterator[Metric]:
    """Yield the baseline, saturation and p95 metrics. An unknown value is omitted instead of being exported as 0."""
    labels = ["device", "direction", "source"]
    baselines = GaugeMetricFamily(
        "iosat_baseline_seconds", "The baseline in use: mean latency at low load.", labels=labels
    )
    multiples = GaugeMetricFamily("iosat_saturation_ratio", "Mean latency divided by the baseline.", labels=labels[:2])
    p95s = GaugeMetricFamily("iosat_latency_p95_seconds", "p95 of single requests over the last 10 s.", labels=labels)
    for reading in readings:
        for direction in reading.directions:
            label_values = [printable(reading.name), direction.name]
            if direction.baseline:
                baselines.add_metric([*label_values, direction.baseline.source], direction.baseline.await_ms / 1000)
            if direction.saturation is not None:
                multiples.add_metric(label_values, direction.saturation)
            if tail := reading.tail(direction):
                p95s.add_metric([*label_values, "measured" if tail.measured else "estimated"], tail.p95_ms / 1000)
    yield from (baselines, multiples, p95s)


def _histograms(totals: dict[tuple[str, str], Histogram]) -> Metric:
    """Return the traced latency histograms, merged to one bucket per power of 2 to limit the number of series."""
    family = HistogramMetricFamily(
        "iosat_request_duration_seconds", "Latency of traced requests.", labels=["device", "operation"]
    )
    edges = [f"{lower_edge_ms(bucket) / 1000:.9g}" for bucket in range(STEPS, BUCKETS, STEPS)] + ["+Inf"]
    for (name, operation), histogram in totals.items():
        counts = [0] * len(edges)
        for bucket, requests in histogram.buckets:
            counts[min(bucket // STEPS, len(edges) - 1)] += requests
        family.add_metric(
            [printable(name), operation], list(zip(edges, itertools.accumulate(counts))), histogram.total_ns / 1e9
        )
    return family
