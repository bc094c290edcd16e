"""Replaying a recording with a lost line or unknown records reports the loss and gives no false figures."""

import gzip
import json
import typing
from pathlib import Path

import pytest

from iotop_sat.data.events import Event, Note
from iotop_sat.data.samples import SystemCounters
from iotop_sat.data.targets import Targets
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import EVENT_TYPES, HEADER
from tests.support.running import by_name, iosat, json_lines, replayed
from tests.support.synthetic import Rig

SAMPLES = Path(__file__).parents[1] / "samples"


def version_1(samples):
    """Encode samples as release 0.1.0 did: only the devices that changed, with even gauges stored as deltas."""
    lines, last, system = [b'{"format": "iosat-recording", "version": 1}\n'], {}, [0] * 6
    for number, sample in enumerate(samples):
        changes = {
            name: [new - old for new, old in zip(counters, last.get(name, [0] * 17))]
            for name, counters in sample.counters.items()
            if counters != last.get(name)
        }
        system_deltas = [None if new is None else new - (old or 0) for new, old in zip(sample.system, system)]
        line = {"n": number, "t": [sample.monotonic_s, sample.wall_s], "c": changes, "s": system_deltas}
        lines.append(json.dumps(line).encode() + b"\n")
        last, system = sample.counters, sample.system
    return lines


def version_2(samples):
    return [HEADER, *map(Encoder().line, samples)]


def busy_then_idle_then_hung():
    rig = Rig()
    for work in [{"reads": 800, "read_ms": 5}] * 5 + [{"reads": 4, "read_ms": 5, "in_flight": 0}] + [{}] * 10:
        rig.work(**work)
        rig.tick(system=SystemCounters(blocked_tasks=4 if work.get("reads") == 800 else 0))
    rig.run(4, in_flight=3)
    return rig.samples


@pytest.mark.parametrize("version", [version_1, version_2])
@pytest.mark.parametrize("lost", range(1, 16))
def test_no_lost_line_invents_a_stall_or_hides_a_later_one(version, lost):
    lines = version(busy_then_idle_then_hung())
    lines[lost] = b"garbage\n"
    samples = replayed(b"".join(lines))
    devices = [by_name(sample).get("sda", {}) for sample in samples]
    assert "stalled" not in [device.get("state") for device in devices[:-4]]
    assert (devices[-1]["state"], devices[-1]["in_flight"]) == ("stalled", 3)


@pytest.mark.parametrize(("version", "blocked"), [(version_1, None), (version_2, 0)])
def test_a_gauge_after_a_lost_line_is_right_or_unknown(version, blocked):
    lines = version(busy_then_idle_then_hung())
    del lines[7]  # the sample in which the last requests complete
    assert replayed(b"".join(lines))[-5]["blocked_tasks"] == blocked


def test_version_2_keeps_a_stall_through_a_lost_line():
    rig = Rig()
    rig.run(8, in_flight=5, busy_ms=0)  # as on Linux 5.10, where no counter changes during a stall
    lines = version_2(rig.samples)
    del lines[2]
    assert replayed(b"".join(lines))[-1]["state"] == "stalled"


def test_every_event_has_a_stored_tag():
    assert set(EVENT_TYPES.values()) == set(typing.get_args(Event))


def test_unknown_records_are_counted_and_reported_and_the_rest_is_read(tmp_path):
    rig = Rig()
    rig.run(3, events=[Note("kept")], reads=100, read_ms=1)
    lines = [json.loads(line) for line in version_2(rig.samples)]
    lines[2]["events"].append({"Eclipse": {"total": True}})
    lines[3]["records"] = lines[4]["records"] = {"moon": [1]}
    (tmp_path / "r").write_text("".join(json.dumps(line) + "\n" for line in lines))
    run = iosat("replay", tmp_path / "r", "--json")
    assert "left out 3 records that this iosat does not know (Eclipse, moon)" in run.stderr
    samples = json_lines(run.stdout)
    assert ([by_name(sample)["sda"]["r_iops"] for sample in samples], samples[0]["events"]) == ([100] * 3, ["kept"])


def two_disks_with(*events):
    rig = Rig("sda", "sdb")
    for second in range(3):
        rig.work("sdb", in_flight=9)
        rig.tick(events=() if second else events)
    return b"".join(version_2(rig.samples))


def test_a_replay_uses_the_recorded_targets_unless_all_is_given(tmp_path):
    (tmp_path / "r").write_bytes(two_disks_with(Targets(("sda",))))
    targeted, whole = (
        json_lines(iosat("replay", tmp_path / "r", "--json", *more).stdout)[-1] for more in ([], ["--all"])
    )
    assert (list(by_name(targeted)), targeted["state"], targeted["problems"]) == (["sda"], "idle", [])
    assert (list(by_name(whole)), whole["state"]) == (["sda", "sdb"], "stalled")


def test_recordings_of_both_versions_can_be_joined(tmp_path):
    old = gzip.decompress((SAMPLES / "recording-v1.iosat").read_bytes())
    (tmp_path / "r").write_bytes(two_disks_with(Targets(("sda",))) + old)
    samples = json_lines(iosat("replay", tmp_path / "r", "--json").stdout)
    assert len(samples) == 3 + len(replayed(old))
    assert samples[-1]["state"] == "saturated"
