"""A synthetic disk whose requests are attributed to synthetic programs, as the trace would report them."""

import json
from typing import NamedTuple

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.traced_io import IoTraced, TracedIo
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from tests.support.synthetic import Rig


class Load(NamedTuple):
    """What one program does in a second."""

    name: str
    pid: int
    operation: str
    count: int
    size: int = 4096
    more: tuple = ()  # further fields of TracedIo, as (name, value) pairs

    def use(self, latency_ms):
        latencies = Histogram.of([round(latency_ms * 1e6)] * self.count)
        moved_bytes = 0 if self.operation == "sync" else self.count * self.size
        return TracedIo("sda", self.operation, latencies, moved_bytes, name=self.name, pid=self.pid)._replace(
            **dict(self.more)
        )


def committer(name, pid, count, size=8192):
    return [Load(name, pid, "write", count, size), Load(name, pid, "sync", count)]


class Charged(Rig):
    def __init__(self):
        super().__init__("sda")
        self.tick(events=(DevicesSeen((DeviceMetadata("sda", mounts=("/data",)),)),))

    def seconds(self, count, loads, latency_ms, sync_ms=None, scan=None, is_traced=True, **sample_fields):
        """Run the loads for `count` seconds. Every read and write has the same latency."""
        requests = [load for load in loads if load.operation != "sync"]
        reads, writes = (sum(each.count for each in requests if each.operation == kind) for kind in ("read", "write"))
        size = sum(load.count * load.size for load in requests) / (reads + writes)
        uses = tuple(load.use(sync_ms or 2 * latency_ms if load.operation == "sync" else latency_ms) for load in loads)
        events = tuple(filter(None, (IoTraced(uses) if is_traced else None, scan)))
        for _ in range(count):
            self.work(reads=reads, read_ms=latency_ms, writes=writes, write_ms=latency_ms, size=size)
            self.tick(events=events, **sample_fields)

    def problems(self, snapshot=None):
        return json.loads(json_line(snapshot or self.snapshots[-1], Scope()))["problems"]

    @property
    def problem(self):
        (problem,) = self.problems()
        return problem

    @property
    def ever_named(self):
        problems = [problem for snapshot in self.snapshots for problem in self.problems(snapshot)]
        return {each["name"] for problem in problems for each in problem["causing"]}
