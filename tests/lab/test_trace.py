"""The trace against fio's own timing: on each driver, and on dm and md."""

import json

import pytest

from tests.lab.guest import Disk

FIO = "fio --name=t --direct=1 --ioengine=psync --rw=randread --time_based --runtime=6 --output-format=json"


def test_the_traced_p95_is_near_fios(server_with):
    drivers = [Disk(bus, bus, delay_ms=30) for bus in ("virtio", "nvme", "scsi")]
    with server_with(*drivers, Disk("under", delay_ms=2), Disk("x", delay_ms=30), Disk("y", delay_ms=30)) as server:
        server.sh(f"""
            modprobe dm-delay; dmsetup create slow --table '0 409600 delay /dev/{server.disk("under")} 0 40'
            mdadm -C /dev/md0 -q -R -l1 -n2 --assume-clean --bitmap=none /dev/{server.disk("x")} /dev/{server.disk("y")}
        """)
        for name in (*(server.disk(each.name) for each in drivers), "dm-0", "md0"):
            printed = server.sh(f"""
                iosat --json --trace {name} >/run/{name} & until [ -s /run/{name} ]; do sleep 0.5; done
                {FIO} --filename=/dev/{name} --output=/run/fio; sleep 1; kill $!; wait; tail -1 /run/{name}
            """)
            device = next(each for each in json.loads(printed)["devices"] if each["name"] == name)
            latencies = json.loads(server.sh("sed -n '/^{/,$p' /run/fio"))["jobs"][0]["read"]["clat_ns"]
            assert device["p95_source"] == "measured", name
            assert device["r_p95_ms"] == pytest.approx(latencies["percentile"]["95.000000"] / 1e6, rel=0.2), name
