"""Stages an incident with real programs on a private loop device, and records it with the expected verdicts."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.corpus.truth import IOSAT_WITH_SCANS, Phase
from tests.support.needs import need_programs, need_slow_disk
from tests.support.running import eventually, json_lines
from tests.support.slowdisk import slow_disk

HEALTHY = {"read_ms": 1.5, "write_ms": 1.5, "flush_ms": 2, "megabytes_per_s": 60}
MKFS = {"ext4": ["mkfs.ext4", "-q", "-m0", "-Enodiscard,lazy_itable_init=0"], "xfs": ["mkfs.xfs", "-q", "-K"]}
# Long enough to be scored when the recording is thinned to one sample in 10 s.
HEALTHY_S = 9
INCIDENT_S = 22
BRIEF_READERS = "seq 0 40 200000 | xargs -P32 -I@ dd if=big of=/dev/null bs=1k skip=@ count=40 iflag=direct"
STREAM = "--name=stream --thread --filename=big --bs=128k --direct=1 --rate=20m --time_based --runtime=60"  # for fio


class Stage:
    """The disk has a file called `big`, and no added latency until `behave` is called. Commands run in its mount."""

    def __init__(self, undo, disk, mount):
        self.disk, self.mount, self._undo = disk, mount, undo
        self.recording, self._output = mount.with_name("watch.iosat"), mount.with_name("watch.json")
        self.phases = []  # with wall times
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

    def sh(self, command):
        subprocess.run(command, shell=True, cwd=self.mount, check=True, stderr=subprocess.DEVNULL)

    def watch(self, trace=True):
        """Start iosat, recording. Returns after its first sample."""
        words = [self.mount, "--json", "--trace" if trace else "--no-trace", "--record", self.recording]
        with open(self._output, "w") as output:
            self._monitor = self.start(sys.executable, "-c", IOSAT_WITH_SCANS, *words, cwd=None, stdout=output)
        eventually(self.samples)

    def samples(self):
        """Return every sample that iosat has printed so far."""
        return json_lines(self._output.read_text().rpartition("\n")[0])

    @property
    def latest(self):
        return self.samples()[-1]

    def follow_advice(self, starting):
        """Run the command of the suggested action whose text starts so. Return a function that runs its undo."""
        actions = self.latest["problems"][0]["actions"]
        action = next((each for each in actions if each["text"].startswith(starting) and each["command"]), None)
        assert action, actions
        subprocess.run(action["command"], shell=True, check=True)
        undo = self._undo.enter_context(contextlib.ExitStack())
        undo.callback(subprocess.run, action["undo"] or ":", shell=True, check=True)
        return undo.close

    def stop_watching(self):
        self._monitor.terminate()
        self._monitor.wait()

    def healthy(self, seconds=HEALTHY_S, **details):
        """Declare that the disk is healthy for the next `seconds`, and wait for them to pass."""
        self.incident(seconds=seconds, **details)

    def incident(self, *kinds, seconds=INCIDENT_S, since_s=None, culprit=None, cause=None, **details):
        """Declare a problem of one of these kinds, and wait for `seconds`. `since_s` is its start, if that is past."""
        began_s = time.time()
        time.sleep(seconds)
        phase = Phase(since_s or began_s, time.time(), kinds, (self.disk.name,) if kinds else (), **details)
        self.phases.append(phase._replace(culprits=(culprit,) if culprit else (), causes=(cause,) if cause else ()))

    def arrive_late(self, *kinds, trace=True, **details):
        """Start iosat two seconds into the present state, which is healthy if no kind is given."""
        since_s = time.time()
        time.sleep(2)
        self.watch(trace)
        self.incident(*kinds, since_s=since_s, **details)

    def on_exit(self, function, *arguments):
        self._undo.callback(function, *arguments)

    def _end(self, process):
        self.disk.set(**dict.fromkeys(HEALTHY, 0), discard_ms=0, failing_share=0)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def staged(filesystem="ext4", big_mib=200, slots=4):
    need_slow_disk()
    need_programs(MKFS[filesystem][0])
    with contextlib.ExitStack() as undo:
        disk = undo.enter_context(slow_disk(0, 0, 0, slots=slots, jitter=0.25))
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
