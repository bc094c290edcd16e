"""A Debian release as a disk image, a kernel and an initrd.

Packages are only unpacked, so no service is enabled, and another architecture needs no emulator to be built.
"""

import hashlib
import importlib.metadata
import importlib.util
import io
import lzma
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

import iotop_sat

HERE = Path(__file__).parent
PACKAGES = """
    base-files base-passwd bash dash coreutils findutils grep sed tar gzip util-linux mount libc-bin procps netbase
    busybox-static kmod systemd systemd-sysv python3 python3-psutil python3-prometheus-client
    lvm2 cryptsetup-bin mdadm e2fsprogs btrfs-progs xfsprogs nfs-kernel-server iproute2 fio sysstat tmux ncurses-base
"""
LIBRARIES = "textual rich markdown_it mdit_py_plugins mdurl linkify_it pygments platformdirs typing_extensions"
BOOT_MODULES = ("virtio_pci", "virtio_blk", "virtio_console", "crc32c_generic", "ext4")
FILES = {
    "etc/hostname": "lab\n",
    "etc/hosts": "127.0.0.1 localhost lab\n",
    "etc/machine-id": "1ab" + "0" * 29 + "\n",  # without one, systemd enables every unit at the first boot
    "etc/lvm/lvm.conf": "activation { udev_sync = 0 udev_rules = 0 monitoring = 0 }\n"
    "devices { obtain_device_list_from_udev = 0 }\n",
    "etc/systemd/system/lab.service": """[Service]
Environment=HOME=/root LANG=C.UTF-8 DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1 LVM_SUPPRESS_FD_WARNINGS=1
ExecStart=python3 /opt/agent.py
OOMPolicy=continue
""",
    "usr/local/bin/iosat": """#!/usr/bin/python3
import sys
sys.path.insert(0, "/opt/site")
from iotop_sat.cli.main import run
run()
""",
}
# Under emulation, udev's rules cost more than all the rest.
MASKED = "systemd-udevd systemd-udev-trigger ldconfig systemd-hwdb-update systemd-journal-catalog-update"
INIT = """#!/busybox sh
/busybox mkdir -p /dev /root
/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do /busybox insmod $module; done
until /busybox mount -t ext4 /dev/vda /root; do /busybox sleep 1; done
exec /busybox switch_root /root /lib/systemd/systemd
"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, **options)


class Image(NamedTuple):
    release: str
    architecture: str = "amd64"
    mirrors: tuple = ()

    @property
    def folder(self):
        """The image's cache directory. Its name changes when the lab's code or Textual's version does."""
        recipe = b"".join((HERE / name).read_bytes() for name in ("image.py", "agent.py", "guest.py"))
        version = hashlib.sha256(recipe + importlib.metadata.version("textual").encode()).hexdigest()[:8]
        cache = Path(os.environ.get("IOSAT_LAB") or Path(tempfile.gettempdir(), "iosat-lab"))
        return cache / f"{self.release}-{self.architecture}-{version}"

    @property
    def root(self):
        return self.folder / "root"

    @property
    def kernel(self):
        return next(self.root.glob("boot/vmlinuz-*"))

    @property
    def is_native(self):
        return (self.architecture, os.uname().machine) in (("amd64", "x86_64"), ("arm64", "aarch64"))

    def build(self):
        shutil.rmtree(self.root, ignore_errors=True)
        packages = ",".join([*PACKAGES.split(), f"linux-image-{self.architecture}"])
        options = ["--quiet", "--variant=extract", f"--architectures={self.architecture}", f"--include={packages}"]
        run("mmdebstrap", *options, self.release, self.root, *self.mirrors)
        _merge_usr(self.root)
        _configure(self.root)
        _copy_libraries(self.root / "opt/site")
        self._compile("/opt/site", "/usr/lib/python3", *(f"/usr/lib/{each.name}" for each in self._standard_library()))
        self._make_initrd()
        run("mke2fs", "-qF", "-t", "ext4", "-O", "^orphan_file", "-d", self.root, self.folder / "root.img", "3G")
        shutil.rmtree(self.root / "usr/lib/modules")  # of the unpacked files, only the kernel and Python are used again

    def packed_iosat(self):
        """Return this checkout as a tar file for /opt/site. It is byte-compiled on the host, which is faster."""
        with tempfile.TemporaryDirectory(dir=self.root) as folder:
            copy = Path(folder, "iotop_sat")
            shutil.copytree(Path(iotop_sat.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
            self._compile(f"/{copy.relative_to(self.root)}")
            with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
                archive.add(copy, "iotop_sat")
        return packed.getvalue()

    def _standard_library(self):
        return self.root.glob("usr/lib/python3.*")

    def _compile(self, *folders):
        """Byte-compile with the guest's Python. Ignore failures in too-new libraries, which only the screen needs."""
        if self.is_native:
            subprocess.run(["chroot", self.root, "/usr/bin/python3", "-m", "compileall", "-qq", *folders], check=False)

    def _make_initrd(self):
        version = self.kernel.name.removeprefix("vmlinuz-")
        run("depmod", "-b", self.root, version)
        modprobe = ["modprobe", "-d", self.root, "-S", version, "--show-depends", "-a", *BOOT_MODULES]
        steps = [line.split() for line in run(*modprobe, capture_output=True, text=True).stdout.splitlines()]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "modules").mkdir()
            for order, module in enumerate(dict.fromkeys(Path(step[1]) for step in steps if step[0] == "insmod")):
                code = lzma.decompress(module.read_bytes()) if module.suffix == ".xz" else module.read_bytes()
                Path(folder, f"modules/{order:02}.ko").write_bytes(code)
            shutil.copy(self.root / "bin/busybox", folder)
            Path(folder, "init").write_text(INIT)
            Path(folder, "init").chmod(0o755)
            with open(self.folder / "initrd", "wb") as initrd:
                run("sh", "-c", "find . | cpio -o --quiet -H newc", cwd=folder, stdout=initrd)


def _merge_usr(root):
    for name in ("bin", "sbin", "lib", "lib64"):
        old, new = root / name, root / "usr" / name
        if old.is_dir() and not old.is_symlink():
            new.mkdir(exist_ok=True)
            run("cp", "-aln", f"{old}/.", new)
            shutil.rmtree(old)
        if new.exists() and not old.is_symlink():
            old.symlink_to(f"usr/{name}")


def _configure(root):
    for unwanted in ("usr/share/doc", "usr/share/locale", "usr/share/man"):
        shutil.rmtree(root / unwanted, ignore_errors=True)
    for folder in ("data", "opt/site/iotop_sat", "root", "run", "proc", "sys", "tmp"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (root / "usr/local/bin/iosat").chmod(0o755)
    shutil.copy(HERE / "agent.py", root / "opt")
    for unit in MASKED.split():
        (root / f"etc/systemd/system/{unit}.service").symlink_to("/dev/null")


def _copy_libraries(site):
    for spec in filter(None, map(importlib.util.find_spec, LIBRARIES.split())):
        run("cp", "-r", Path(spec.origin).parent if spec.submodule_search_locations else spec.origin, site)
    installed = Path(importlib.util.find_spec("textual").origin).parents[1]
    run("cp", "-r", *installed.glob("textual-*.dist-info"), site)
