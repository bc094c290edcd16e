"""Which commands are suggested, and what iosat says once one has been run. tests/real and the lab run them for real."""

import json
import random
import shlex
import subprocess

import pytest

from iotop_sat.base.units import MIB
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.health import BlockedTask, BlockedTasks, FilesystemHealth, FreeSpace, LimitUse, SpaceUser
from iotop_sat.data.metadata import DeviceMetadata, Origin
from iotop_sat.data.processes import CgroupSettings, IoControl, ProcessIo, ProcessScan
from iotop_sat.data.settings import Settings
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from iotop_sat.render.shell import as_root, command, continued_rows
from tests.support.charged import Charged, Load

SHOP, JOB = Load("shop", 10, "read", 100), Load("job", 20, "read", 1500)
WRITER = Load("job", 20, "write", 60, MIB, more=(("writeback", True),))
SERVICE, SHOP_SERVICE = "/system.slice/job.service", "/system.slice/shop.service"
V1, V2 = IoControl("/sys/fs/cgroup/blkio", is_v2=False), IoControl("/sys/fs/cgroup", is_v2=True)
SYSTEMD = V2._replace(has_systemd=True)
AT_LIMIT = LimitUse("sda", SERVICE, "riops", 100, 100, file=f"/sys/fs/cgroup{SERVICE}/io.max")


def scan_of(job, control=SYSTEMD, cgroup=SERVICE, shop_cgroup=SHOP_SERVICE, limits=(), quiet=(), **details):
    processes = (
        ProcessIo(job.pid, job.name, devices=("sda",), cgroup=cgroup, **{"age_s": 900, **details}),
        ProcessIo(SHOP.pid, SHOP.name, devices=("sda",), cgroup=shop_cgroup, age_s=900),
    )
    settings = CgroupSettings(cgroup, has_limit_file=True, owns_its_writeback=control.is_v2, limits=limits)
    settings = settings._replace(members=None if cgroup == "/" else (job.name, "sh", *quiet))
    return ProcessScan(processes, control=control._replace(cgroups=(settings,)))


def saturated(job=JOB, filesystem="ext4", options=(), events=(), **scan):
    disk = Charged()
    device = DeviceMetadata("sda", mounts=("/data",), number="8:0", filesystem=filesystem, mount_options=options)
    disk.tick(events=(DevicesSeen((device,)), *events))
    disk.seconds(10, [SHOP], latency_ms=2)
    disk.seconds(5, [SHOP, job], latency_ms=200 if job.size == MIB else 20, scan=scan_of(job, **scan))
    assert [each["name"].partition(":")[0] for each in disk.problem["causing"]] == [job.name]
    return disk


def commands(disk):
    return [(each["command"], each["undo"]) for each in disk.problem["actions"] if each["command"]]


def line_of(disk):
    return json.loads(json_line(disk.snapshots[-1], Scope()))


def test_a_unit_is_limited_through_systemd_to_a_tenth_of_its_rate():
    start = "systemctl set-property --runtime -- job.service"
    assert commands(saturated()) == [(f"{start} 'IOReadIOPSMax=/dev/sda 100'", f"{start} IOReadIOPSMax=")]


def test_the_undo_restores_a_limit_that_was_there_before():
    file = f"/sys/fs/cgroup{SERVICE}/io.max"
    disk = saturated(limits=(("sda", "riops", 9000),))
    assert commands(disk) == [(f"echo 8:0 riops=100 >{file}", f"echo 8:0 riops=9000 >{file}")]


@pytest.mark.parametrize("shop_cgroup", [SERVICE, f"{SERVICE}/worker"])
def test_a_cgroup_that_the_victim_shares_is_never_limited(shop_cgroup):
    assert commands(saturated(shop_cgroup=shop_cgroup)) == []
    ((line, _),) = commands(saturated(control=V1, shop_cgroup=shop_cgroup))
    assert f"{SERVICE}/blkio" not in line
    assert line.endswith(f"echo 20 >/sys/fs/cgroup/blkio{SERVICE}/iosat-limit-job-20/cgroup.procs")


@pytest.mark.parametrize(
    ("host", "works"),
    [
        ({}, True),
        ({"control": V1}, False),
        ({"control": V1, "direct_devices": ("sda",)}, True),
        ({"options": ("data=journal",)}, False),
        ({"filesystem": "vfat"}, False),
        ({"filesystem": "zfs", "direct_devices": ("sda",)}, False),
    ],
)
def test_a_limit_on_writes_is_offered_only_where_it_works(host, works):
    assert bool(commands(saturated(WRITER, **host))) == works


@pytest.mark.parametrize(
    ("name", "is_foreground", "is_paused"),
    [("rsync", False, True), ("rsync", True, False), ("mariabackup", False, False), ("mariadbd", False, False)],
)
def test_only_a_known_batch_tool_in_the_background_is_paused(name, is_foreground, is_paused):
    found = commands(saturated(JOB._replace(name=name), age_s=2, is_foreground=is_foreground))
    assert (("kill -STOP 20", "kill -CONT 20") in found) == is_paused


def test_a_cgroup_with_a_database_in_it_is_shared_even_while_that_is_quiet():
    assert commands(saturated(quiet=("gzip",))) != []
    assert commands(saturated(quiet=("postgres",))) == []


def test_a_database_is_never_moved_out_of_its_cgroup():
    assert commands(saturated(JOB._replace(name="mariadbd"), control=V1, cgroup="/", shop_cgroup="/")) == []


def test_postgresql_gets_its_own_way():
    disk = saturated(JOB._replace(name="postgres"), role="VACUUM", user="postgres", unit="postgresql@15-main.service")
    assert commands(disk) == [("runuser -u postgres -- psql -c 'SELECT pg_cancel_backend(20)'", None)]


@pytest.mark.parametrize("needs_sudo", [False, True])
def test_a_hostile_cgroup_name_stays_one_word(needs_sudo):
    cgroup = "/a b'; touch $(pwned) `x` \"y"
    ((line, _),) = commands(saturated(control=V2, cgroup=cgroup, events=[Origin(needs_sudo=needs_sudo)]))
    inner = shlex.split(line)[3] if needs_sudo else line
    assert shlex.split(inner) == ["echo", "8:0", "riops=100", f">/sys/fs/cgroup{cgroup}/io.max"]


def test_a_name_that_cannot_be_shown_as_it_is_gets_no_command():
    assert commands(saturated(control=V2, cgroup="/a\x1b[2Jb")) == []


def test_a_command_that_is_broken_into_rows_pastes_as_the_same_command():
    chance = random.Random(1)
    cases = [["".join(chance.choices("ab /'\"\\$;日", k=chance.randrange(40))) for _ in range(3)] for _ in range(60)]
    lines = [command("printf", "%s\\n", *words) for words in cases]
    lines[::2] = [as_root([line, "true"], needs_sudo=True).removeprefix("sudo ") for line in lines[::2]]
    rows = [row for line in lines for row in continued_rows(line, chance.randrange(10, 60))]
    printed = subprocess.run(["sh"], input="\n".join(rows), capture_output=True, text=True, check=True).stdout
    assert printed.split("\n")[:-1] == [word for words in cases for word in words]


def cap(disk, seconds=8, shop_ms=2, use=AT_LIMIT, **records):
    disk.seconds(seconds, [SHOP], latency_ms=shop_ms, scan=scan_of(JOB), records={"limits": (use,), **records})
    return line_of(disk)


def test_capping_the_culprit_is_a_recovery_and_no_new_alert():
    disk = saturated()
    line = cap(disk)
    assert (line["state"], line["problems"], line["elsewhere"]) == ("ok", [], [])
    assert line["verdict"].startswith(
        "shop has recovered: its reads take 2.0ms, down from 20ms. job.service is held at its limit of 100 read IOPS."
    )
    assert {problem.kind.name for each in disk.snapshots for problem in each.problems} == {"saturated"}
    later = cap(disk, 120)
    assert (later["problems"], later["recovered"], later["held"][0]["cgroup"]) == ([], None, SERVICE)
    assert [each["command"] for each in later["undo"]] == [
        "systemctl set-property --runtime -- job.service IOReadIOPSMax="
    ]


def test_a_victim_that_has_done_nothing_since_is_not_said_to_have_recovered():
    disk = saturated()
    disk.seconds(8, [Load("cron", 30, "read", 50)], latency_ms=2)
    assert (line_of(disk)["state"], line_of(disk)["recovered"]) == ("ok", None)


@pytest.mark.parametrize("cgroup", [SHOP_SERVICE, "/system.slice", "/other"])
def test_a_limit_on_anything_but_the_culprit_alone_is_still_an_alert(cgroup):
    line = cap(saturated(), use=AT_LIMIT._replace(cgroup=cgroup))
    assert (line["state"], line["held"]) == ("throttled", [])


def test_a_cap_that_leaves_the_victim_blocked_is_an_alert():
    stuck = BlockedTask(10, "shop", 1, 4.0, is_stuck=True, site="journal", cgroup=SHOP_SERVICE)
    line = cap(saturated(), blocked_tasks=BlockedTasks((stuck,)))
    assert (line["state"], line["recovered"]) == ("throttled", None)


@pytest.mark.parametrize(
    ("expected", "state"), [("job.service", "ok"), ("/system.slice/*", "ok"), ("job", "throttled")]
)
def test_a_limit_can_be_listed_as_intended(expected, state):
    disk = Charged()
    disk.tick(events=(Settings(limits=(expected,)),))
    assert cap(disk)["state"] == state


def test_filling_a_filesystem_does_not_make_a_writers_limit_intended():
    writer = SpaceUser(20, "job", "/data/out", 900 * MIB, 3, grown_bytes=90 * MIB, growth_share=1, cgroup=SERVICE)
    full = FilesystemHealth("/data", "ext4", ("sda",), space=FreeSpace(1000 * MIB, 0), users=(writer,))
    assert [each["kind"] for each in cap(Charged(), filesystems=(full,))["problems"]] == ["throttled", "full"]
