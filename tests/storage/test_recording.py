import gzip
import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.bench.suites.result_file import read_result
from iotop_sat.data.events import Gap
from iotop_sat.data.health import LimitUse
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.data.samples import Sample, Spread, Spreads
from iotop_sat.sources.demo.scenarios import SCENARIOS
from iotop_sat.sources.demo.source import DemoSource
from iotop_sat.storage.recording.decoder import Decoder
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import HEADER, VERSION
from iotop_sat.storage.recording.recorder import Recorder
from tests.support.running import by_name, replayed
from tests.support.synthetic import Disks, Rig

SAMPLES = Path(__file__).parents[1] / "samples"


def decoded(lines):
    return list(Decoder().samples(line.decode() for line in lines))


def test_a_version_1_recording_replays_completely():
    path = SAMPLES / "recording-v1.iosat"
    samples = replayed(path.read_bytes())
    assert len(samples) == len(gzip.decompress(path.read_bytes()).splitlines()) - 2
    last = by_name(samples[-1])["sdb"]
    assert (last["state"], last["mounts"], last["p95_source"]) == ("saturated", ["/srv"], "measured")
    assert [process["name"] for process in samples[-1]["processes"]][:2] == ["walwriter", "backup_job"]


def test_version_1_suite_results_load_completely():
    result = read_result(str(SAMPLES / "suite-v1"))
    assert (result.suite, len(result.outcomes), result.machine.filesystem) == ("commit", 12, "ext4")
    assert all(each.histogram.requests and each.iops_over_time for each in result.outcomes)


def test_samples_survive_encoding_and_decoding():
    source, samples = DemoSource([*SCENARIOS["fsync"], *SCENARIOS["tail"]]), []
    source.sampled = lambda sample, snapshot: samples.append(sample)
    list(source.play())
    spreads = {"sda": Spreads(Spread(((5, 40, 2),), 0.3, True), None)}
    samples.append(Sample(999, 999, {}, records={"limits": (LimitUse("sda", "/a", "wbps", 9, 9),)}, spreads=spreads))
    for before, after in zip(samples, decoded(map(Encoder().line, samples))):
        scans = [event for event in before.events if isinstance(event, ProcessScan)]
        assert after._replace(events=()) == before._replace(events=())
        assert [event for event in after.events if not isinstance(event, ProcessScan)] == [
            e for e in before.events if e not in scans
        ]


def test_command_lines_are_not_recorded():
    processes = (ProcessIo(1, "mysql", command="mysql -psecret"),)
    scan = ProcessScan(processes, brief=processes)
    assert b"secret" not in Encoder().line(Sample(0, 0, {}, events=(scan,)))


def test_a_lost_line_is_a_gap_and_not_a_wrong_rate():
    rig = Rig()
    rig.run(6, reads=100, read_ms=1)
    lines = list(map(Encoder().line, rig.samples))
    lines[3] = b"garbage\n"
    samples = replayed(HEADER + b"".join(lines))
    assert [by_name(sample)["sda"]["r_iops"] for sample in samples] == [100] * 4
    assert "gap" in samples[2]["events"][0]


def test_a_newer_version_is_refused_with_the_remedy():
    with pytest.raises(IosatError, match="upgrade"):
        replayed(json.dumps({"format": "iosat-recording", "version": VERSION + 1}).encode() + b"\n")


def test_large_samples_are_still_written_if_iosat_exits_while_the_writer_is_blocked(tmp_path):
    disks, path = Disks(), tmp_path / "out.iosat"
    recorder = Recorder(str(path))
    writer = recorder._writer.child.pid
    os.kill(writer, signal.SIGSTOP)
    for second in range(30):
        for number in range(400):
            disks.work(f"vol{number}x", reads=100, read_ms=1)
        recorder.add(Sample(second, second, disks.counters()))
    loss = recorder.close()
    os.kill(writer, signal.SIGCONT)
    os.waitpid(writer, 0)
    assert not loss.is_final
    assert len(decoded(gzip.decompress(path.read_bytes()).splitlines()[1:])) == 30


def test_samples_dropped_while_the_writer_is_blocked_are_recorded_as_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr("iotop_sat.storage.recording.writer.PIPE_BYTES", 1 << 16)
    disks, path, rng = Disks(), tmp_path / "out.iosat", random.Random(1)
    recorder = Recorder(str(path), backlog_bytes=1000)
    writer = recorder._writer.child.pid

    def add(seconds):
        for second in seconds:
            for number in range(50):
                disks.work(f"vol{number}x", reads=rng.randint(90, 110), read_ms=1)
            recorder.add(Sample(second, second, disks.counters()))

    os.kill(writer, signal.SIGSTOP)
    add(range(200))
    os.kill(writer, signal.SIGCONT)
    for second in range(200, 300):
        time.sleep(0.01)  # for the writer to catch up
        add([second])
    loss = recorder.close()
    samples = decoded(gzip.decompress(path.read_bytes()).splitlines()[1:])
    dropped = sum(event.samples for sample in samples for event in sample.events if isinstance(event, Gap))
    assert dropped > 100
    assert loss.words.startswith(f"{300 - len(samples)} of 299 intervals are missing")
    assert len(samples) + dropped == samples[-1].monotonic_s + 1
    assert all(90 <= by_name(sample)["vol0x"]["r_iops"] <= 110 for sample in replayed(path.read_bytes()))
