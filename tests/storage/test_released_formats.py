"""Files that release 0.1.0 wrote must always open whole.

The samples hold every kind of record, with every field away from its default, and the expected figures beside them
are what 0.1.0 read from them. Never remake either. Keys that are added later do not fail these tests.
"""

import gzip
import json
import shutil
from collections.abc import Mapping
from pathlib import Path

import pytest

from iotop_sat.bench.suites.result_file import read_result
from iotop_sat.data.published import published_fields
from iotop_sat.storage.baselines import BaselineStore
from iotop_sat.storage.recording.decoder import Decoder
from iotop_sat.storage.recording.format import EVENT_TYPES
from tests.support.running import by_name, iosat, json_lines

SAMPLES = Path(__file__).parents[1] / "samples"
TAGS = {event_type: tag for tag, event_type in EVENT_TYPES.items()}
RECORDING = SAMPLES / "recording-v1-complete.iosat"


def plain(value):
    """Decoded records as JSON values, with every field spelled out and each event under its stored tag.

    Only this knows how records are held in memory. When that changes, adapt it and not the expected figures.
    """
    if hasattr(value, "_asdict"):
        fields = plain(published_fields(value))
        if "events" in fields:
            fields["events"] = [{TAGS[type(event)]: plain(event)} for event in value.events]
            fields["limits"] = fields["records"].get("limits", [])
        return fields
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return [plain(item) for item in value]
    return value


def expected(name):
    return json.loads((SAMPLES / name).read_text())


def assert_holds(found, wanted, where):
    """`found` has all of `wanted`. Its objects may have more keys."""
    if isinstance(wanted, dict):
        assert isinstance(found, dict), where
        for key, item in wanted.items():
            assert key in found, f"{where} has lost {key}"
            assert_holds(found[key], item, f"{where}.{key}")
    elif isinstance(wanted, list):
        assert isinstance(found, list), where
        assert len(found) == len(wanted), where
        for index, item in enumerate(wanted):
            assert_holds(found[index], item, f"{where}[{index}]")
    elif isinstance(wanted, bool):
        assert found is wanted, where
    elif isinstance(wanted, float):
        assert found == pytest.approx(wanted, rel=1e-12), where
    else:
        assert found == wanted, where


def test_a_recording_decodes_whole():
    lines = gzip.decompress(RECORDING.read_bytes()).decode().splitlines()
    samples = plain(list(Decoder().samples(lines)))
    wanted = expected("recording-v1-complete.records.json")
    assert_holds(samples, wanted, "frames")
    # Devices are keys too, and one that has gone must not pass as an addition.
    assert [set(sample["counters"]) for sample in samples] == [set(sample["counters"]) for sample in wanted]


def test_version_2_decodes_whole():
    """Its sample holds the frames of version 1's, and the targets."""
    lines = gzip.decompress((SAMPLES / "recording-v2-complete.iosat").read_bytes()).decode().splitlines()
    samples = plain(list(Decoder().samples(lines)))
    assert json.loads(lines[0])["version"] == 2
    assert samples[0]["events"].pop() == {"Targets": {"devices": ["sda"], "globs": ["nvme*"]}}
    assert_holds(samples, expected("recording-v1-complete.records.json"), "frames")


def test_version_2_keeps_who_did_what():
    last = json_lines(iosat("replay", SAMPLES / "recording-v2-traced.iosat", "--json").stdout)[-1]
    (problem,), (device,) = last["problems"], last["devices"]
    (culprit,), (victim,) = problem["causing"], problem["waiting"]
    assert_holds(culprit, {"name": "cp", "pid": 30, "unit": "backup.service", "file": "/data/copy"}, "culprit")
    assert_holds(victim, {"name": "shop: walwriter", "waits_for": "journal commit"}, "victim")
    assert (problem["cause"], problem["commit_ms"], device["traced"]["sync"]["count"]) == ("writeback", 1300, 10)
    assert device["traced"]["stages"]["scheduler_ms"] == pytest.approx(1000 / 60)


def test_version_2_keeps_what_is_beyond_the_counters():
    lines = gzip.decompress((SAMPLES / "recording-v2-health.iosat").read_bytes()).decode().splitlines()
    (sample,) = plain(list(Decoder().samples(lines)))
    assert_holds(sample, expected("recording-v2-health.records.json"), "frame")


def test_a_recording_replays_to_the_same_figures():
    """Sentences are not held, and states only where they are plain, so that verdicts can improve."""
    samples = json_lines(iosat("replay", RECORDING, "--json", "--all").stdout)
    found = [{**sample, "devices": by_name(sample)} for sample in samples]
    wanted = expected("recording-v1-complete.replay.json")
    for before, now in zip(wanted, found):
        # The release gave a volume the traced p95 of the disk below it, and wrongly called that measured.
        if before["devices"].get("dm-0", {}).get("p95_source") == "measured":
            assert now["devices"]["dm-0"]["p95_source"] == "estimated"
            before["devices"]["dm-0"] = {
                key: each for key, each in before["devices"]["dm-0"].items() if "p95" not in key
            }
    assert_holds(found, wanted, "samples")
    assert [set(sample["devices"]) for sample in found] == [set(sample["devices"]) for sample in wanted]


def test_saved_baselines_open_whole(tmp_path):
    shutil.copy(SAMPLES / "baselines-v1-complete.json", tmp_path / "baselines.json")
    saved = BaselineStore(str(tmp_path)).load()
    assert_holds(plain(saved), expected("baselines-v1-complete.records.json"), "baselines")


def test_suite_results_open_whole():
    result = read_result(str(SAMPLES / "suite-v1-complete"))
    assert_holds(plain(result), expected("suite-v1-complete.records.json"), "result")
