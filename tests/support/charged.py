"""An invented disk whose requests are charged to invented programs, as the trace would."""

import json
from typing import NamedTuple

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.uses import Use, UsesTraced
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
    more: tuple = ()  # of a Use's fields, as pairs

    def use(self, wait_ms):
        waits = Histogram.of([round(wait_ms * 1e6)] * self.count)
        moved_bytes = 0 if self.operation == "sync" else self.count * self.size
        return Use("sda", self.operation, waits, moved_bytes, name=self.name, pid=self.pid)._replace(**dict(self.more))


def committer(name, pid, count, size=8192):
    return [Load(name, pid, "write", count, size), Load(name, pid, "sync", count)]


class Charged(Rig):
    def __init__(self):
        super().__init__("sda")
        self.tick(events=(DevicesSeen((DeviceFacts("sda", mounts=("/data",)),)),))

    def seconds(self, count, loads, wait_ms, sync_ms=None, scan=None, is_traced=True, **frame_fields):
        """All requests wait alike."""
        requests = [load for load in loads if load.operation != "sync"]
        reads, writes = (sum(each.count for each in requests if each.operation == kind) for kind in ("read", "write"))
        size = sum(load.count * load.size for load in requests) / (reads + writes)
        uses = tuple(load.use(sync_ms or 2 * wait_ms if load.operation == "sync" else wait_ms) for load in loads)
        events = tuple(filter(None, (UsesTraced(uses) if is_traced else None, scan)))
        for _ in range(count):
            self.work(reads=reads, read_ms=wait_ms, writes=writes, write_ms=wait_ms, size=size)
            self.tick(events=events, **frame_fields)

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
