"""What the recorder's files hold, and that they replay to the live verdicts."""

import gzip

import pytest

from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.render.timeline import describe_entry
from tests.corpus import entries
from tests.recorder.stories import Host
from tests.support import flight
from tests.support.synthetic import EPOCH_S


def events_in(snapshots):
    return [describe_entry(entry) for snapshot in snapshots for entry in snapshot.entries]


def test_every_second_is_kept_around_an_incident_and_calm_time_is_merged(tmp_path):
    flight.record(tmp_path, Host().night())
    replayed = flight.replay_folder(tmp_path)
    assert sum(each.interval_s for each in replayed) == 429
    around = [each for each in replayed if 200 - 55 < each.wall_s - EPOCH_S <= 230 + 60]
    assert {each.interval_s for each in around} == {1}
    assert all(each.traced_intervals for each in around)
    assert {each.interval_s for each in replayed if 10 < each.wall_s - EPOCH_S < 130} == {4}
    (culprit,) = around[70].problems[0].blame.causing
    assert (culprit.name, culprit.file) == ("backup", "/data/dump")


@pytest.mark.parametrize(
    "name", ["capped_reader_traced", "repeated_bursts", "lab_a_suspended_volume_and_a_full_thin_pool"]
)
@pytest.mark.parametrize("file_s", [9, 1200])
def test_each_file_and_the_whole_folder_replay_to_the_live_verdicts(tmp_path, name, file_s):
    live = flight.record(tmp_path, entries.load(name)[0], limits=flight.LIMITS._replace(longest_file_s=file_s))
    verdicts = {each.wall_s: flight.verdict_of(each) for each in live}
    assert any(verdicts.values())
    alone = [each for path in flight.files_in(tmp_path) for each in flight.replay_file(path)]
    for replayed in (alone, flight.replay_folder(tmp_path)):
        assert [flight.verdict_of(each) for each in replayed] == [verdicts[each.wall_s] for each in replayed]
        assert replayed[-1].wall_s == live[-1].wall_s


def test_a_file_from_the_middle_of_a_long_incident_has_its_start_baseline_and_culprit(tmp_path):
    host = Host()
    live = flight.record(tmp_path, [*host.run(60), *host.backup(700)])
    first = flight.replay_file(flight.files_in(tmp_path)[-1])[0]
    assert flight.verdict_of(first) == flight.verdict_of(live[-1]) == [("saturated", "sda", EPOCH_S + 60, ["backup"])]
    assert first.readings["sda"].read.baseline.await_ms == 1
    (incident,) = flight.incidents_in(tmp_path)
    assert (incident.began_s, incident.is_cut_short) == (EPOCH_S + 60, True)


def test_no_command_line_is_stored(tmp_path):
    scan = ProcessScan((ProcessIo(200, "backup", command="backup --password=hunter2", devices=("sda",)),))
    flight.record(tmp_path, [each._replace(events=(*each.events, scan)) for each in Host().night(30, 10, 10)])
    stored = b"".join(map(gzip.decompress, (path.read_bytes() for path in flight.files_in(tmp_path))))
    assert b"WhoScanned" in stored
    assert b"hunter2" not in stored + (tmp_path / "index.sqlite").read_bytes()


@pytest.mark.parametrize("jump_s", [-3600, 20 * 365 * 86400])
def test_a_clock_jump_loses_nothing_and_does_not_change_an_incidents_length(tmp_path, jump_s):
    host = Host()
    samples = [*host.run(60), *host.backup(20)]
    host.wall_s += jump_s
    flight.record(tmp_path, [*samples, *host.backup(20), *host.run(30)])
    (incident,) = flight.incidents_in(tmp_path)
    assert (incident.began_s, incident.seconds) == (EPOCH_S + 60, 40)
    replayed = flight.replay_folder(tmp_path)
    assert sum(each.interval_s for each in replayed) == 129
    assert any(each.startswith("the clock went") for each in events_in(replayed))


def test_when_memory_is_full_samples_are_left_out_but_incidents_are_not(tmp_path):
    host, recording = Host(), flight.Recording(tmp_path)
    recording.add_all(host.run(60))
    recording.is_blocked = True
    recording.add_all([*host.backup(20), *host.run(200)])
    recording.is_blocked = False
    recording.add_all(host.run(20))
    recording.close()
    assert [(each.seconds, each.is_over) for each in flight.incidents_in(tmp_path)] == [(20, True)]
    assert any("220 samples not recorded" in each for each in events_in(flight.replay_folder(tmp_path)))


def test_a_replay_across_a_reboot_starts_afresh_and_marks_the_gap(tmp_path):
    host = Host()
    flight.record(tmp_path, [*host.run(60), *host.backup(20)])
    flight.record(tmp_path, Host(host.wall_s + 600).night(40, 10, 20), boot="next")
    replayed = flight.replay_folder(tmp_path)
    assert [each.tick for each in replayed] == list(range(len(replayed)))
    assert "gap: nothing was recorded for 10m before this" in events_in(replayed)
    assert not next(each for each in replayed if each.run).problems
    assert [each.is_cut_short for each in flight.incidents_in(tmp_path)] == [False, True]
