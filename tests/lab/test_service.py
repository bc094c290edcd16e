"""packaging/iosat-export.service, installed and used as its own comments say."""

from pathlib import Path

from tests.lab.guest import Disk

UNIT = "/etc/systemd/system/iosat-export.service"
FETCH = "busybox wget -qO- http://127.0.0.1:9955/metrics"


def wait_for_metric(server, pattern):
    server.sh(f"for _ in {{1..40}}; do {FETCH} | grep -E '{pattern}' && exit; sleep 1; done; journalctl -n 9; false")


def test_the_exporter_as_a_service(server_with):
    with server_with(Disk("a")) as server:
        disk = server.disk("a")
        server.ext4(f"/dev/{disk}")
        server.sh(f"cat >{UNIT}", (Path(__file__).parents[2] / "packaging/iosat-export.service").read_bytes())
        server.sh("ln -s /usr/local/bin/iosat /usr/bin")
        assert server.sh(f"systemd-analyze verify --man=no {UNIT}") == ""
        server.sh("XDG_STATE_HOME=/var/lib iosat baseline capture /data --active --seconds 2")
        server.sh("chmod -R a+rX /var/lib/iosat; systemctl daemon-reload; systemctl start iosat-export")
        wait_for_metric(server, f"^iosat.*baseline.*{disk}")
        assert server.sh("systemctl show -P LimitMEMLOCK iosat-export") == "infinity"
        server.sh("until grep 'VmLck:.*[1-9]' /proc/$(systemctl show -P MainPID iosat-export)/status; do sleep 1; done")
        server.sh(f"sed -i 's/^#Amb/Amb/; s/^#Cap/Cap/; s/:9955$/:9955 --trace/' {UNIT}")
        server.sh("systemctl daemon-reload; systemctl restart iosat-export")
        server.load("db", "/data/f", "randread", "--rate_iops=40")
        wait_for_metric(server, f"duration_seconds_count.*{disk}.* [1-9]")
        server.load("backup", "/data/f", "randread", "", f"IOReadIOPSMax=/dev/{disk} 20")
        wait_for_metric(server, "^iosat_problem.*throttled")
        server.stall("a")
        server.sh("systemctl restart iosat-export")
        wait_for_metric(server, "^iosat_problem.*stalled")
        server.throttle("a")
        assert server.sh("systemctl stop iosat-export; systemctl show -P Result iosat-export") == "success"
