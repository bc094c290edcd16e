"""One incident is reported as one problem, even if it spans the layers of a stack or comes and goes."""

import json

import pytest

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.health import LimitUse
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.data.targets import Targets
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from iotop_sat.output.check import Range, Status, Thresholds, check
from tests.support.synthetic import Rig

HEALTHY = {"reads": 200, "read_ms": 5}
DEEP = {"reads": 800, "read_ms": 40}


def volume(name, *members, mounts=("/data",), **metadata):
    return DeviceMetadata(name, "stacked", members=members, mounts=mounts, is_counted_below=True, **metadata)


MIRROR = (
    DeviceMetadata("sda", mounts=("/data",)),
    DeviceMetadata("vdb", mounts=("/data",)),
    volume("md0", "sda", "vdb", model="raid1"),
    volume("dm-0", "md0", label="crypt"),
    volume("dm-1", "dm-0", label="vg-data"),
)
VOLUMES = (DeviceMetadata("sda", mounts=("/", "/data")), volume("dm-0", "sda", mounts=("/",)), volume("dm-1", "sda"))


class Host(Rig):
    def __init__(self, metadata):
        super().__init__(*(each.name for each in metadata))
        self._metadata = DevicesSeen(metadata)

    def seconds(self, count, workloads, limits=(), events=()):
        for _ in range(count):
            for name, work in workloads.items():
                self.work(name, **work)
            self.tick(events=(self._metadata, *events), records={"limits": tuple(limits)})

    def lines(self, *targets):
        scope = Scope(Targets(targets) if targets else None)
        return [json.loads(json_line(snapshot, scope)) for snapshot in self.snapshots]

    def problems(self, *targets):
        return [(each["kind"], each["device"]) for each in self.lines(*targets)[-1]["problems"]]

    def events(self, *targets):
        return [event.split(":")[0] for line in self.lines(*targets) for event in line["events"]]


def mirrored(sda_ms, vdb_ms, writes=40):
    slower = {"writes": writes, "write_ms": max(sda_ms, vdb_ms)}
    halves = {"sda": {"writes": writes, "write_ms": sda_ms}, "vdb": {"writes": writes, "write_ms": vdb_ms}}
    return {**halves, "md0": slower, "dm-0": slower, "dm-1": slower}


@pytest.mark.parametrize("healthy_s", [10, 0])
@pytest.mark.parametrize("targets", [(), ("dm-1",)])
def test_a_slow_mirror_half_is_named_once(healthy_s, targets):
    host = Host(MIRROR)
    host.seconds(healthy_s, mirrored(2, 2))
    host.seconds(20, mirrored(25, 2))
    line = host.lines(*targets)[-1]
    assert (host.problems(*targets), line["problems"][0]["basis"]) == ([("slow", "sda")], "peers")
    assert len(host.events(*targets)) == 1
    opening, _, evidence = line["verdict"].partition(": ")
    assert opening.startswith("sda (/data) has been slow since ")
    assert evidence.startswith("writes take 25ms, against 2.0ms for a similar workload on vdb")
    assert {each["name"]: each["state"] for each in line["devices"]}["sda"] == "slow"


def test_when_every_member_is_saturated_the_problem_is_the_arrays():
    host = Host(MIRROR)
    host.seconds(10, mirrored(2, 2))
    host.seconds(5, mirrored(40, 40, writes=500))
    assert host.problems() == host.problems("dm-1") == host.problems("sda") == [("saturated", "md0")]
    assert host.events() == ["md0 saturated"]


def test_a_limit_on_the_disk_explains_the_volumes_latency():
    host = Host(VOLUMES)
    host.seconds(10, {"sda": HEALTHY, "dm-1": HEALTHY})
    held = {"sda": {"reads": 50, "read_ms": 5}, "dm-1": {"reads": 50, "read_ms": 160}}
    host.seconds(8, held, [LimitUse("sda", "/backup", "riops", 50, 50)])
    line = host.lines("dm-1")[-1]
    assert (host.problems("dm-1"), host.events("dm-1")) == ([("throttled", "sda")], ["sda throttled"])
    assert {each["state"] for each in line["devices"]} == {line["state"]} == {"throttled"}


def test_a_limit_that_releases_requests_in_batches_stays_one_problem():
    host = Host(VOLUMES)
    host.seconds(10, {"sda": HEALTHY, "dm-1": HEALTHY})
    for halves in (3, 1, 3, 1, 2, 2, 0, 5, 1, 3):
        uses = [LimitUse("sda", "/backup", "riops", 50, 25 * halves)] if halves else []
        host.seconds(1, {"sda": {"reads": 50, "read_ms": 5}, "dm-1": {"reads": 50, "read_ms": 160}}, uses)
    host.seconds(5, {"sda": HEALTHY, "dm-1": HEALTHY})
    assert host.events() == ["sda throttled", "sda recovered, and is ok"]


def test_a_write_limit_on_the_disk_does_not_explain_a_volumes_slow_reads():
    host = Host(VOLUMES)
    host.seconds(10, {"sda": HEALTHY, "dm-1": HEALTHY})
    host.seconds(8, {"sda": HEALTHY, "dm-1": DEEP}, [LimitUse("sda", "/other", "wiops", 10, 10)])
    assert host.problems() == [("saturated", "dm-1"), ("throttled", "sda")]


def test_a_saturated_disk_does_not_explain_a_limit_on_its_volume():
    host = Host(VOLUMES)
    host.seconds(10, {"sda": HEALTHY, "dm-0": HEALTHY})
    host.seconds(8, {"sda": DEEP, "dm-0": DEEP}, [LimitUse("dm-1", "/app", "riops", 50, 50)])
    assert host.problems() == [("saturated", "sda"), ("throttled", "dm-1")]


def test_a_problem_names_the_mount_that_is_affected():
    host = Host(VOLUMES)
    host.seconds(10, {"sda": HEALTHY, "dm-1": HEALTHY})
    host.seconds(5, {"sda": DEEP, "dm-1": DEEP})
    assert host.lines()[-1]["problems"][0]["mount"] == "/data"


def test_requests_larger_than_a_second_of_their_limit_are_throttled_without_a_break():
    host, megabyte, let_through = Host(VOLUMES[:1]), 1 << 20, 0
    for second in range(1, 31):
        is_due = second * 400_000 >= (let_through + 1) * megabyte
        let_through += 1 if is_due else 0
        use = LimitUse("sda", "/dump", "wbps", 400_000, megabyte)
        host.seconds(
            1, {"sda": {"writes": 1, "write_ms": 8, "size": megabyte}} if is_due else {}, [use] if is_due else []
        )
    assert {line["state"] for line in host.lines()[5:]} == {"throttled"}
    host.seconds(6, {})
    assert host.problems() == []


@pytest.mark.parametrize("targets", [(), ("nvme0n1",)])
def test_a_multipath_head_without_accounting_is_judged_by_its_path(targets):
    head = DeviceMetadata("nvme0n1", members=("nvme0c0n1",), mounts=("/",), is_counted_below=True, accounted=False)
    host = Host((head, DeviceMetadata("nvme0c0n1", "path", mounts=("/",))))
    host.seconds(5, {"nvme0c0n1": HEALTHY})
    line = host.lines(*targets)[-1]
    assert (line["state"], line["devices"][-1]["name"], line["devices"][-1]["r_iops"]) == ("ok", "nvme0c0n1", 200)
    host.seconds(3, {"nvme0c0n1": DEEP})
    assert host.problems(*targets) == [("saturated", "nvme0c0n1")]


def test_a_multipath_head_without_accounting_shows_the_sum_of_its_paths():
    paths = ("nvme0c0n1", "nvme0c1n1")
    host = Host(
        (
            DeviceMetadata("nvme0n1", members=paths, is_counted_below=True),
            *(DeviceMetadata(each, "path") for each in paths),
        )
    )
    host.seconds(5, {path: {"reads": 100, "read_ms": 5} for path in paths})
    host.seconds(3, {path: {"reads": 70, "read_ms": 200} for path in paths})
    line = host.lines()[-1]
    assert [(each["name"], each["r_iops"], each["queue"]) for each in line["devices"]] == [
        ("nvme0n1", 140, 28),
        *((path, 70, 14) for path in paths),
    ]
    assert (host.problems(), line["io_load"]) == ([("saturated", "nvme0n1")], 28)


def test_a_target_is_unknown_while_a_disk_below_it_is_unknown():
    host = Host(VOLUMES)
    host.seconds(5, {"sda": {"reads": 250, "read_ms": 16}, "dm-0": {"reads": 250, "read_ms": 16}})
    assert host.lines("dm-1")[-1]["state"] == "unknown"


@pytest.fixture
def host():
    made = Host(VOLUMES[:1])
    made.seconds(10, {"sda": HEALTHY})
    return made


def test_two_seconds_in_every_five_are_one_problem_with_a_count_and_a_culprit(host):
    cron = ProcessScan((ProcessIo(7, "cron", read_bytes_per_s=3e6, devices=("sda",)),))
    shop = ProcessScan((ProcessIo(8, "shop", read_bytes_per_s=8e5, devices=("sda",)),))
    for _ in range(4):
        host.seconds(2, {"sda": DEEP}, events=[cron])
        host.seconds(3, {"sda": HEALTHY}, events=[shop])
    problems = [line["problems"][0] for line in host.lines()[16:]]
    assert {(each["kind"], each["since"], each["causing"][0]["name"]) for each in problems} == {
        ("saturated", "2023-11-14T22:13:30.000+00:00", "cron")
    }
    assert problems[-1]["text"].startswith("last bad sample: reads take 40ms")
    assert problems[-1]["text"].endswith("It has happened 4 times so far")
    host.seconds(4, {"sda": HEALTHY})
    assert host.events() == ["sda saturated", "sda recovered, and is ok"]


def test_saturation_in_every_other_second_is_one_problem(host):
    for _ in range(30):
        host.seconds(1, {"sda": DEEP})
        host.seconds(1, {"sda": HEALTHY})
    assert {line["state"] for line in host.lines()[18:]} == {"saturated"}
    assert host.events() == ["sda saturated"]


def test_later_bursts_are_not_counted_as_repeats_of_one_stall(host):
    host.seconds(1, {"sda": {"in_flight": 1}})
    for _ in range(4):
        host.seconds(6, {"sda": HEALTHY})
        host.seconds(2, {"sda": DEEP})
    (problem,) = host.lines()[-1]["problems"]
    assert (problem["kind"], problem["count"]) == ("saturated", 4)


def test_routine_writeback_bursts_never_add_up_to_a_problem(host):
    for _ in range(12):
        host.seconds(4, {"sda": {"writes": 60, "write_ms": 0.5}})
        host.seconds(1, {"sda": {"writes": 4000, "write_ms": 12, "size": 65536, "busy_ms": 600, "in_flight": 0}})
    assert host.events() == []


def test_repeated_short_stalls_are_one_problem(host):
    review = Review(Scope())
    for _ in range(4):
        host.seconds(1, {"sda": {"in_flight": 1}})
        host.seconds(9, {"sda": HEALTHY})
    for snapshot in host.snapshots:
        review.add(snapshot)
    assert {line["state"] for line in host.lines()[20:]} == {"stalled"}
    assert [(each.worst.occurrences, each.began.clock_s) for each in review.outcome().episodes] == [(4, 10)]


def test_long_incidents_stay_apart_and_end_promptly(host):
    for _ in range(2):
        host.seconds(10, {"sda": DEEP})
        host.seconds(4, {"sda": HEALTHY})
    assert host.events() == ["sda saturated", "sda recovered, and is ok"] * 2


def test_check_reports_the_worst_of_its_window(host):
    host.seconds(1, {"sda": {"in_flight": 1}})
    host.seconds(4, {"sda": HEALTHY})
    assert check(host.snapshots[-6:], Scope(), Thresholds())[0] is Status.CRITICAL


def test_a_problem_within_the_users_thresholds_does_not_hide_an_unknown_disk():
    host = Host((DeviceMetadata("sda"), DeviceMetadata("vdb")))
    host.seconds(5, {"vdb": HEALTHY})
    host.seconds(5, {"vdb": DEEP, "sda": {"reads": 250, "read_ms": 16}})
    status, line = check(host.snapshots[-5:], Scope(), Thresholds(warning_multiple=Range(0, 20)))
    assert (status, "sda: reads take 16ms" in line) == (Status.UNKNOWN, True)


def test_check_is_ok_for_a_disk_that_almost_nothing_waits_for():
    host = Host((DeviceMetadata("sda"),))
    host.seconds(5, {"sda": {"reads": 10, "read_ms": 8}})
    assert check(host.snapshots, Scope(), Thresholds())[0] is Status.OK
