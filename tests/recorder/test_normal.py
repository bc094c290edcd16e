"""The recorder's history as the judge's baseline."""

from iotop_sat.base.units import DAY_S
from iotop_sat.data.history import HistoryRead
from iotop_sat.judge.engine import Engine
from iotop_sat.render.problems import describe_problem
from tests.recorder.stories import BACKUP, DB, Host
from tests.support import flight
from tests.support.synthetic import EPOCH_S


def kinds(snapshots):
    return {(problem.kind.name, problem.device) for each in snapshots for problem in each.problems}


def test_a_disk_that_turned_slow_is_slow_at_once_after_a_reboot_under_another_name(tmp_path):
    flight.record(tmp_path / "known", Host().run(60, latency_ms=0.5))

    def after_reboot(folder, identities):
        swapped = Host(EPOCH_S + DAY_S, data="sdb", logs="sda")
        return flight.record(tmp_path / folder, swapped.run(5, latency_ms=4), boot="next", identities=identities)

    assert kinds(after_reboot("unknown", {})) == set()
    assert kinds(after_reboot("known", {"sdb": "sda", "sda": "sdb"})) == {("slow", "sdb")}


def test_an_incident_never_becomes_normal_however_often_the_recorder_restarts(tmp_path):
    host = Host()
    flight.record(tmp_path, host.run(60, latency_ms=0.5))
    for _ in range(3):
        live = flight.record(tmp_path, host.restart_recorder().run(3 * 3600, latency_ms=4, step_s=30))
        assert kinds(live[-1:]) == {("slow", "sda")}
    assert live[-1].readings["sda"].read.baseline.await_ms == 0.5


def test_a_decline_over_weeks_is_noticed_although_each_day_is_like_the_last(tmp_path):
    found = []
    for day in range(21):  # longer than the files are kept
        host = Host(EPOCH_S + day * DAY_S)
        found.append(kinds(flight.record(tmp_path, host.run(600, latency_ms=0.5 * 1.1**day, step_s=10), boot=str(day))))
    assert not any(found[:12])
    assert found[-1] == {("slow", "sda")}
    assert len(flight.files_in(tmp_path)) < 21


def arrive_late(tmp_path, samples, later):
    """Return the snapshots of an iosat that starts with the recorder's knowledge, while its last incident lasts."""
    recording = flight.Recording(tmp_path)
    recording.add_all(samples)
    ongoing = tuple(each._replace(is_cut_short=False) for each in flight.incidents_in(tmp_path))
    first, *others = later()
    known = (HistoryRead(ongoing, is_recording=True), *recording.engine.checkpoint(only_changed=False))
    recording.close()
    return list(Engine().run([first._replace(events=(*first.events, *known)), *others]))


def test_a_late_arrival_gets_the_true_start_and_the_process_that_began_it(tmp_path):
    """The database makes more requests than the job, so without history it would be the suspect."""
    host, loads = Host(), (DB._replace(count=500), BACKUP._replace(count=400))
    before = [*host.run(60, 1, loads[:1]), *host.run(100, 20, loads)]
    late = arrive_late(tmp_path, before, lambda: host.restart_recorder().run(6, 20, loads))
    assert flight.verdict_of(late[-1]) == [("saturated", "sda", EPOCH_S + 60, ["backup"])]
    assert late[-1].clock_s - late[-1].problems[0].began.clock_s == 106
    assert not late[-1].earlier.incidents


def test_a_culprit_that_has_gone_is_still_mentioned_and_its_victim_is_not_blamed(tmp_path):
    host = Host()
    before = [*host.run(60), *host.backup(30)]
    late = arrive_late(tmp_path, before, lambda: host.restart_recorder().run(6, 20, [DB._replace(count=3000)]))
    assert flight.verdict_of(late[-1]) == [("saturated", "sda", EPOCH_S + 60, [])]
    assert "It began with backup in backup.service" in describe_problem(late[-1].problems[0])
