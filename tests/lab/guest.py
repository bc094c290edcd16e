"""A running guest. Each image is booted once and saved, and every guest is a resumed copy of that."""

import base64
import contextlib
import fcntl
import itertools
import json
import queue
import socket
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.lab.image import run

MACHINES = {
    "amd64": ("qemu-system-x86_64 -machine pc", "ttyS0"),
    "arm64": ("qemu-system-aarch64 -machine virt -cpu cortex-a57", "ttyAMA0"),
}
KERNEL_OPTIONS = (
    "quiet panic=-1 mitigations=off init_on_alloc=0 tsc=reliable cryptomgr.notests systemd.unit=lab.service "
    "norandmaps"  # fixed addresses let QEMU reuse its translations
)
WARM_UP = """
    modprobe -a nvme sd_mod virtio_scsi dm-mod raid1; ip link set lo up
    fio --version; lvm version; python3 -c 'import psutil'; sync
"""
DRIVERS = {"virtio": "virtio-blk-pci", "nvme": "nvme", "scsi": "scsi-hd"}
REPLY_TIMEOUT_S = 150  # for a line of output; booting on a slow host takes the longest


class Disk(NamedTuple):
    name: str  # the serial number, and the drive's id in QEMU
    bus: str = "virtio"
    size_mib: int = 400
    delay_ms: float = 8  # with no delay, the emulator's pauses would dominate the latency

    def drive(self, folder):
        """Return QEMU's -drive option for a file with added latency.

        Only the null driver can add latency, so a quorum pairs it with the file. A quorum waits for both of its
        children, and returns the data of the last one when they differ.
        """
        file, size = folder / f"{self.name}.img", self.size_mib << 20
        run("truncate", "-s", size, file)
        return (
            f"if=none,id={self.name},driver=quorum,vote-threshold=1,children.0.driver=null-co,children.0.size={size},"
            f"children.0.latency-ns={int(self.delay_ms * 1e6)},children.0.read-zeroes=on,"
            f"children.1.driver=file,children.1.filename={file},children.1.cache.no-flush=on"
        )

    @property
    def device(self):
        return {"driver": DRIVERS[self.bus], "drive": self.name, "serial": self.name, "id": f"dev-{self.name}"}


class Job:
    """A command that runs in the guest."""

    def __init__(self, command, replies):
        self.status = None
        self._command, self._replies = command, replies

    def __iter__(self):
        """Yield the command's output lines as they arrive."""
        while self.status is None:
            try:
                reply = self._replies.get(timeout=REPLY_TIMEOUT_S)
            except queue.Empty:
                raise TimeoutError(f"the guest has stopped answering: {self._command}") from None
            self.status = reply.get("status")
            if "line" in reply:
                yield reply["line"]

    @property
    def lines_waiting(self):
        return self._replies.qsize()


class Guest:
    """One QEMU process, with the sockets to its monitor and to the agent inside."""

    def __init__(self, image, folder, *arguments):
        machine, console = MACHINES[image.architecture]
        options = f"""-accel tcg -smp 1 -m 1024 -nic none -display none -vga none -no-reboot
            -serial file:{folder}/console -qmp unix:{folder}/qmp,server=on,wait=off
            -chardev socket,id=agent,path={folder}/agent,server=on,wait=on
            -kernel {image.kernel} -initrd {image.folder}/initrd
            -drive if=none,id=root,file={folder}/root.qcow2,cache=unsafe -device virtio-blk-pci,drive=root
            -device virtio-scsi-pci -device virtio-serial-pci -device virtserialport,chardev=agent"""
        command = [*machine.split(), *options.split(), "-append", f"console={console} {KERNEL_OPTIONS}", *arguments]
        self._qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        self._agent, self._monitor = self._connect(f"{folder}/agent"), self._connect(f"{folder}/qmp")
        self._monitor_replies = map(json.loads, self._monitor.makefile())
        self._replies, self._ids = defaultdict(queue.Queue), itertools.count(1)
        self.booting = Job("booting", self._replies[0])
        threading.Thread(target=self._sort_replies, daemon=True).start()
        self.qmp("qmp_capabilities")

    def close(self):
        self._qemu.kill()
        self._qemu.communicate()
        self._agent.close()
        self._monitor.close()

    def start(self, command, given=b""):
        order = {"id": next(self._ids), "command": command, "input": base64.b64encode(given).decode()}
        job = Job(command, self._replies[order["id"]])
        self._agent.sendall(json.dumps(order).encode() + b"\n")
        return job

    def sh(self, command, given=b""):
        job = self.start(command, given)
        output = "".join(job).strip()
        assert job.status == 0, f"{command}\n{output}"
        return output

    def qmp(self, execute, **arguments):
        self._monitor.sendall(json.dumps({"execute": execute, "arguments": arguments}).encode())
        reply = next(reply for reply in self._monitor_replies if "return" in reply or "error" in reply)
        assert "error" not in reply, reply
        return reply["return"]

    def wait_until(self, status):
        while self.qmp("query-status")["status"] != status:
            time.sleep(0.1)

    def _connect(self, path):
        connection = socket.socket(socket.AF_UNIX)
        while connection.connect_ex(path):
            assert self._qemu.poll() is None, self._qemu.stderr.read()
            time.sleep(0.05)
        return connection

    def _sort_replies(self):
        with contextlib.suppress(OSError, ValueError):
            for reply in map(json.loads, self._agent.makefile()):
                self._replies[reply["id"]].put(reply)


def _overlay(base, kind, folder):
    run("qemu-img", "create", "-q", "-f", "qcow2", "-F", kind, "-b", base, folder / "root.qcow2")


def _can_resume(image):
    """Return whether a saved guest can be used. That needs disk hotplug, which the arm64 machine lacks."""
    return image.architecture == "amd64"


def prepare(image):
    image.folder.mkdir(parents=True, exist_ok=True)
    with open(image.folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (image.folder / "ready").exists():
            return
        image.build()
        _overlay(image.folder / "root.img", "raw", image.folder)
        if _can_resume(image):
            with contextlib.closing(Guest(image, image.folder)) as guest:
                list(guest.booting)
                guest.sh(WARM_UP)
                guest.qmp("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
                guest.qmp("migrate", uri=f"exec:cat >{image.folder}/booted")
                guest.wait_until("postmigrate")
        (image.folder / "ready").touch()


def _plug_in(guest, disks):
    """Hotplug the disks after the guest resumes, because QEMU cannot resume a machine that has an NVMe disk."""
    guest.wait_until("running")
    for disk in disks:
        guest.qmp("device_add", **disk.device)
    guest.sh("echo 1 >/sys/bus/pci/rescan")


@contextlib.contextmanager
def booted(image, disks, folder=None, is_cold=False):
    """Yield a guest with this checkout's iosat installed. Disk images in `folder` are kept for later guests."""
    prepare(image)
    resumes = _can_resume(image) and not is_cold
    with contextlib.ExitStack() as undo:
        work = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="iosat-guest-")))
        _overlay(image.folder / "root.qcow2", "qcow2", work)
        arguments = [word for disk in disks for word in ("-drive", disk.drive(folder or work))]
        if resumes:
            arguments += ["-incoming", f"exec:cat {image.folder}/booted"]
        else:
            arguments += [word for disk in disks for word in ("-device", json.dumps(disk.device))]
        guest = undo.enter_context(contextlib.closing(Guest(image, work, *arguments)))
        packed = image.packed_iosat()
        if resumes:
            _plug_in(guest, disks)
        else:
            list(guest.booting)
            guest.sh(WARM_UP)
        guest.sh(
            "mount -t tmpfs -o mode=755 iosat /opt/site/iotop_sat; tar -C /opt/site --warning=no-timestamp -x", packed
        )
        yield guest
