"""iosat on a server whose disk has hung."""

import time
from pathlib import Path

from tests.lab.guest import Disk

# Puts iosat on the root disk, and gives typist.py its own Python in a tmpfs, so that it keeps none of iosat's files
# in the page cache.
IN_MEMORY = """
    cp -r /opt/site/iotop_sat /run/copy; umount /opt/site/iotop_sat; cp -r /run/copy/. /opt/site/iotop_sat
    mkdir -p /opt/own; mount -t tmpfs own /opt/own; cd /opt/own; cat >typist.py
    cp /usr/bin/python3 $(ldd /usr/bin/python3 | grep -o '/[^ ]*') .; mkdir lib; cp -r /usr/lib/python3.* lib
    sync
"""
STALL_S = 30


def test_every_key_works_with_its_own_disk_stalled_and_the_caches_cold(server_with):
    with server_with() as server:
        server.sh(IN_MEMORY, Path(__file__).with_name("typist.py").read_bytes())
        lines = iter(
            server.start("cd /opt/own; PYTHONHOME=$PWD exec ./ld-linux* --library-path . ./python3 -S typist.py")
        )
        assert next(lines) == "ready\n"
        server.stall("root")
        time.sleep(STALL_S)  # the agent is on that disk too, so no output arrives until the stall ends
        server.throttle("root")
        assert next(lines) == "failed: []\n"


def test_it_starts_while_somebody_changes_a_hung_disks_scheduler(server_with):
    with server_with(Disk("a"), Disk("b")) as server:
        hung, healthy = server.disk("a"), server.disk("b")
        server.load("backup", f"/dev/{hung}", "randread")
        server.stall("a")
        time.sleep(1)
        scheduler = f"/sys/block/{hung}/queue/scheduler"
        server.start(f"echo $(grep -qF [none {scheduler} && echo mq-deadline || echo none) >{scheduler}")
        time.sleep(2)
        server.check(f"{healthy} -t 30", 0)
        server.judge("arriving late", server.arrive(), {"kind": "stalled", "device": hung})
        server.throttle("a")
