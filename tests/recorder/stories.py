"""Synthetic days for the recorder: a database on sda, and a backup that sometimes saturates it."""

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata, Origin
from iotop_sat.data.samples import Sample
from iotop_sat.data.traced_io import IoTraced
from tests.support.charged import Load
from tests.support.synthetic import EPOCH_S, Disks

DB = Load("db", 100, "read", 200, more=(("file", "/data/orders"),))
BACKUP = Load("backup", 200, "read", 3000, more=(("file", "/data/dump"), ("unit", "backup.service")))
LOGGER = Load("logger", 300, "write", 50, more=(("file", "/logs/private.log"),))


class Host:
    """Makes the samples of one boot. `data` is the database's disk, and `logs` a healthy second disk."""

    def __init__(self, wall_s=EPOCH_S, data="sda", logs="sdb", other_disks=0):
        self.wall_s, self.uptime_s, self.data, self.logs = wall_s, 100, data, logs
        self._others = [f"nvme{number}n1" for number in range(other_disks)]
        self._disks, self._is_announced = Disks(), False

    def restart_recorder(self):
        self._is_announced = False
        return self

    def run(self, seconds, latency_ms=1.0, loads=(DB,), step_s=1):
        uses = [load._replace(count=load.count * step_s).use(latency_ms)._replace(device=self.data) for load in loads]
        uses.append(LOGGER._replace(count=LOGGER.count * step_s).use(1)._replace(device=self.logs))
        for _ in range(seconds // step_s):
            self._disks.work(self.data, reads=sum(load.count for load in loads), read_ms=latency_ms, seconds=step_s)
            self._disks.work(self.logs, writes=LOGGER.count, write_ms=1, seconds=step_s)
            for name in self._others:
                self._disks.work(name, reads=300, read_ms=0.1, writes=100, write_ms=0.1, seconds=step_s)
            self.wall_s, self.uptime_s = self.wall_s + step_s, self.uptime_s + step_s
            yield Sample(self.uptime_s, self.wall_s, self._disks.counters(), events=self._events(IoTraced(tuple(uses))))

    def backup(self, seconds, step_s=1):
        return self.run(seconds, 20, (DB, BACKUP), step_s)

    def night(self, before_s=200, backup_s=30, after_s=200):
        return [*self.run(before_s), *self.backup(backup_s), *self.run(after_s)]

    def _events(self, traced):
        if self._is_announced:
            return (traced,)
        self._is_announced = True
        disks = (DeviceMetadata(self.data, mounts=("/data",)), DeviceMetadata(self.logs, mounts=("/logs",)))
        return Origin("db-1"), DevicesSeen((*disks, *map(DeviceMetadata, self._others)))
