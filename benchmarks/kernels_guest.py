"""The part of benchmarks.kernels that runs inside each virtual machine. It prints its results as JSON."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

from attribution import is_charged

from iotop_sat.bench.aio import AioLoad
from iotop_sat.bench.timings import percentile_ms

DISKS = {path.read_text().strip(): path.parts[3] for path in Path("/sys/block").glob("*/device/serial")}
FILESYSTEMS = {"ext4": "mkfs.ext4 -q -Elazy_itable_init=0,nodiscard", "xfs": "mkfs.xfs -q -K"}
VOLUME = "dm-0"
VOLUME_DELAY_MS = 40


def make_volume():
    """Create a dm-delay volume on top of the ext4 disk."""
    sectors = Path("/sys/block", DISKS["ext4"], "size").read_text().strip()
    table = f"0 {sectors} delay /dev/{DISKS['ext4']} 0 {VOLUME_DELAY_MS}"
    subprocess.run(["/sbin/dmsetup", "create", "volume", "--noudevsync", "--table", table], check=True)


def attribution_on(filesystem, device):
    """Mount the device, and report which test actions the trace attributes to the right process."""
    mount_point = Path("/", filesystem)
    mount_point.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", filesystem, f"/dev/{device}", mount_point], check=True)
    found = is_charged(mount_point, device)
    subprocess.run(["umount", mount_point], check=True)
    wrong = [action for action, is_right in found.items() if not is_right]
    return f"all except: {', '.join(wrong)}" if wrong else "all"


def load(device, seconds):
    running = AioLoad(os.open(f"/dev/{device}", os.O_RDONLY | os.O_DIRECT), 1 << 28, 4096, 2, writing=False)
    timings = running.run(seconds)
    running.finish()
    return timings


class Monitor(subprocess.Popen):
    def __init__(self, device):
        super().__init__([sys.executable, "-m", "iotop_sat", device, "--json", "--trace"], stdout=subprocess.PIPE)
        self._device = device
        self.take(2)

    def take(self, count):
        samples = [json.loads(self.stdout.readline()) for _ in range(count)]
        return [device for sample in samples for device in sample["devices"] if device["name"] == self._device]


def timing_of(device):
    """Return two ratios as text: traced mean / await from diskstats, and traced p95 / p95 timed by the reader."""
    monitor = Monitor(device)
    timings = load(device, 6)
    readings = monitor.take(8)
    monitor.terminate()
    traced, requests = readings[-1]["traced"]["read"], sum(each["r_iops"] for each in readings)
    await_ms = sum(each["r_iops"] * (each["r_await_ms"] or 0) for each in readings) / requests
    own_p95_ms = percentile_ms(sorted(timings.sampled_latencies_ns), 95)
    return f"{traced['mean_ms'] / await_ms:.2f}, {traced['p95_ms'] / own_p95_ms:.2f}"


def state_under_a_limit(device):
    """Return the state that iosat reports for a device after its reader is limited to 30 IOPS by a cgroup."""
    monitor, cgroup = Monitor(device), Path("/sys/fs/cgroup/app")
    load(device, 4)
    monitor.take(4)
    cgroup.with_name("cgroup.subtree_control").write_text("+io")
    cgroup.mkdir()
    (cgroup / "io.max").write_text(Path(f"/sys/block/{device}/dev").read_text().strip() + " riops=30")
    (cgroup / "cgroup.procs").write_text("0")
    load(device, 6)
    state = monitor.take(5)[-1]["state"]
    monitor.terminate()
    return state


def main():
    for name, mkfs_command in FILESYSTEMS.items():
        subprocess.run([*mkfs_command.split(), f"/dev/{DISKS[name]}"], check=True)
    result = {"kernel": platform.release(), "Python": platform.python_version()}
    result.update((f"attributed on {name}", attribution_on(name, DISKS[name])) for name in FILESYSTEMS)
    make_volume()
    result["attributed on dm"] = attribution_on("ext4", VOLUME)
    result["NVMe: mean and p95 ratios"] = timing_of(DISKS["delayed"])
    result["dm-delay: mean and p95 ratios"] = timing_of(VOLUME)
    result["state after 5 s under io.max"] = state_under_a_limit(DISKS["delayed"])
    print(json.dumps(result))


if __name__ == "__main__":
    main()
