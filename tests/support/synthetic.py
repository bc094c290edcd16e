"""Counters for synthetic disks, accumulated as the kernel does in /proc/diskstats."""

from iotop_sat.data.samples import Counters, Sample
from iotop_sat.judge.engine import Engine

EPOCH_S = 1_700_000_000


class Disks:
    def __init__(self):
        self._totals = {}

    def work(
        self,
        name="sda",
        reads=0,
        read_ms=0.0,
        writes=0,
        write_ms=0.0,
        size=4096,
        in_flight=None,
        flushes=0,
        flush_ms=0.0,
        discards=0,
        discard_ms=0.0,
        busy_ms=None,
        seconds=1,
    ):
        """The counts and `busy_ms` are for each second. The latencies are means for one request."""
        totals = self._totals.setdefault(name, dict.fromkeys(Counters._fields, 0.0))
        total_latency_ms = reads * read_ms + writes * write_ms + discards * discard_ms
        for side, requests, each_ms in (
            ("read", reads, read_ms),
            ("write", writes, write_ms),
            ("discard", discards, discard_ms),
        ):
            totals[f"{side}s"] += seconds * requests
            totals[f"{side}_sectors"] += seconds * requests * size / 512
            totals[f"{side}_ms"] += seconds * requests * each_ms
        totals["in_flight"] = round(total_latency_ms / 1000) if in_flight is None else in_flight
        busy_ms = min(1000, total_latency_ms or 1000 * bool(in_flight)) if busy_ms is None else busy_ms
        totals["busy_ms"] += seconds * busy_ms
        totals["weighted_ms"] += seconds * (total_latency_ms + flushes * flush_ms)
        totals["flush_ms"] += seconds * flushes * flush_ms
        totals["flushes"] += seconds * flushes

    def remove(self, name):
        self._totals.pop(name, None)

    def counters(self):
        return {name: Counters._make(map(int, totals.values())) for name, totals in self._totals.items()}

    def diskstats(self):
        lines = (
            f"8 {minor} {name} {' '.join(map(str, each))}\n"
            for minor, (name, each) in enumerate(self.counters().items())
        )
        return "".join(lines)


class Rig(Disks):
    """Feeds the counters of synthetic disks to a real engine."""

    def __init__(self, *names, past=None):
        super().__init__()
        self.engine, self.second, self.samples, self.snapshots = Engine(), 0, [], []
        for name in names or ("sda",):
            self.work(name, **(past or {}))
        self.tick()

    def tick(self, **sample_fields):
        sample = Sample(self.second, EPOCH_S + self.second, self.counters(), **sample_fields)
        self.second += 1
        self.samples.append(sample)
        if snapshot := self.engine.feed(sample):
            self.snapshots.append(snapshot)
        return snapshot

    def run(self, seconds, name="sda", events=(), limits=(), **work):
        """Run a steady workload, and return the device's reading for each second."""
        readings, records = [], {"limits": tuple(limits)} if limits else {}
        for second in range(seconds):
            self.work(name, **work)
            readings.append(self.tick(events=() if second else tuple(events), records=records).readings[name])
        return readings

    def as_capture(self):
        return "".join(
            f"TS {sample.wall_s}\n"
            + "".join(f"8 0 {name} {' '.join(map(str, each))}\n" for name, each in sample.counters.items())
            for sample in self.samples
        )
