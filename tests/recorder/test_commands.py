"""`history`, `--at`, `replay` and `report` on the recorder's folder."""

import datetime
import gzip
import json
import stat
import time

import pytest

from iotop_sat.base.typed_times import parse_time
from iotop_sat.base.units import DAY_S, HOUR_S
from iotop_sat.data.history import Culprit, Incident
from iotop_sat.data.targets import Targets
from iotop_sat.judge.recurrence import recurrences
from iotop_sat.render.history import describe_recurrence
from iotop_sat.sources.analysis import TimeRange
from iotop_sat.storage.recording.recorder import Recorder
from tests.recorder.stories import Host
from tests.support import flight
from tests.support.running import iosat, json_lines, refusal, replayed

MIDNIGHT_S = 1_700_006_400  # 2023-11-15, a Wednesday


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Three nights with a backup at 03:10 for 30 s. Before the last, a reboot swaps the names of the disks."""
    folder = tmp_path_factory.mktemp("history")
    for day, (data, logs) in enumerate((("sda", "sdb"), ("sda", "sdb"), ("sdb", "sda"))):
        host = Host(MIDNIGHT_S + day * DAY_S + 3 * HOUR_S + 500, data, logs)
        flight.record(folder, host.night(100, 30, 100), boot=str(day), identities={data: "data", logs: "logs"})
    return folder


def test_history_says_when_how_long_how_bad_who_and_what_recurs(nights):
    text = iosat("history", "--dir", nights).stdout
    assert text.startswith("3 incidents recorded from 2023-11-15 03:08:21 to 2023-11-17 03:12:10 UTC, newest first.")
    for words in (
        "Recurring: every night at about 03:10, backup in backup.service: sdb (/data) was saturated (3 times",
        "2023-11-17 03:10:00  sdb (/data) was saturated for 30s\n",
        "2023-11-16 03:10:00  sda (/data), now sdb, was saturated for 30s\n",
        "reads take 20ms, 20x their baseline",
        "Cause: backup[200] in backup.service is reading /data/dump",
        "Impact: db reads take 20ms, up from 1.0ms",
        "nothing was recorded from 2023-11-15 03:12:10 to 2023-11-16 03:08:21 UTC, or in 1 shorter gap",
    ):
        assert words in text


def test_an_incident_in_json_has_a_problems_keys_and_until(nights, monkeypatch):
    monkeypatch.setenv("IOSAT_HISTORY", str(nights))
    found = json.loads(iosat("history", "--json").stdout)
    (problem,) = json.loads(iosat("--at", found["incidents"][0]["worst_at"], "--json").stdout)["problems"]
    assert found["schema"] == 1
    assert [each["since"][:10] for each in found["incidents"]] == ["2023-11-17", "2023-11-16", "2023-11-15"]
    assert found["incidents"][0]["until"] == "2023-11-17T03:10:30.000+00:00"
    assert {key: found["incidents"][0][key] for key in problem} == problem | {"impact": pytest.approx(30 * 60.8)}


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["sdb"], 3),
        (["sda"], 0),
        (["/data/orders"], 3),
        (["/logs"], 0),
        (["--since", "2023-11-16"], 2),
        (["--since", "2023-11-16T03:10:20Z", "--until", "03:11"], 1),
        (["--until", "2023-11-15 03:09:59"], 0),
    ],
)
def test_history_takes_targets_by_identity_and_a_span(nights, words, count):
    assert len(json.loads(iosat("history", "--json", "--dir", nights, *words).stdout)["incidents"]) == count


def test_bad_requests_get_one_line(nights, tmp_path):
    assert "`iosat record` keeps a history" in refusal("history", "--dir", tmp_path / "none")
    assert "matches sdz" in refusal("history", "sdz", "--dir", nights)
    assert "is not a time such as" in refusal("history", "--since", "lately", status=2)
    assert "swap them" in refusal("history", "--dir", nights, "--since", "1h ago", "--until", "2h ago", status=2)
    nearest = "the nearest are 2023-11-15 03:12:10 and 2023-11-16 03:08:21"
    assert nearest in refusal("--at", "2023-11-15 12:00", "--dir", nights)
    (tmp_path / "file").touch()
    assert "choose another --dir" in refusal("record", "--dir", tmp_path / "file")


def test_replay_takes_the_folder_a_span_and_a_target(nights):
    span = ["--since", "2023-11-16T03:10:10", "--until", "2023-11-16T03:10:20"]
    for source in (nights, flight.files_in(nights)[3]):
        lines = json_lines(iosat("replay", source, "/data", *span, "--json").stdout)
        assert [each["time"][11:19] for each in lines] == [f"03:10:{second}" for second in range(11, 21)]
        assert {each["problems"][0]["since"] for each in lines} == {"2023-11-16T03:10:00.000+00:00"}
        assert {device["name"] for each in lines for device in each["devices"]} == {"sda"}
    assert "SATURATED: 3 problems" in iosat("replay", nights, "--summary").stdout


@pytest.mark.parametrize(
    ("target", "verdict"), [("/data/x", "3 problems"), ("sdb", "3 problems"), ("sda", "OK: "), ("/logs", "OK: ")]
)
def test_replay_follows_a_target_through_a_rename(nights, target, verdict):
    assert verdict in iosat("replay", nights, target, "--summary").stdout


def test_a_span_that_was_mostly_not_recorded_gets_no_all_clear(nights):
    span = ["--since", "2023-11-15 03:11", "--until", "04:00"]
    gap = "nothing was recorded from 2023-11-15 03:12:10 to 2023-11-15 04:00:00 UTC"
    summary = iosat("replay", nights, *span, "--summary").stdout
    assert "UNKNOWN: " in summary
    assert gap in summary
    assert gap in iosat("history", nights, *span).stdout


def test_a_report_for_one_target_is_private_and_names_no_other_disk(nights, tmp_path):
    iosat("report", nights, "--target", "/data", "-o", tmp_path / "one.html")
    iosat("report", nights, "-o", tmp_path / "all.html")
    page = (tmp_path / "one.html").read_text()
    assert "backup" in page
    assert ("/logs" in page, "/logs" in (tmp_path / "all.html").read_text()) == (False, True)
    assert not (tmp_path / "one.html").stat().st_mode & stat.S_IRWXO


def test_a_recording_for_one_target_holds_nothing_about_other_disks(tmp_path):
    recorder = Recorder(str(tmp_path / "one.iosat"), Targets(("sda",)))
    for sample in Host().night(30, 10, 5):
        recorder.add(sample)
    assert recorder.close() is None
    data = (tmp_path / "one.iosat").read_bytes()
    assert not [word for word in (b"sdb", b"logger", b"/logs") if word in gzip.decompress(data)]
    assert replayed(data)[36]["problems"][0]["causing"][0]["name"] == "backup"


@pytest.mark.parametrize(
    ("since", "until", "hours"),
    [
        ("03:00", "04:00", (3, 4)),
        ("23:00", "01:00", (-1, 1)),
        ("yesterday 03:00", "2h ago", (-21, 8)),
        ("yesterday", "today", (-24, 0)),
        ("2023-11-15T05:00+02:00", "now", (3, 10)),
        ("22:00", "yesterday 23:00", (-2, -1)),
    ],
)
def test_times_as_typed_at_ten_in_the_morning(since, until, hours):
    span = TimeRange(parse_time(since), parse_time(until), MIDNIGHT_S + 10 * HOUR_S).before_now()
    assert span == tuple(MIDNIGHT_S + hour * HOUR_S for hour in hours)


def test_a_time_of_day_follows_a_change_to_summer_time():
    zone = pytest.importorskip("zoneinfo").ZoneInfo("Europe/Berlin")
    noon_s = datetime.datetime(2024, 3, 31, 12, tzinfo=zone).timestamp()
    assert noon_s - parse_time("yesterday 12:00").latest(noon_s, zone) == 23 * HOUR_S


@pytest.mark.parametrize(
    ("hours", "culprit", "pattern"),
    [
        ([3, 27.1, 50.9, 60], "dump", "every night at about 03:00, dump"),
        ([14, 38, 86], None, "on 3 of 4 days at about 14:00: sda"),
        ([0, 168], "fstrim", "every Wednesday at about 00:00, fstrim"),
        ([hour + 0.01 * (hour % 2) for hour in range(71)], "cron", "about every 60m, cron"),
        ([1, 9, 40], "dump", "again and again, dump"),
        ([1, 9, 40], None, None),
        ([3, 27], "dump", None),
        ([(n * n * 7.31) % 336 for n in range(120)], None, None),
    ],
)
def test_what_recurs(hours, culprit, pattern):
    culprits = (Culprit(culprit),) if culprit else ()
    times_s = sorted((MIDNIGHT_S + hour * HOUR_S for hour in hours), reverse=True)
    incidents = [Incident("", "slow", "latency", at, at, 9, at, "sda", "slow", "", culprits=culprits) for at in times_s]
    found = [describe_recurrence(each)[: len(pattern or "?")] for each in recurrences(incidents)]
    assert found == ([pattern] if pattern else [])
