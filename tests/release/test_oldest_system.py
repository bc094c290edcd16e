"""The built files, in a root that has only busybox and CentOS 7's glibc 2.17, from conda-forge."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.built import built, dist
from tests.support.needs import need, need_programs, need_root
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow

MOUNTS = """mount -t proc proc proc; mount --rbind /sys sys; mount --rbind /dev dev
    mount -t tmpfs shm dev/shm; mount -t tmpfs run run"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def root(tmp_path):
    need_root()
    need(os.uname().machine == "x86_64", "an x86-64 machine")
    need_programs("micromamba", "apt-get", "dpkg-deb")
    run("micromamba", "create", "-qy", "-p", tmp_path / "conda", "-c", "conda-forge", "sysroot_linux-64=2.17")
    run("apt-get", "download", "-qq", "busybox-static", cwd=tmp_path)
    run("dpkg-deb", "-x", *tmp_path.glob("busybox*.deb"), tmp_path / "busybox")
    root = tmp_path / "root"
    for folder in ("bin", "proc", "sys", "dev", "run", "tmp", "etc"):
        (root / folder).mkdir(parents=True)
    shutil.copytree(tmp_path / "conda/x86_64-conda-linux-gnu/sysroot/lib64", root / "lib64", symlinks=True)
    shutil.copy(next(tmp_path.glob("busybox/**/bin/busybox")), root / "bin")
    run("chroot", root, "/bin/busybox", "--install", "-s", "/bin")
    assert "release version 2.17" in run("chroot", root, "/lib64/libc.so.6")
    return root


def install_standalone(root):
    shutil.copy(built("iosat-x86_64"), root / "bin/iosat")


def install_deb(root):
    run("dpkg-deb", "-x", built("*_amd64.deb"), root)


def install_rpm(root):
    need_programs("rpm")
    script = f"{MOUNTS}; exec rpm --root $PWD --nodeps -i {built('*.x86_64.rpm')}"
    run("unshare", "--mount", "sh", "-ec", script, cwd=root)


@pytest.mark.parametrize("install", [install_standalone, install_deb, install_rpm])
def test_every_part_of_iosat_runs(root, install):
    def command(line):
        environment = "PATH=/usr/bin:/bin TERM=xterm-256color HOME=/tmp"
        script = f'cd "$1"; {MOUNTS}; exec env -i {environment} $(command -v chroot) . /bin/sh -ec "$2"'
        return ["unshare", "--mount", "sh", "-ec", script, "sh", root, line]

    install(root)
    assert json.loads(run(*command("iosat --json --all 0.2 1")))["devices"]
    with Terminal(command("iosat --all")) as terminal:
        terminal.wait_for("DEVICE", "q quit")
        terminal.send("?")
        terminal.wait_for("Keys")
        terminal.send("qq")
        assert terminal.wait_for_exit() == 0
    assert "STALLED" in run(*command("iosat demo stall --plain"))
    recorder = "iosat record --listen 127.0.0.1:19955 & sleep 8; wget -qO- 127.0.0.1:19955/metrics; kill $!; wait $!"
    assert "iosat_device_state" in run(*command(recorder))
    assert json.loads(run(*command("iosat history --json")))["recorded"]


def test_the_checksums_cover_every_file():
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=dist()).splitlines()
    assert sorted(checked) == sorted(f"{path.name}: OK" for path in dist().iterdir() if path.name != "SHA256SUMS")
