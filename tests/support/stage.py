"""An incident with real programs, on a mounted disk of its own, and what `iosat --json` says of it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.needs import need_programs, need_slow_disk
from tests.support.running import started
from tests.support.slowdisk import slow_disk

HEALTHY = {"read_ms": 1.5, "write_ms": 1.5, "flush_ms": 2, "megabytes_s": 60}
MKFS = {"ext4": ["mkfs.ext4", "-q", "-m0", "-Enodiscard,lazy_itable_init=0"], "xfs": ["mkfs.xfs", "-q", "-K"]}
CALM = {"idle", "ok", "busy"}
WITHIN_SAMPLES = 5
MOSTLY = 0.8
BRIEF_READERS = "seq 0 40 200000 | xargs -P32 -I@ dd if=big of=/dev/null bs=1k skip=@ count=40 iflag=direct"
STREAM = "--name=stream --thread --filename=big --bs=128k --direct=1 --rate=20m --time_based --runtime=60"  # for fio


class Stage:
    """The disk has a file called `big`, and answers at once until `behave` is called. Commands run in its mount."""

    def __init__(self, undo, disk, mount):
        self.disk, self.mount, self._undo = disk, mount, undo
        self._monitor = None

    def behave(self, **behaviour):
        self.disk.set(**{**HEALTHY, **behaviour})

    def start(self, *command, **options):
        options = {"cwd": self.mount, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
        process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
        self._undo.callback(self._end, process)
        return process

    def program(self, name, kind, path="big", threads=1, rate=0, **options):
        script = Path(__file__).with_name("programs.py")
        return self.start(sys.executable, script, name, kind, path, threads, rate, **options)

    def watch(self, *flags):
        self._monitor = self._undo.enter_context(started(self.mount, "--json", *flags))

    def samples(self, count):
        return [json.loads(self._monitor.stdout.readline()) for _ in range(count)]

    def expect_calm(self, count=8):
        samples = self.samples(count)
        assert [sample["verdict"] for sample in samples if sample["problems"]] == []
        assert sum(sample["state"] in CALM for sample in samples) >= MOSTLY * count, told(samples)

    def expect(self, *states, victim=None):
        """Within five samples, and in most of the next five. Gives the problem as it was first listed."""
        early, later = self.samples(WITHIN_SAMPLES), self.samples(5)
        assert early[-1]["state"] in states, told(early)
        assert sum(sample["state"] in states for sample in later) >= MOSTLY * len(later), told(later)
        problems = [problem for sample in early + later for problem in sample["problems"]]
        assert victim not in [each["name"] for problem in problems for each in problem["causing"]], told(early + later)
        return early[-1]["problems"][0]

    def expect_culprit(self, culprit, victim, within=WITHIN_SAMPLES, then=4):
        """In time, and in most of the samples that follow. Gives the problem as it was when the time was up."""
        samples = self.samples(within + then)
        named = [[each["name"] for problem in sample["problems"] for each in problem["causing"]] for sample in samples]
        assert not any(victim in names for names in named), (named, told(samples))
        assert named[within - 1][:1] == [culprit], (named, told(samples))
        assert sum(names[:1] == [culprit] for names in named[within - 1 :]) >= MOSTLY * (then + 1), named
        return samples[within - 1]["problems"][0]

    def _end(self, process):
        self.disk.set(**dict.fromkeys(HEALTHY, 0))
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def told(samples):
    return "\n".join(f"{sample['state']}: {sample['verdict']}" for sample in samples)


@contextlib.contextmanager
def staged(filesystem="ext4", big_mib=200):
    need_slow_disk()
    need_programs(MKFS[filesystem][0])
    with contextlib.ExitStack() as undo:
        disk = undo.enter_context(slow_disk(0, 0, 0, jitter=0.25))
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="iosat-stage-")))
        folder.chmod(0o755)  # a database server does not run as root
        mount = folder / "data"
        mount.mkdir()
        subprocess.run([*MKFS[filesystem], disk.device], check=True)
        subprocess.run(["mount", disk.device, mount], check=True)
        undo.callback(subprocess.run, ["umount", "--lazy", mount], check=True)
        fill = ["dd", "if=/dev/zero", "of=big", "bs=4M", f"count={big_mib // 4}", "oflag=direct", "status=none"]
        subprocess.run(fill, cwd=mount, check=True)
        yield Stage(undo, disk, mount)
