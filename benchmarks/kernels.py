"""Tracing, kernel AIO and a cgroup v2 limit on Debian's own kernels, under QEMU.

Each guest is a Debian release's cloud kernel and Python, unpacked by mmdebstrap, with emulated NVMe disks.
Needs root, mmdebstrap, cpio, e2fsprogs, xfsprogs, and qemu-system-x86 or qemu-system-arm.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import iotop_sat
from benchmarks.measuring import print_table
from tests.support import attribution

GUESTS = ("bullseye:amd64", "bookworm:amd64", "trixie:amd64", "trixie:arm64")
MACHINES = {
    "amd64": (["qemu-system-x86_64", "-cpu", "max"], "ttyS0"),
    "arm64": (["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a57"], "ttyAMA0"),
}
FILESYSTEMS = {"ext4": "mkfs.ext4 -q -Elazy_itable_init=0", "xfs": "mkfs.xfs -q"}
INIT = """#!/usr/bin/python3
import subprocess
subprocess.run('''
    /busybox mkdir -p /proc /sys /dev /tmp
    /busybox mount -t proc proc /proc; /busybox mount -t sysfs sys /sys; /busybox mount -t devtmpfs dev /dev
    /busybox ln -s /proc/self/fd /dev/fd; /busybox mount -t cgroup2 cgroup /sys/fs/cgroup
    /busybox depmod; /busybox modprobe -a nvme crc32c_generic ext4 xfs dm-delay; /busybox sleep 3
    cd /; python3 /guest.py; /busybox poweroff -f
''', shell=True, executable="/ash")
"""


def build_guest(release, architecture, mirrors, root):
    packages = f"python3,python3-psutil,busybox-static,dmsetup,linux-image-cloud-{architecture}"
    options = ["--quiet", "--variant=extract", f"--architectures={architecture}", f"--include={packages}"]
    subprocess.run(["mmdebstrap", *options, release, root, *mirrors], check=True)
    for folder in ("bin", "sbin", "lib", "lib64"):  # unpacking alone does not make the links of a merged /usr
        if not (root / folder).exists() and (root / "usr" / folder).exists():
            (root / folder).symlink_to(f"usr/{folder}")
    for name in ("busybox", "ash"):
        (root / name).symlink_to("bin/busybox")
    shutil.rmtree(root / "usr/share")
    shutil.copytree(Path(iotop_sat.__file__).parent, root / "iotop_sat")
    shutil.copy(Path(__file__).with_name("kernels_guest.py"), root / "guest.py")
    shutil.copy(attribution.__file__, root)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    subprocess.run("find . ! -path './boot/*' | cpio -o --quiet -H newc > ../initrd", shell=True, cwd=root, check=True)
    return next(root.glob("boot/vmlinuz-*")), root.parent / "initrd"


def disk_options(folder):
    """One disk with a fixed delay and no contents, and one with each filesystem. Their serial numbers say which."""
    backings = {"delayed": "null-co,size=1073741824,latency-ns=20000000"}
    for filesystem, making in FILESYSTEMS.items():
        image = Path(folder, filesystem)
        subprocess.run(["truncate", "--size=320M", image], check=True)
        subprocess.run([*making.split(), image], check=True)
        backings[filesystem] = f"file,filename={image}"
    for name, backing in backings.items():
        yield from ("-blockdev", f"{backing},node-name={name}", "-device", f"nvme,drive={name},serial={name}")


def run_guest(release, architecture, mirrors):
    with tempfile.TemporaryDirectory() as folder:
        kernel, initrd = build_guest(release, architecture, mirrors, Path(folder, "root"))
        qemu, console = MACHINES[architecture]
        boot = ["-kernel", kernel, "-initrd", initrd, "-append", f"console={console} quiet panic=-1"]
        command = [*qemu, "-m", "2048", "-nographic", "-nic", "none", "-no-reboot", *disk_options(folder), *boot]
        output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=900, check=True).stdout
    _, found, rest = output.decode(errors="replace").partition("RESULT ")
    if not found:
        raise SystemExit(output.decode(errors="replace")[-3000:])
    return json.loads(rest.splitlines()[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guests", nargs="*", default=GUESTS, metavar="RELEASE:ARCHITECTURE")
    parser.add_argument("--mirror", action="append", default=[], help="for a release whose security archive has closed")
    options = parser.parse_args()
    results = [run_guest(*guest.split(":"), options.mirror) for guest in options.guests]
    print_table(list(results[0]), [result.values() for result in results])


if __name__ == "__main__":
    main()
