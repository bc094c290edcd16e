"""What `scripts/package` builds, on a server: the .deb and its hardened unit, the container image, and arm64."""

import json
import re
import tarfile
import time

import pytest

from iotop_sat import __version__
from scripts.release import PACKAGING
from tests.lab import extras
from tests.lab.guest import Disk, booted
from tests.lab.image import Image, run
from tests.lab.server import Server
from tests.lab.test_failures import scsi_debug
from tests.support.built import built
from tests.support.needs import need_programs, need_root

FILES = Disk("files", delay_ms=0)
METRICS = "busybox wget -qO- http://127.0.0.1:9955/metrics"
# The lab's packages are only unpacked, so dpkg must be told about the one that iosat depends on.
DPKG_STATUS = "Package: libc6\nStatus: install ok installed\nVersion: 2.36\nArchitecture: amd64\n"


def put_on_disk(folder, files):
    """Write a tar file to the disk FILES, which is much faster than the guest's serial port."""
    with tarfile.open(folder / f"{FILES.name}.img", "w", dereference=True) as archive:
        for name, path in files.items():
            archive.add(path, name)


def take_from_disk(server):
    server.sh(f"mkdir /srv/files -p; tar -C /srv/files --warning=no-timestamp -xf /dev/{server.disk(FILES.name)}")
    server.sh("rm /usr/local/bin/iosat")


def install_deb(server, image, name):
    extras.install(server, image, "dpkg,diffutils")
    status = f"{DPKG_STATUS}Maintainer: -\nDescription: -\n"
    server.sh("mkdir -p /var/lib/dpkg/{info,updates}; cat >/var/lib/dpkg/status", status.encode())
    server.sh(f"dpkg -i /srv/files/{name}")


def an_older_deb(folder):
    run("dpkg-deb", "--raw-extract", built("*_amd64.deb"), folder / "older")
    run("sed", "-i", "s/^Version: .*/Version: 0.0.1/", folder / "older/DEBIAN/control")
    run("dpkg-deb", "-Znone", "--build", folder / "older", folder / "older.deb")
    return folder / "older.deb"


def wait_for(server, command, pattern, seconds=60):
    loop = f"for _ in {{1..{seconds // 2}}}; do {command} 2>&1 | grep -E '{pattern}' && exit; sleep 2; done"
    return server.sh(f"{loop}; journalctl -n 20; false")


def test_the_deb_is_installed_upgraded_and_removed(server_with, image, tmp_path):
    put_on_disk(tmp_path, {"older.deb": an_older_deb(tmp_path), "new.deb": built("*_amd64.deb")})
    with server_with(FILES) as server:

        def unit(*names):
            return [server.sh(f"systemctl show -P {name} iosat") for name in names]

        take_from_disk(server)
        install_deb(server, image, "older.deb")
        assert unit("ActiveState", "UnitFileState") == ["inactive", "disabled"]
        assert server.sh("env -i PATH=/usr/sbin:/usr/bin iosat -V") == f"iosat {__version__}"
        server.sh("systemctl enable --now iosat")
        wait_for(server, "iosat history --json", '"recording": true')
        assert "iosat" not in server.sh("ss -ltunp")
        old_pid, old_files = unit("MainPID"), server.sh("ls /var/lib/iosat | grep -v index").split()

        server.sh("dpkg -i /srv/files/new.deb")
        wait_for(server, "iosat history --json", '"recording": true')
        assert unit("ActiveState", "UnitFileState", "NRestarts") == ["active", "enabled", "0"]
        assert unit("MainPID") != old_pid
        assert server.sh("dpkg --verify iosat") == ""

        server.sh("dpkg --purge iosat")
        assert unit("ActiveState", "LoadState") == ["inactive", "not-found"]
        assert server.sh("find /usr/{bin,lib,share} /etc -name '*iosat*'; pgrep -x iosat || true") == ""
        assert set(server.sh("ls /var/lib/iosat").split()) >= set(old_files) != set()


def test_the_hardened_unit_sees_everything_and_prometheus_names_the_culprit(server_with, image, tmp_path):
    run("apt-get", "download", "-qq", "prometheus", cwd=tmp_path)
    run("dpkg-deb", "-x", *tmp_path.glob("prometheus_*.deb"), tmp_path / "debian")
    put_on_disk(tmp_path, {"new.deb": built("*_amd64.deb"), "prometheus": tmp_path / "debian/usr/bin/prometheus"})
    with server_with(FILES, Disk("home"), Disk("n", "nvme"), Disk("pool")) as server:
        take_from_disk(server)
        install_deb(server, image, "new.deb")
        extras.install(server, image, "smartmontools")
        scsi_debug(server, "dev_size_mb=64 inq_vendor=ACME inq_product=SAS960")
        server.sh(f"vgcreate vg /dev/{server.disk('pool')}; lvcreate -y -L 64m -n lv vg")
        home = server.disk("home")
        server.sh("mkdir -p /home; install -d -m 700 -o nobody /home/user")
        server.ext4(f"/dev/{home}", "/home/user/data")
        server.sh("chown -R nobody /home/user")

        assert server.sh("systemd-analyze verify --man=no iosat.service") == ""
        print(exposure := server.sh("systemd-analyze security iosat | tail -n 1"))
        assert float(re.search(r"\d\.\d", exposure)[0]) < 5
        as_the_unit = server.sh("""
            sed '/^Restart/d; s|^ExecStart=.*|Type=oneshot\\nExecStart=/usr/bin/iosat doctor --json|' \
                /usr/lib/systemd/system/iosat.service >/run/systemd/system/doctor.service
            printf '[Service]\\nStandardOutput=file:/run/doctor.json\\n' >>/run/systemd/system/doctor.service
            systemctl daemon-reload; systemctl start doctor; cat /run/doctor.json
        """)
        assert json.loads(as_the_unit) == json.loads(server.sh("iosat doctor --json"))
        assert json.loads(as_the_unit)["unseen"] == ["history"]

        server.sh("""echo 'IOSAT_OPTIONS="--listen 127.0.0.1:9955"' >/etc/default/iosat; systemctl start iosat""")
        config = {
            "global": {"scrape_interval": "10s", "evaluation_interval": "10s"},
            "rule_files": ["/usr/share/iosat/iosat-alerts.yml"],
            "scrape_configs": [{"job_name": "iosat", "static_configs": [{"targets": ["127.0.0.1:9955"]}]}],
        }
        server.sh("cat >/run/prometheus.yml", json.dumps(config).encode())
        flags = "--config.file=/run/prometheus.yml --storage.tsdb.path=/run/tsdb --web.listen-address=127.0.0.1:9090"
        server.service("prometheus", "/srv/files/prometheus", flags)
        server.throttle("home", iops=150)
        wait_for(server, METRICS, "^iosat_state")
        server.load("db", "/home/user/data/f", "randread", "--rate_iops=40", "User=nobody")
        time.sleep(30)
        server.load("backup", "/home/user/data/f", "randread", "--iodepth=32", "User=nobody")
        time.sleep(300)
        reply = wait_for(server, "busybox wget -qO- http://127.0.0.1:9090/api/v1/alerts", '"firing"', 120)
        (alert,) = (each for each in json.loads(reply)["data"]["alerts"] if each["state"] == "firing")
        print(alert)
        assert (alert["labels"]["alertname"], alert["labels"]["device"]) == ("DiskSaturated", home)
        assert alert["annotations"]["culprit"] == "backup in backup.service"
        assert "/home/user/data/f" in server.sh("iosat history /home/user/data")

        server.unload("backup", "db", "prometheus")
        server.sh("dmsetup suspend vg-lv; fallocate -l 1G /home/user/data/big || true")
        wait_for(server, METRICS, '^iosat_problem.*"suspended"')
        wait_for(server, METRICS, '^iosat_problem.*"full".*/home/user/data')
        server.sh("dmsetup resume vg-lv")


def test_the_container_image_sees_its_host(server_with, image, tmp_path):
    """The base image is Debian's glibc alone, and podman has the options that `kubectl debug node/...` gives a pod."""
    run(
        "mmdebstrap", "--quiet", "--variant=extract", "--include=libc6,base-files", image.release, tmp_path / "base.tar"
    )
    files = {"base.tar": tmp_path / "base.tar", "Containerfile": PACKAGING / "Containerfile"}
    put_on_disk(tmp_path, {**files, "dist/container-amd64.tar.gz": built("container-amd64.tar.gz")})
    with server_with(FILES, Disk("a")) as server:
        take_from_disk(server)
        extras.install(server, image, "podman,crun")
        policy = json.dumps({"default": [{"type": "insecureAcceptAnything"}]})
        server.sh("mkdir -p /etc/containers /var/tmp; cat >/etc/containers/policy.json", policy.encode())
        podman = "podman --cgroup-manager=cgroupfs --events-backend=none"
        server.sh(f"""
            modprobe overlay; cd /srv/files; {podman} import base.tar base
            {podman} build --network=host --build-arg BASE=localhost/base -t iosat -f Containerfile dist
        """)
        disk = server.disk("a")
        server.ext4(f"/dev/{disk}")
        server.throttle("a", iops=150)
        options = "--rm --privileged --pid=host --network=host --log-driver=none -v /:/host:rslave"
        job = server.start(f"{podman} run -a stdout -a stderr {options} iosat --json --trace 1 30")
        samples = (json.loads(line) for line in job if line.startswith("{") or print(line))
        assert "devices" in (first := next(samples)), first
        server.load("db", "/data/f", "randread", "--rate_iops=40")
        time.sleep(10)
        server.load("backup", "/data/f", "randread", "--iodepth=32")
        *_, last = samples
        print(last["verdict"], last["problems"], last["unseen"])
        (problem,) = last["problems"]
        assert (problem["kind"], problem["device"]) == ("saturated", disk)
        assert [(each["name"], each["unit"]) for each in problem["causing"]] == [("backup", "backup.service")]


@pytest.mark.slow
def test_the_arm64_file_runs_on_arm64(tmp_path):
    need_root()
    need_programs("mmdebstrap", "qemu-system-aarch64")
    put_on_disk(tmp_path, {"iosat": built("iosat-aarch64")})
    with booted(Image("bookworm", "arm64"), [FILES], tmp_path) as guest:
        server = Server(guest)
        take_from_disk(server)
        server.sh("rm /usr/bin/python3*")
        sample = json.loads(server.sh("/srv/files/iosat --json --all --trace 1 1"))
        assert sample["devices"]
        assert "tracing" not in sample["unseen"]
        server.sh("tmux new -d -x 80 -y 24 /srv/files/iosat --all")
        wait_for(server, "tmux capture-pane -p", "vda", 120)
        print(server.sh("tmux capture-pane -p"))
