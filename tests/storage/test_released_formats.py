"""Files that release 0.1.0 wrote must always load completely.

The files in tests/samples hold every kind of record, with a non-default value in every field. The expected values
beside them are what 0.1.0 read from them. Never regenerate either. Keys that are added later do not fail these tests.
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


def as_json_value(value):
    """Convert decoded records to JSON values, with every field spelled out and each event under its stored tag.

    Only this function depends on the records' layout in memory. If that changes, adapt it, not the expected values.
    """
    if hasattr(value, "_asdict"):
        fields = as_json_value(published_fields(value))
        if "events" in fields:
            fields["events"] = [{TAGS[type(event)]: as_json_value(event)} for event in value.events]
            fields["limits"] = fields["records"].get("limits", [])
        return fields
    if isinstance(value, Mapping):
        return {key: as_json_value(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return [as_json_value(item) for item in value]
    return value


def expected(name):
    return json.loads((SAMPLES / name).read_text())


def assert_contains(found, wanted, where):
    """Assert that `found` contains everything in `wanted`. Extra keys in `found` are allowed."""
    if isinstance(wanted, dict):
        assert isinstance(found, dict), where
        for key, item in wanted.items():
            assert key in found, f"{where} has lost {key}"
            assert_contains(found[key], item, f"{where}.{key}")
    elif isinstance(wanted, list):
        assert isinstance(found, list), where
        assert len(found) == len(wanted), where
        for index, item in enumerate(wanted):
            assert_contains(found[index], item, f"{where}[{index}]")
    elif isinstance(wanted, bool):
        assert found is wanted, where
    elif isinstance(wanted, float):
        assert found == pytest.approx(wanted, rel=1e-12), where
    else:
        assert found == wanted, where


def test_a_version_1_recording_decodes_completely():
    lines = gzip.decompress(RECORDING.read_bytes()).decode().splitlines()
    samples = as_json_value(list(Decoder().samples(lines)))
    wanted = expected("recording-v1-complete.records.json")
    assert_contains(samples, wanted, "samples")
    # Device names are keys too, so assert_contains would accept a removed device that is still listed.
    assert [set(sample["counters"]) for sample in samples] == [set(sample["counters"]) for sample in wanted]


def test_a_version_2_recording_decodes_completely():
    """The version 2 file holds the same samples as the version 1 file, plus a Targets event."""
    lines = gzip.decompress((SAMPLES / "recording-v2-complete.iosat").read_bytes()).decode().splitlines()
    samples = as_json_value(list(Decoder().samples(lines)))
    assert json.loads(lines[0])["version"] == 2
    assert_contains(samples[0]["events"].pop(), {"Targets": {"devices": ["sda"], "globs": ["nvme*"]}}, "targets")
    assert_contains(samples, expected("recording-v1-complete.records.json"), "samples")


def test_version_2_keeps_the_traced_culprit_and_victim():
    last = json_lines(iosat("replay", SAMPLES / "recording-v2-traced.iosat", "--json").stdout)[-1]
    (problem,), (device,) = last["problems"], last["devices"]
    (culprit,), (victim,) = problem["causing"], problem["waiting"]
    assert_contains(culprit, {"name": "cp", "pid": 30, "unit": "backup.service", "file": "/data/copy"}, "culprit")
    assert_contains(victim, {"name": "shop: walwriter", "waits_for": "journal commit"}, "victim")
    assert (problem["cause"], problem["commit_ms"], device["traced"]["sync"]["count"]) == ("writeback", 1300, 10)
    assert device["traced"]["stages"]["scheduler_ms"] == pytest.approx(1000 / 60)


def test_version_2_keeps_the_health_records():
    lines = gzip.decompress((SAMPLES / "recording-v2-health.iosat").read_bytes()).decode().splitlines()
    (sample,) = as_json_value(list(Decoder().samples(lines)))
    assert_contains(sample, expected("recording-v2-health.records.json"), "sample")


def test_a_recording_replays_to_the_same_figures():
    """The expected values include no sentences and only clear-cut states, so that verdicts can improve."""
    samples = json_lines(iosat("replay", RECORDING, "--json", "--all").stdout)
    found = [{**sample, "devices": by_name(sample)} for sample in samples]
    wanted = expected("recording-v1-complete.replay.json")
    for before, now in zip(wanted, found):
        # Release 0.1.0 gave a volume the traced p95 of the disk below it, and wrongly called that measured.
        if before["devices"].get("dm-0", {}).get("p95_source") == "measured":
            assert now["devices"]["dm-0"]["p95_source"] == "estimated"
            before["devices"]["dm-0"] = {
                key: each for key, each in before["devices"]["dm-0"].items() if "p95" not in key
            }
    assert_contains(found, wanted, "samples")
    assert [set(sample["devices"]) for sample in found] == [set(sample["devices"]) for sample in wanted]


def test_saved_baselines_load_completely(tmp_path):
    shutil.copy(SAMPLES / "baselines-v1-complete.json", tmp_path / "baselines.json")
    saved = BaselineStore(str(tmp_path)).load()
    assert_contains(as_json_value(saved), expected("baselines-v1-complete.records.json"), "baselines")


def test_suite_results_load_completely():
    result = read_result(str(SAMPLES / "suite-v1-complete"))
    assert_contains(as_json_value(result), expected("suite-v1-complete.records.json"), "result")
