"""Tracks one device over time, and turns each of its deltas into a Reading."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Mapping, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.baselines import Baseline, Capacity, Direction
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Delta, Interval, Spreads
from iotop_sat.judge import compare
from iotop_sat.judge.before_launch import Archive
from iotop_sat.judge.compare import Comparison, DeviceContext
from iotop_sat.judge.fast_path import FastPath
from iotop_sat.judge.normal import NormalLevels
from iotop_sat.judge.peers import Peers
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.stall_detection import is_stuck, stall_finding
from iotop_sat.judge.states import UNMEASURED, Finding, State
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.instants import Period
from iotop_sat.measure.window import Window, judged_delta
from iotop_sat.measure.workload import (
    Load,
    Operation,
    Workload,
    combined_workload,
    has_combined_await,
    load_of,
    mean_size,
    workloads_of,
)

_UNKNOWN_DELTA = Delta(requests=0, total_latency_ms=None)
_NO_LOAD = Load(0, 0, 0)
_DIRECTIONS: tuple[Direction, ...] = ("read", "write", "mixed")


class SampleContext(NamedTuple):
    """The inputs that all devices share in one interval."""

    interval: Interval
    period: Period
    peers: Peers
    under_own_load: Container[str]
    fsyncs_and_nfs_calls: Mapping[str, Sequence[Workload]]  # by device: traced fsyncs and NFS calls
    on_failure: Callable[[str, Exception], None]


class Device:
    """One device's recent deltas and normal latency levels. Its alerts are kept by the Diagnoser."""

    def __init__(self, metadata: DeviceMetadata) -> None:
        self.metadata = metadata
        self.device_class = policy.UNKNOWN
        self.normal = NormalLevels()
        self.capacity: Capacity | None = None
        self.identity: str | None = None  # known once the recorder's history has been searched for it
        self.since_boot: Delta | None = None
        self.archive: Archive | None = None
        self.last: Reading | None = None  # the previous reading, including the state set by alerts
        self._window: Window[Delta] = Window()
        self._spreads: Window[Spreads] = Window()
        self._baselines: dict[str, Baseline] = {}  # the last baseline used for each direction, shown while idle
        self._fast_path = FastPath()
        self._is_long_idle = False

    def describe(self, metadata: DeviceMetadata) -> None:
        self.metadata, self._is_long_idle = metadata, False

    def adopt(self, baselines: Sequence[Baseline], capacity: Capacity | None = None) -> None:
        for baseline in baselines:
            self.normal.adopt(baseline)
        self.capacity = capacity or self.capacity
        self.reset_shown_baselines()

    def set_temporary_baselines(self, baselines: Sequence[Baseline]) -> None:
        self.normal.set_temporary_baselines(baselines)
        self.reset_shown_baselines()

    def reset_shown_baselines(self) -> None:
        """Choose the baselines to display until new requests select the baseline for their workload."""
        self._is_long_idle, self._fast_path = False, FastPath()
        found = (self.normal.closest(Workload(each, 0, 0, 0, 0), self.device_class, True) for each in _DIRECTIONS)
        self._baselines = {each[0].workload.operation: each[0].baseline for each in found if each and each[0].baseline}

    def archived_onset_s(self) -> float | None:
        """Return the wall time at which the current problem began, according to sysstat's archive."""
        delta = self._window.values[-1] if self._window.samples else _UNKNOWN_DELTA
        latency_ms = mean_size(delta.total_latency_ms, delta.requests)
        return self.archive.onset_s(latency_ms, self.normal, self.device_class) if self.archive else None

    def step(self, delta: Delta | None, context: SampleContext) -> Reading:
        """Judge one interval and return the reading. `delta` is None if the device's counters were reset."""
        last, period = self.last, context.period
        is_unchanged = (
            last is not None and delta is last.delta and self.metadata.name not in context.fsyncs_and_nfs_calls
        )
        if self._is_long_idle and last and is_unchanged and last.is_idle and not last.problems:
            return last  # most devices are idle most of the time
        known = delta or _UNKNOWN_DELTA
        window = self._window = (Window() if self._is_long_idle else self._window).plus(period, known)
        if (spreads := context.interval.spreads.get(self.metadata.name)) or self._spreads.samples:
            self._spreads = self._spreads.plus(period, spreads or Spreads())

        finding, load, comparison = self._finding_without_latency(delta, context), _NO_LOAD, None
        compared: list[Comparison] = []
        if finding is None or finding is Finding.BACKLOG:
            judged, seconds = judged_delta(window)
            load = load_of(judged, seconds)
            try:
                finding, compared, comparison = self._judge_latency(finding, judged, seconds, load, context)
            except Exception as error:
                context.on_failure("latency", error)
                finding = _device_finding(finding, None, judged, load)

        state = finding.state if finding.state is State.IDLE or finding in UNMEASURED else State.OK
        elapsed_ms = 1000 * period.elapsed_s
        self.last = reading = Reading(
            self.metadata.name,
            self.metadata,
            self.device_class,
            delta,
            None if known.weighted_ms is None else known.weighted_ms / elapsed_ms,
            None if known.busy_ms is None else min(100.0, 100 * known.busy_ms / elapsed_ms),
            *self._directions(known, period.elapsed_s, compared, load),
            state,
            last.onset if last and last.state is state else period.began,
            finding,
            window,
            self._spreads,
            load,
            comparison,
            self.capacity,
        )
        self._is_long_idle = state is State.IDLE and not reading.has_recent_requests
        return reading

    def _finding_without_latency(self, delta: Delta | None, context: SampleContext) -> Finding | None:
        if delta is None:
            return Finding.RESET
        last = self.last.finding if self.last else None
        if finding := stall_finding(self._window, self.metadata, context.interval, last):
            return finding
        if delta.has_completions or self.metadata.name in context.fsyncs_and_nfs_calls:
            return Finding.NO_TIMES if delta.total_latency_ms is None else None
        if delta.in_flight or is_stuck(context.period, delta):
            return Finding.OUTSTANDING
        # An NVMe multipath head may count nothing by design, because its paths count the requests.
        return Finding.NOTHING_DONE if self.metadata.accounted or self.metadata.members else Finding.NOT_ACCOUNTED

    def _judge_latency(
        self, backlog: Finding | None, delta: Delta, seconds: float, load: Load, context: SampleContext
    ) -> tuple[Finding, list[Comparison], Comparison | None]:
        """Return the device's finding, each operation's comparison, and the comparison that represents the device."""
        name, workloads, last = self.metadata.name, workloads_of(delta, seconds), self.last
        if self.normal.has_archive and delta.requests and not has_combined_await(delta):
            workloads.append(combined_workload(delta, seconds))
        workloads += context.fsyncs_and_nfs_calls.get(name, ())
        is_alerting = last is not None and last.is_alerting
        is_failing = last is not None and last.state is State.FAILING  # failed requests return at once
        may_learn = not (is_alerting or is_failing or name in context.under_own_load)
        may_use_fast_path = may_learn and not context.peers.has_much_faster_candidate(name, workloads, context.interval)
        if may_use_fast_path and (compared := self._fast_path.compare(workloads, load, context.period)):
            worst = compare.worst_of(compared)
            return _device_finding(backlog, worst, delta, load), compared, worst

        peer_reference = functools.partial(context.peers.reference, name, context.interval)
        shown = (is_alerting, last.state if last else State.OK)
        device_context = DeviceContext(
            self.normal, self.device_class, load, context.interval.system, *shown, peer_reference
        )
        compared = [compare.compare(workload, device_context) for workload in workloads]
        comparison = compare.verdict(compared, device_context) if compared else None
        finding = _device_finding(backlog, comparison, delta, load)
        if may_learn and not finding.state.is_alarm:
            self._learn(compared, load, context.period)
        self._fast_path.store(compared, device_context, context.period.ended.clock_s)
        return finding, compared, comparison

    def _learn(self, compared: Sequence[Comparison], load: Load, period: Period) -> None:
        for comparison in compared:
            is_only_for_archive = comparison.workload.operation == "mixed" and self.normal.has_archive
            if not is_only_for_archive and compare.is_worth_learning(comparison, self.device_class):
                self.normal.learn(comparison.workload, load, period.elapsed_s, period.ended.wall_s)

    def _directions(
        self, delta: Delta, elapsed_s: float, compared: Sequence[Comparison], load: Load
    ) -> tuple[DirectionReading, DirectionReading, DirectionReading | None]:
        own = {each.workload.operation: each for each in compared if each.own}
        figures = (elapsed_s, own, load)
        read = self._direction("read", delta.reads, delta.read_bytes, delta.read_ms, *figures)
        write = self._direction("write", delta.writes, delta.write_bytes, delta.write_ms, *figures)
        if delta.stated_sizes:
            read_bytes, write_bytes = delta.stated_sizes
            read, write = read._replace(size_bytes=read_bytes), write._replace(size_bytes=write_bytes)
        if not has_combined_await(delta):
            return read, write, None
        mixed = self._direction("mixed", delta.requests, delta.total_bytes, delta.total_latency_ms, *figures)
        return _with_combined_await(read, write, mixed), _with_combined_await(write, read, mixed), mixed

    def _direction(
        self,
        name: Direction,
        requests: float | None,
        moved_bytes: float | None,
        total_ms: float | None,
        elapsed_s: float,
        compared: Mapping[Operation, Comparison],
        load: Load,
    ) -> DirectionReading:
        await_ms = mean_size(total_ms, requests)
        saturation = usual_size_bytes = None
        if (comparison := compared.get(name)) and (own := comparison.own):
            usual_size_bytes = self.normal.usual_size_bytes(comparison.workload)
            if own.baseline:
                self._baselines[name] = own.baseline
                # Heavier requests take longer even on a healthy disk, so their multiple would mislead.
                if await_ms and (own.fit is not Fit.HEAVIER or load.depth >= policy.DEEP_QUEUE_DEPTH):
                    saturation = await_ms / own.baseline.await_ms
        return DirectionReading(
            name,
            None if requests is None else requests / elapsed_s,
            None if moved_bytes is None else moved_bytes / elapsed_s,
            mean_size(moved_bytes, requests),
            await_ms,
            self._baselines.get(name),
            saturation,
            usual_size_bytes,
        )


def _device_finding(backlog: Finding | None, comparison: Comparison | None, delta: Delta, load: Load) -> Finding:
    finding = comparison.finding if comparison else Finding.LITTLE_WAITING
    if finding.state.is_alarm:
        return finding
    is_discarding = load.depth >= policy.MIN_DEPTH and 2 * (delta.discard_ms or 0) > (delta.total_latency_ms or 0)
    return backlog or (Finding.DISCARDING if is_discarding else finding)


def _with_combined_await(
    direction: DirectionReading, other: DirectionReading, mixed: DirectionReading
) -> DirectionReading:
    """Return `direction` with the combined await as its own, if the other direction had no requests."""
    if direction.bytes_per_s and other.bytes_per_s == 0 and direction.iops and direction.iops == mixed.iops:
        return mixed._replace(name=direction.name)
    return direction
