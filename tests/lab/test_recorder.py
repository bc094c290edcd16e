"""The flight recorder under systemd, through a power cut and a stall of its own disk."""

import datetime
import json
import time
from pathlib import Path

import pytest

from tests.lab.guest import Disk, booted
from tests.lab.server import Server

UNIT = "/etc/systemd/system/iosat.service"
FOLDER = "/var/lib/iosat"


def start_recorder(server, more=""):
    server.sh(f"cat >{UNIT}", (Path(__file__).parents[2] / "packaging/iosat.service").read_bytes())
    server.sh("ln -sf /usr/local/bin/iosat /usr/bin")
    assert server.sh(f"systemd-analyze verify --man=no {UNIT}") == ""
    server.sh(f"echo 'IOSAT_OPTIONS={more}' >/etc/default/iosat; systemctl daemon-reload; systemctl start iosat")
    server.sh("until iosat history --json | grep -q '\"recording\": true'; do sleep 1; done; sleep 10")


def history(server, words=""):
    return json.loads(server.sh(f"iosat history --json {words} 2>/dev/null"))


def wall_s(text):
    return datetime.datetime.fromisoformat(text).timestamp()


@pytest.mark.usefixtures("server_with")  # for its checks of what the lab needs
def test_after_a_power_cut_the_history_says_what_happened_and_who_did_it(image, tmp_path):
    system, data = Disk("sys", delay_ms=1), Disk("data")
    with booted(image, (system, data), tmp_path) as guest:
        server = Server(guest)
        old_name = server.disk("data")
        server.ext4(f"/dev/{server.disk('sys')}", "/state", file_mib=1)
        server.sh(f"mkdir -p {FOLDER} /state/iosat; sync; mount --bind /state/iosat {FOLDER}")
        server.ext4(f"/dev/{old_name}")
        server.throttle("data", iops=150)
        start_recorder(server, "--listen 127.0.0.1:9955")
        server.load("db", "/data/f", "randread", "--rate_iops=40")
        time.sleep(30)
        server.load("backup", "/data/f", "randread", "--iodepth=32")
        time.sleep(45)
        metrics = server.sh("busybox wget -qO- http://127.0.0.1:9955/metrics | grep ^iosat_problem_culprit")
        assert 'name="backup",unit="backup.service"' in metrics
        cut_s = float(server.sh("date +%s.%N"))
    # QEMU has been killed. The guest boots from its firmware, with its disks in the other order.
    with booted(image, (data, system), tmp_path, is_cold=True) as guest:
        server = Server(guest)
        new_name = server.disk("data")
        assert new_name != old_name
        server.sh(
            f"mkdir -p {FOLDER} /state /data; mount /dev/{server.disk('sys')} /state; mount /dev/{new_name} /data"
        )
        server.sh(f"mount --bind /state/iosat {FOLDER}")
        print(server.sh("iosat history"))
        found = history(server, "/data")
        (incident,) = (each for each in found["incidents"] if each["kind"] == "saturated")
        print(f"the last {cut_s - wall_s(found['recorded']['until']):.0f} s were lost")
        assert cut_s - wall_s(found["recorded"]["until"]) < 60
        assert (incident["device"], incident["end_known"]) == (old_name, False)
        assert [(each["unit"], each["file"]) for each in incident["causing"]] == [("backup.service", "/data/f")]
        assert [each["name"] for each in incident["hurt"]] == ["db"]
        assert "CAUSING  backup" in server.sh(f"iosat --plain --at {incident['worst_at']}")

        # The disk comes back five times slower, which only its history shows.
        start_recorder(server)
        assert history(server, new_name)["incidents"][-1]["since"] == incident["since"]
        server.throttle("data", iops=20)
        server.load("db", "/data/f", "randread", "--rate_iops=40")
        server.judge("with history", server.arrive("/data"), {"kind": "slow", "device": new_name, "basis": "baseline"})
        assert not server.misses
    for disk in tmp_path.glob("*.img"):
        disk.unlink()


def test_it_records_the_stall_of_the_system_disk(server_with):
    """That disk holds iosat itself and its history."""
    with server_with() as server:
        start_recorder(server)
        server.sh("until grep 'VmLck:.*[1-9]' /proc/$(systemctl show -P MainPID iosat)/status; do sleep 1; done; sync")
        began_s = float(server.sh("date +%s"))
        server.stall("root")
        time.sleep(90)
        server.throttle("root")
        time.sleep(15)
        assert server.sh("systemctl stop iosat; systemctl show -P Result -P NRestarts iosat").split() == [
            "success",
            "0",
        ]
        found = history(server)
        assert not found["gaps"]
        assert max(each["duration_s"] for each in found["incidents"] if each["kind"] == "stalled") > 45
        lines = server.sh(f"iosat replay {FOLDER} --json").splitlines()
        during = [each for each in map(json.loads, lines) if 0 < wall_s(each["time"]) - began_s < 90]
        assert max(each["interval_s"] for each in during) < 6
