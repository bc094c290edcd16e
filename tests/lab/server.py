"""Stages incidents in a guest, and checks what `iosat --json` reports about them."""

import base64
import datetime
import json
import os
import statistics
import time
from pathlib import Path

from tests.corpus.truth import IOSAT_WITH_SCANS, Phase
from tests.support import captured

# A verdict has five samples to appear, and must then hold in most of the samples up to the eighth.
GRACE_SAMPLES = 4
SAMPLES = 8
FIO = "--direct=1 --bs=4k --ioengine=libaio --time_based --runtime=900 --thread --output=/dev/null"


def _matches(sample, wanted):
    """Return whether the sample's worst problem has the `wanted` fields. A set accepts any of its values.

    `causing` and `waiting` give one name that must be in that list, and `text` and `kernel_line` give a substring.
    `container` is a culprit's, and `beside` is a kind that any of the sample's problems may have.
    """
    if not sample["problems"]:
        return False
    problem = sample["problems"][0]

    def holds(key, value):
        if key in ("causing", "waiting"):
            return value in [each["name"] for each in problem[key]]
        if key == "container":
            return value in [each["container"] for each in problem["causing"]]
        if key == "beside":
            return value in [each["kind"] for each in sample["problems"]]
        if key in ("text", "kernel_line"):
            return any(phrase in (problem[key] or "") for phrase in _choices(value))
        return problem[key] in value if isinstance(value, set) else problem[key] == value

    return all(holds(key, value) for key, value in wanted.items())


def _describe(samples):
    def line(sample):
        return [(each["kind"], each["device"], each["cause"]) for each in sample["problems"]], sample["verdict"]

    return "".join(f"\n    {each}" for each in (*map(line, samples), samples[-1]["processes"]))


def _time_of(sample):
    return datetime.datetime.fromisoformat(sample["time"]).timestamp()


def _choices(wanted):
    return tuple(sorted(wanted)) if isinstance(wanted, set) else (wanted,) if wanted else ()


class Server:
    """A guest under test. Setting one up is slow, so a wrong verdict is added to `misses` and the test goes on."""

    def __init__(self, guest):
        self.sh, self.start, self.qmp = guest.sh, guest.start, guest.qmp
        self.misses, self.victims = [], {"db"}
        self.phases = []  # the expected verdicts for the recording, with wall times
        self.problems_seen, self.events = set(), []  # each (kind, device) and timeline line from `watch` so far
        self._monitor, self._lines, self._latest = None, iter(()), None

    @property
    def kinds_seen(self):
        return {kind for kind, _ in self.problems_seen}

    def disk(self, serial):
        """Wait for the disk with this serial number, and return its kernel name."""
        files = "/sys/block/*/{serial,device/serial,device/vpd_pg80}"
        found = self.sh(f'until grep -lsaP "(^|[^a-z]){serial} *$" {files} | grep .; do sleep 0.3; done')
        return found.split("/")[3]

    def name_of(self, path):
        return self.sh(f"stat -Lc %Hr:%Lr {path} | xargs -I@ realpath /sys/dev/block/@").rpartition("/")[2]

    def throttle(self, disk, iops=0, bytes_per_s=0, **more):
        """Limit a disk's rate in QEMU. With no rate given, remove the limit."""
        unset = dict.fromkeys(("iops_rd", "iops_wr", "bps_rd", "bps_wr"), 0)
        self.qmp("block_set_io_throttle", device=disk, iops=iops, bps=bytes_per_s, **unset, **more)

    def stall(self, disk):
        self.throttle(disk, bytes_per_s=1)

    def ext4(self, device, mount="/data", file_mib=16):
        """Create and mount an ext4 filesystem that contains a file called `f`."""
        self.sh(f"mkfs.ext4 -q -E lazy_itable_init=0,nodiscard {device}; mkdir -p {mount}; mount {device} {mount}")
        self.fill(f"{mount}/f", file_mib)

    def fill(self, path, size_mib):
        self.sh(f"dd if=/dev/zero of={path} bs=1M count={size_mib} oflag=direct status=none")

    def service(self, name, program, arguments, *properties):
        """Run a program as a systemd service. The unit and its process are both called `name`."""
        options = "".join(f" -p '{each}'" for each in properties)
        self.sh(f"""
            ln -sf $(type -P {program}) /run/{name}
            systemd-run -q --collect -u {name}{options} /run/{name} {arguments}
        """)

    def load(self, name, path, pattern, options="", *properties):
        """Run fio as a service, and return once it has opened the file."""
        self.service(name, "fio", f"{FIO} --name={name} --filename={path} --rw={pattern} {options}", *properties)
        self.sh(f"""
            real=$(realpath {path}); read pid </sys/fs/cgroup/system.slice/{name}.service/cgroup.procs
            until ls -l /proc/$pid/fd | grep -q "$real$"; do sleep 0.2; done
        """)

    def unload(self, *names):
        self.sh(f"systemctl stop {' '.join(names)}")

    def watch(self, words=""):
        self.sh("sync -f /")
        self._monitor = self.start(
            f"PYTHONPATH=/opt/site python3 -c '{IOSAT_WITH_SCANS}' --json --record /run/watch.iosat {words}"
        )
        self._lines = iter(self._monitor)

    def samples(self, count):
        """Return the next `count` samples, skipping any interval that began before this call."""
        self._catch_up()
        return [self._next() for _ in range(count)]

    def expect_calm(self, count=6, after=0):
        """Expect no problem in `count` samples, after allowing `after` samples for an incident to resolve."""
        samples = self.samples(after + count)
        # The lab's disks take 8 ms, are of unknown class and have no history, so iosat cannot prove them healthy.
        span_s = _time_of(samples[0]) - 1, _time_of(samples[-1])
        self.phases.append(Phase(*span_s, provable=False, grace_s=max(5, after + 1)))
        if any(sample["problems"] for sample in samples[after:]):
            self.misses.append(f"expected no problem:{_describe(samples)}")

    def expect(self, kind, device, *, late="", tree=None, needs_root=False, **wanted):
        """Expect this problem from the running iosat, and from a new one that is started with the arguments `late`."""
        samples = self.samples(SAMPLES)
        self.judge("from the onset", samples, {"kind": kind, "device": device, **wanted})
        if late is not None:
            self.judge("arriving late", self.arrive(late), {"kind": kind, "device": device, **wanted})
        self._catch_up()
        self.phases.append(
            Phase(
                _time_of(samples[0]) - 1,
                _time_of(self._latest),
                kinds=_choices(kind),
                devices=_choices(device),
                culprits=_choices(wanted.get("causing")),
                causes=_choices(wanted.get("cause")),
                needs_root=needs_root,
            )
        )
        if tree and os.environ.get("IOSAT_UPDATE_TREES"):
            captured.save(tree, self.sh("python3 -", Path(captured.__file__).read_bytes()))

    def follow_advice(self, starting):
        """Run the command of the suggested action whose text starts so, and return its undo."""
        actions = [action for problem in self.samples(1)[0]["problems"] for action in problem["actions"]]
        action = next((each for each in actions if each["text"].startswith(starting) and each["command"]), None)
        assert action, actions
        print(action)
        self.sh(action["command"])
        return action["undo"]

    def expect_recovery(self, after=8):
        """Expect no problem, and that the load called `db` is said to have recovered. Return the last sample."""
        self.expect_calm(4, after)
        (latest,) = self.samples(1)
        print(latest["verdict"])
        if not (latest["recovered"] and latest["recovered"]["victim"]["name"] == "db"):
            self.misses.append(f"db should have recovered:{_describe([latest])}")
        return latest

    def arrive(self, words=""):
        lines = self.sh(f"iosat --json {words} 1 {SAMPLES}").split("\n")
        return [json.loads(line) for line in lines if line.startswith("{")]

    def judge(self, when, samples, wanted):
        matches = [_matches(sample, wanted) for sample in samples]
        print(f"{when}, at sample {matches.index(True) + 1 if any(matches) else None}: {samples[-1]['verdict']}")
        blamed = {each["name"] for sample in samples for problem in sample["problems"] for each in problem["causing"]}
        if statistics.fmean(matches[GRACE_SAMPLES:]) <= 0.5 or blamed & self.victims:
            self.misses.append(f"{when}, {wanted}, with no victim in {blamed}:{_describe(samples)}")

    def check(self, words, status):
        job = self.start(f"iosat check {words}")
        output = "".join(job)
        if job.status != status:
            self.misses.append(f"check {words} should have exited with {status}: {output}")
        return output

    def recording(self):
        time.sleep(1)
        return base64.b64decode(self.sh("base64 -w0 /run/watch.iosat")) if self._monitor else b""

    def _catch_up(self):
        for _ in range(self._monitor.lines_waiting + 1):
            self._latest = self._parse(line) if (line := next(self._lines)).startswith("{") else self._latest

    def _next(self):
        line = next(self._lines)
        assert line.startswith("{"), line
        return self._parse(line)

    def _parse(self, line):
        sample = json.loads(line)
        self.problems_seen |= {(each["kind"], each["device"]) for each in sample["problems"]}
        self.events += sample["events"]
        return sample
