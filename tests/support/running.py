"""Running iosat as a user does."""

import contextlib
import io
import json
import subprocess
import sys
import time

from iotop_sat.judge.engine import Engine
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from iotop_sat.sources.logs.reader import LogReader

IOSAT = [sys.executable, "-m", "iotop_sat"]


def iosat(*words, status=0, prefix=(), **options):
    run = subprocess.run([*map(str, (*prefix, *IOSAT, *words))], capture_output=True, text=True, timeout=180, **options)
    assert "Traceback" not in run.stderr
    assert status is None or run.returncode == status, run.stdout + run.stderr
    return run


def refusal(*words, status=1, **options):
    """Run iosat, check that it fails with exactly one error line, and return that line."""
    errors = [
        line for line in iosat(*words, status=status, **options).stderr.splitlines() if line.startswith("iosat: ")
    ]
    assert len(errors) == 1, errors
    return errors[0]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def by_name(sample):
    return {device["name"]: device for device in sample["devices"]}


def replayed(data, keep_first=False, chunk_bytes=4096, show_all=True):
    """Return what `iosat replay --json --all` gives for these bytes, without starting a process."""
    stream = io.BytesIO(data)
    ticks = LogReader("log", keep_first, hosts_in_turn=True).ticks(iter(lambda: stream.read(chunk_bytes), b""))
    return [json.loads(json_line(snapshot, Scope(show_all=show_all))) for snapshot in Engine().run(ticks)]


@contextlib.contextmanager
def started(*words, prefix=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([*map(str, (*prefix, *IOSAT, *words))], **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Watch:
    """One device's samples from a running `iosat --json`."""

    def __init__(self, process, name):
        self._process, self._name = process, name
        self.samples = []

    def next(self):
        self.samples.append(json.loads(self._process.stdout.readline()))
        return by_name(self.samples[-1])[self._name]

    def take(self, count):
        return [self.next() for _ in range(count)]

    def until(self, state, within):
        """Return the first sample in `state`. `within` counts samples, not seconds, to allow for a slow machine."""
        seen = []
        while len(seen) < within:
            seen.append(self.next())
            if seen[-1]["state"] == state:
                return seen[-1]
        raise AssertionError(f"not {state} within {within} samples: {[(d['state'], d['reason']) for d in seen]}")


@contextlib.contextmanager
def watching(disk, *words):
    with started(disk.name, "--json", *words) as process:
        yield Watch(process, disk.name)


def eventually(condition, timeout_s=15):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"the condition was not met within {timeout_s} s"
        time.sleep(0.02)
    return result


def scratch_files(directory):
    return list(directory.glob(".iosat-scratch-*"))
