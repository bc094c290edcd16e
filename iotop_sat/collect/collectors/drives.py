"""Collects what drives say about themselves: warnings, new media errors, and time spent at a limit."""

from __future__ import annotations

from collections.abc import Mapping

from iotop_sat import policy
from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.drives.report import DriveReport
from iotop_sat.collect.drives.selection import drive_queries
from iotop_sat.collect.queries import Answer, Query
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import DRIVES, DriveHealth, DriveLimit
from iotop_sat.data.metadata import DeviceMetadata

COUNTER_SLACK_S = 2  # the counters are good to 1 s each, so a rise can exceed the elapsed time by this much


def _limited_pct(before: DriveReport, now: DriveReport, elapsed_s: float) -> tuple[tuple[DriveLimit, float], ...]:
    """Return the share of the time spent at each limit, highest first. A fall or an impossible rise is left out."""
    rises_s = {limit: total_s - earlier_s for (limit, total_s), (_, earlier_s) in zip(now.limited_s, before.limited_s)}
    possible = (limit for limit, rise_s in rises_s.items() if 0 < rise_s <= elapsed_s + COUNTER_SLACK_S)
    shares = ((limit, round(min(100.0, 100 * rises_s[limit] / elapsed_s), 1)) for limit in possible)
    return tuple(sorted(shares, key=lambda each: -each[1]))


class DriveHistory:
    """Turns one drive's successive reports, which hold lifetime totals, into what has changed."""

    def __init__(self, devices: tuple[str, ...]) -> None:
        self._health = DriveHealth(devices[0], age_s=0, other_namespaces=devices[1:])
        self._last: Answer | None = None
        self._errors_rose_s = 0.0

    def add(self, answer: Answer) -> None:
        if answer.value is None or answer is self._last:
            return
        last, self._last = self._last or answer, answer
        before, now, elapsed_s = last.value, answer.value, answer.at_s - last.at_s
        new_errors = self._health.new_media_errors if answer.at_s - self._errors_rose_s < policy.MEDIA_ERRORS_S else 0
        if before.media_errors is not None and (now.media_errors or 0) > before.media_errors:
            new_errors, self._errors_rose_s = new_errors + now.media_errors - before.media_errors, answer.at_s
        self._health = self._health._replace(
            warnings=now.warnings,
            temperature_c=now.temperature_c if (now.temperature_c or 0) > 0 else None,
            new_media_errors=new_errors,
            measured_s=round(elapsed_s, 1) or None,
            limited_pct=_limited_pct(before, now, elapsed_s) if elapsed_s else (),
        )

    def health(self, now_s: float) -> DriveHealth | None:
        """Return the drive's health, unless the report is old and has no fault. That keeps recordings small."""
        if self._last is None:
            return None
        age_s = max(0, round(now_s - self._last.at_s))
        is_wanted = self._health.has_fault or age_s <= policy.FRESH_ANSWER_S
        return self._health._replace(age_s=age_s) if is_wanted else None


class DriveReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._metadata: Mapping[str, DeviceMetadata] | None = None
        self._drives: dict[Query, DriveHistory] = {}

    def read(self, sample: ReadContext) -> tuple[DriveHealth, ...] | None:
        if self._metadata is not self._topology.metadata:
            self._metadata, queries = self._topology.metadata, drive_queries(self._topology)
            self._drives = {query: self._drives.get(query) or DriveHistory(query.devices) for query in queries}
        if not self._drives:
            return None
        if not sample.may_ask_drives:
            sample.unseen.add("drive-health")
            return None
        for query, drive in self._drives.items():
            if answer := sample.queries.ask(query):
                drive.add(answer)
            if (answer and answer.error) or sample.queries.is_awaited(query):
                sample.unseen.add("drive-health")
        return tuple(filter(None, (drive.health(sample.now_s) for drive in self._drives.values()))) or None


COLLECTOR = Collector(DRIVES, DriveReader)
