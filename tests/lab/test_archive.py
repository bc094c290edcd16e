"""iosat starts during an incident with no saved baseline, on a server that has a sysstat archive."""

import datetime

import pytest

from tests.lab.guest import Disk

STEP_S = 3


def arrive_after_it_turned_six_times_slower(server_with, healthy_iops, *load):
    with server_with(Disk("a")) as server:
        disk = server.disk("a")
        server.ext4(f"/dev/{disk}")
        server.throttle("a", healthy_iops)
        server.load("db", "/data/f", *load)
        server.sh("mkdir -p /var/log/sysstat")
        server.service("sadc", "$(ls /usr/lib*/sysstat/sadc | head -1)", f"-S DISK {STEP_S} 1000 /var/log/sysstat/sa01")
        server.sh("sleep 16")
        server.throttle("a", healthy_iops // 6)
        turned_s = float(server.sh("date +%s.%N"))
        server.sh("sleep 20")

        samples = server.arrive()
        server.judge("arriving late", samples, {"kind": "slow", "device": disk, "since_source": "sysstat"})
        (problem,) = samples[-1]["problems"]
        assert datetime.datetime.fromisoformat(problem["since"]).timestamp() == pytest.approx(turned_s, abs=STEP_S + 1)
        assert "(from sysstat's archive)" in samples[-1]["verdict"]
        assert problem["evidence"]["is_archived"]
        assert " was slow from " in server.sh("iosat replay /var/log/sysstat/sa01 --summary")


def test_a_disk_that_turned_slow_under_reads(server_with):
    arrive_after_it_turned_six_times_slower(server_with, 96, "randread")


def test_a_disk_that_turned_slow_under_commits(server_with):
    """The lab's disk commits only some 50 times a second, so a higher limit would have no effect."""
    arrive_after_it_turned_six_times_slower(server_with, 48, "randwrite", "--ioengine=psync --fdatasync=1")
