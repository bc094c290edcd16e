"""Lists the programs that use a device, from the trace if possible and otherwise from a scan of /proc."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.samples import SystemLoad
from iotop_sat.judge.blame.program import Program
from iotop_sat.judge.blame.scanned import DeviceLoad, scanned_programs
from iotop_sat.judge.blame.traced import traced_programs, with_real_owners
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.stack import Stacks
from iotop_sat.measure.usage import TracedInterval, Usage, usage_through


class ProcessData(NamedTuple):
    """The latest process scan and traced I/O, with the system data needed to match them to a device."""

    who: ProcessScan | None
    traced_intervals: Sequence[TracedInterval]
    system: SystemLoad
    stacks: Stacks
    new_within_s: float = policy.BLAME_S

    def device_load(self, reading: Reading) -> DeviceLoad:
        return DeviceLoad(reading, self.stacks.sharing_disks(reading.name), self.system, self.new_within_s)

    def usage(self, reading: Reading) -> Usage | None:
        """Return the device's traced I/O, or None if it is not traced or most of it has no known owner."""
        if not self.traced_intervals or reading.metadata.kind == "nfs":
            return None
        usage = usage_through(reading.name, self.traced_intervals, self.stacks)
        unowned = usage.by(lambda use: bool(use.name)).get(False, Usage())
        return usage if unowned.device_ns <= (1 - policy.DOMINANT_SHARE) * usage.device_ns else None

    def scanned(self, reading: Reading) -> list[Program]:
        return scanned_programs(self.who or ProcessScan(), self.device_load(reading))

    def programs(self, reading: Reading, before: Usage | None = None) -> list[Program]:
        """Return the programs that use the device, heaviest first. `before` is the usage before a problem began."""
        usage, scanned, scan = self.usage(reading), self.scanned(reading), self.who or ProcessScan()
        if usage is None:
            return scanned
        usage, before = with_real_owners(usage, scan.processes), before and with_real_owners(before, scan.processes)
        traced = traced_programs(usage, before, {process.pid: process for process in scan.processes})
        new = {program.pid for program in scanned if program.is_new}
        traced = [each._replace(is_new=each.pid in new or each.parent is not None) for each in traced]
        # The trace sees only completed requests, so programs that are stuck have to come from the scan.
        known = {program.pid for program in traced} | {use.pid for use in usage.uses}
        # If iosat runs in a pid namespace, the scan lists the same processes under different pids.
        unmatched = {each.name for each in traced} - {each.name for each in scan.processes if each.pid in known}
        stuck = [each for each in scanned if each.blocked_threads and each.pid not in known]
        if not reading.has_stuck_requests and usage.uses:  # a task on an unknown device is then probably elsewhere
            stuck = [each for each in stuck if not each.is_device_unknown]
        return traced + [each._replace(share=None, iops=None) for each in stuck if each.name not in unmatched]
