"""`iosat replay --summary`, and choosing the devices and the host to replay."""

from pathlib import Path

import pytest

from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.render.outcome import outcome_lines
from tests.support.running import IOSAT, iosat, json_lines, refusal
from tests.support.synthetic import Rig
from tests.support.terminal import Terminal

TESTS = Path(__file__).parents[1]
HOSTS = TESTS / "cases/paste-many-hosts.txt"


@pytest.fixture
def log(tmp_path):
    """sda is saturated, at its worst at 22:13:39. Later sdb stalls, but that delays far fewer requests."""
    rig = Rig("sda", "sdb")
    for seconds, sda_ms, sdb_stalls in (
        (10, 2, 0),
        (8, 40, 0),
        (1, 90, 0),
        (5, 40, 0),
        (40, 2, 0),
        (4, 2, 1),
        (40, 2, 0),
    ):
        for _ in range(seconds):
            rig.work("sda", reads=200 if sda_ms == 2 else 800, read_ms=sda_ms)
            rig.work("sdb", **({"in_flight": 2} if sdb_stalls else {"writes": 100, "write_ms": 9, "in_flight": 1}))
            rig.tick()
    (tmp_path / "log").write_text(rig.as_capture())
    return tmp_path / "log"


def test_problems_come_worst_first_with_times_and_evidence(log):
    lines = iosat("replay", log, "--summary").stdout.splitlines()
    assert lines[1] == "SATURATED: 2 problems, worst first."
    assert lines[6] == "2. sdb was stalled from 2023-11-14 22:14:24 UTC for 4s"
    assert lines[3] == "1. sda was saturated from 2023-11-14 22:13:30 UTC for 14s"
    assert lines[4].startswith("   At its worst, at 2023-11-14 22:13:39 UTC: reads take 90ms, 45x their baseline")


def test_the_summary_names_the_culprit_and_accepts_a_path_as_target():
    recording = TESTS / "samples/recording-v1.iosat"
    assert "Causing: backup_job" in iosat("replay", recording, "--summary", "/srv/pg/base").stdout
    assert "OK: " in iosat("replay", recording, "sda", "--summary").stdout


def test_targets_limit_a_replay_to_the_matching_devices(log):
    assert "SATURATED: 1 problem." in iosat("replay", log, "/dev/sda", "--summary").stdout
    samples = json_lines(iosat("replay", log, "--json", "sd[b-z]").stdout)
    assert {device["name"] for sample in samples for device in sample["devices"]} == {"sdb"}
    assert "matches sdc; it has sda, sdb" in refusal("replay", log, "sdc", "--summary")


def test_hundreds_of_problems_fit_one_screen(tmp_path):
    rig = Rig()
    for _ in range(100):
        rig.run(35, reads=200, read_ms=2)
        rig.run(8, reads=800, read_ms=40)
    (tmp_path / "log").write_text(rig.as_capture())
    with Terminal([*IOSAT, "replay", tmp_path / "log", "--summary"], size=(120, 24)) as terminal:
        assert terminal.wait_for_exit(30) == 0
    assert "█" in terminal.output.decode()
    assert all(words in terminal.text for words in ("100 problems", "Also sda saturated: 95 times"))
    assert "█" not in terminal.text


def test_plain_text_ends_with_the_summary_only_on_a_terminal(log):
    with Terminal([*IOSAT, "replay", log, "--plain"]) as terminal:
        assert terminal.wait_for_exit() == 0
    assert "1. sda was saturated" in terminal.text
    assert "1. sda" not in iosat("replay", log, "--plain").stdout


def test_one_key_goes_to_the_worst_moment(log):
    with Terminal([*IOSAT, "replay", log, "sda"]) as terminal:
        terminal.wait_for("/108 ", "! worst")
        terminal.send("!")
        terminal.wait_for("22:13:39", "reads take 90ms", "This is the worst moment.")


def test_hosts_in_one_log_are_replayed_separately():
    first = iosat("replay", HOSTS, "--json")
    assert "showing only osd-a; use --host to choose another: osd-b" in first.stderr
    other = iosat("replay", HOSTS, "--json", "--host", "osd-b")
    assert ({each["host"] for each in json_lines(other.stdout)}, other.stderr) == ({"osd-b"}, "")
    assert iosat("replay", HOSTS, "--summary").stdout.count("OK: ") == 2
    assert "choose one of osd-a, osd-b" in refusal("replay", HOSTS, "--json", "--host", "osd-c")


def test_one_incident_that_changes_its_kind_is_one_problem():
    rig = Rig()
    for seconds, reads, read_ms in ((10, 200, 2), (20, 800, 40), (20, 25, 40), (20, 800, 60), (20, 200, 2)):
        rig.run(seconds, reads=reads, read_ms=read_ms)
    review = Review(Scope())
    for snapshot in rig.snapshots:
        review.add(snapshot)
    _, count, _, what, worst = outcome_lines(review.outcome(), "log")
    assert (count, what) == (
        "SATURATED: 1 problem.",
        "1. sda was saturated or slow from 2023-11-14 22:13:30 UTC for 60s",
    )
    assert "reads take 60ms" in worst
