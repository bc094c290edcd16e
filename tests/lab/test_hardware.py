"""What drives say about themselves, and what `iosat doctor` says that iosat can see."""

import json

from tests.lab import extras
from tests.lab.guest import Disk
from tests.lab.test_failures import scsi_debug

RELIABILITY_WARNING = 1 << 2
ADMIN_COMMANDS = "/sys/kernel/tracing/events/nvme/nvme_setup_cmd"


def checks(server, prefix=""):
    reply = json.loads(server.sh(f"{prefix} iosat doctor --json"))
    return {(each["source"], each["subject"]): each for each in reply["checks"]}


def count_log_reads(server):
    """Start counting the Get Log Page commands sent to NVMe drives, and return a function that gives the count."""
    server.sh(f"""
        mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
        echo 'qid == 0 && opcode == 2' >{ADMIN_COMMANDS}/filter; echo 1 >{ADMIN_COMMANDS}/enable
    """)
    return lambda: int(server.sh("grep -c nvme_setup_cmd /sys/kernel/tracing/trace || true"))


def test_an_nvme_drive_reports_a_warning(server_with):
    with server_with(Disk("n", "nvme")) as server:
        disk = server.disk("n")
        assert checks(server)["drive-health", disk]["detail"].startswith("no warning; 50C")
        server.qmp(
            "qom-set", path="/machine/peripheral/dev-n", property="smart_critical_warning", value=RELIABILITY_WARNING
        )
        server.load("db", f"/dev/{disk}", "randread", "--rate_iops=20")
        log_reads = count_log_reads(server)
        assert not server.arrive("--no-drive-health")[-1]["problems"]
        assert log_reads() == 0
        server.watch()
        server.expect("drive-health", disk, text="unreliable", late=None, needs_root=True)
        assert log_reads() == 1
        server.check(disk, status=1)


def test_a_stalled_nvme_drive_is_not_asked(server_with):
    with server_with(Disk("n", "nvme")) as server:
        disk = server.disk("n")
        server.load("db", f"/dev/{disk}", "randread", "--rate_iops=20")
        log_reads = count_log_reads(server)
        server.stall("n")
        server.sh("sleep 1")
        server.judge("arriving late", server.arrive(), {"kind": "stalled", "device": disk})
        assert "stalled" in checks(server)["drive-health", disk]["detail"]
        assert log_reads() == 0


def test_a_scsi_drive_is_asked_through_smartctl(server_with, image):
    with server_with() as server:
        disk = scsi_debug(server, "dev_size_mb=64 inq_vendor=ACME inq_product=SAS960").rpartition("/")[2]
        assert checks(server)["drive-health", disk]["detail"] == "smartctl is not installed"
        assert "drive-health" in server.arrive()[-1]["unseen"]
        extras.install(server, image, "smartmontools")
        assert checks(server)["drive-health", disk]["detail"].startswith("no warning; 38C")


def test_doctor_says_why_tracing_cannot_work(server_with):
    with server_with(Disk("a", size_mib=400)) as server:
        server.sh(f"modprobe xfs; mkfs.xfs -q -K /dev/{server.disk('a')}; mount /dev/{server.disk('a')} /data")
        assert all(checks(server)[each]["available"] for each in (("tracing", None), ("fsync", "xfs")))
        as_nobody = checks(server, "setpriv --reuid nobody --regid nogroup --clear-groups")
        assert "needs root" in as_nobody["kernel-log", None]["detail"]
        server.sh("""
            mountpoint -q /sys/kernel/security || mount -t securityfs none /sys/kernel/security
            echo confidentiality >/sys/kernel/security/lockdown
        """)
        assert "lockdown" in checks(server)["tracing", None]["detail"]
