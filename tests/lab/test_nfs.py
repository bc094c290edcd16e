"""A hard NFS mount over loopback."""

from tests.lab.guest import Disk
from tests.lab.server import FIO

SHARE = "127.0.0.1:/"


def test_a_server_that_is_slow_and_then_silent(server_with):
    with server_with(Disk("a", delay_ms=4)) as server:
        server.ext4(f"/dev/{server.disk('a')}", "/srv/export")
        server.sh(f"""
            modprobe -a nfsd nfsv4 sch_netem; mountpoint -q /proc/fs/nfsd || mount -t nfsd nfsd /proc/fs/nfsd
            mkdir -p /var/lib/nfs/v4recovery /srv/export/sub /mnt; touch /var/lib/nfs/{{etab,rmtab}} /etc/exports
            exportfs -o rw,no_root_squash,no_subtree_check,fsid=0 127.0.0.1:/srv/export; rpc.mountd -N 3 >/dev/null 2>&1
            rpc.nfsd -N 3 -H 127.0.0.1 -G 10 -L 10; mount -t nfs4 -o hard {SHARE} /data; cat /data/f >/dev/null
            tc qdisc add dev lo root netem delay 4ms
        """)
        assert SHARE in server.sh("iosat probe /data --seconds 2 --json")
        server.watch()
        server.sh(f"""
            systemd-run -q -u pod unshare -m sh -c 'mount -t nfs4 -o vers=4.1 {SHARE} /mnt &&
                fio {FIO} --name=pod --filename=/mnt/f --rw=randread --iodepth=2'
            until grep -qs ' /mnt ' /proc/[0-9]*/mountinfo; do sleep 0.5; done
        """)
        server.expect_calm(6)  # calls on the container's own mount must not count against the idle /data
        server.unload("pod")
        server.load("db", "/data/f", "randread", "--rate_iops=20 --ioengine=psync")
        server.expect_calm(10)
        server.sh("tc qdisc change dev lo root netem delay 150ms")
        server.expect("slow", SHARE, mount="/data", late="/data")
        server.sh("tc qdisc del dev lo root")
        server.expect_calm(2, after=5)
        server.sh("rpc.nfsd 0")
        server.expect("stalled", SHARE, mount="/data", waiting="db", tree="nfs-silent")
        server.check("/data/sub --seconds 4", status=2)
        server.sh("""
            tmux -u new -d -x 80 -y 24 iosat; until tmux capture-pane -p | grep -q STALLED; do sleep 1; done
            tmux send-keys q; while tmux ls; do sleep 0.5; done
        """)
