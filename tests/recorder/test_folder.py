"""The recorder's folder: its limits, its privacy, and what survives damage."""

import os
import random
import shutil
import sqlite3
import stat
from pathlib import Path

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.base.units import DAY_S, HOUR_S, KIB, MIB
from iotop_sat.storage.flight import store
from iotop_sat.storage.flight.catalog import Catalog
from iotop_sat.storage.flight.store import Chunk, Limits, Store
from tests.recorder.stories import Host
from tests.support import flight
from tests.support.running import iosat
from tests.support.synthetic import EPOCH_S


def write_files(folder, limits, times_s, size=100):
    writer = Store(str(folder), limits, print)
    for wall_s in times_s:
        writer.add(Chunk(bytes(size), new_file_s=wall_s))
        writer.flush()
    writer.close()
    return [int(path.name[:8]) for path in flight.files_in(folder)]


def test_files_expire_with_age_and_other_files_are_left_alone(tmp_path):
    (tmp_path / "notes.iosat.txt").write_text("mine")
    hours_s = [EPOCH_S + hour * HOUR_S for hour in range(30)]
    assert write_files(tmp_path, Limits(DAY_S, MIB), hours_s) == list(range(6, 31))
    assert (tmp_path / "notes.iosat.txt").read_text() == "mine"


def test_a_clock_that_is_years_ahead_does_not_expire_the_history(tmp_path):
    assert write_files(tmp_path, flight.LIMITS, [EPOCH_S, EPOCH_S + 60, 2 * EPOCH_S, EPOCH_S + 120]) == [1, 2, 3, 4]


def test_the_oldest_files_give_way_to_the_size_limit(tmp_path):
    numbers = write_files(tmp_path, Limits(DAY_S, MIB), range(EPOCH_S, EPOCH_S + 30), size=100 * KIB)
    assert numbers == list(range(22, 31))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= MIB


def test_on_a_nearly_full_disk_the_folder_stops_growing_and_keeps_the_last_hour(tmp_path, monkeypatch):
    hours_s = [EPOCH_S + hour * HOUR_S for hour in range(6)]
    write_files(tmp_path, flight.LIMITS, hours_s[:4])
    monkeypatch.setattr(store, "RESERVED_SHARE", 1)
    monkeypatch.setattr(store, "RESERVED_BYTES", 1 << 60)
    assert write_files(tmp_path, flight.LIMITS, hours_s[4:]) == [3, 4, 5, 6]
    with pytest.raises(OSError, match="nearly full"):
        write_files(tmp_path, flight.LIMITS, [hours_s[-1] + 60], size=MIB)
    assert [int(path.name[:8]) for path in flight.files_in(tmp_path)] == [6, 7]


def test_the_folder_is_private_and_has_one_writer(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "LOCK_WAIT_S", 0)
    tmp_path.chmod(0o777)
    recording = flight.Recording(tmp_path)
    recording.add_all(Host().run(3))
    assert [stat.S_IMODE(each.stat().st_mode) for each in (tmp_path, *flight.files_in(tmp_path))] == [0o750, 0o640]
    assert Catalog(str(tmp_path)).is_recording
    with pytest.raises(IosatError, match="another recorder"):
        flight.Recording(tmp_path)
    recording.close()
    assert not Catalog(str(tmp_path)).is_recording


def test_a_shared_folder_is_refused_and_keeps_its_mode(tmp_path):
    tmp_path.chmod(0o1777)
    with pytest.raises(IosatError, match="other users can write"):
        flight.Recording(tmp_path)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: os.truncate(path, 0), lambda path: shutil.rmtree(path.parent)]
)
def test_a_file_that_is_deleted_under_the_recorder_is_written_again(tmp_path, harm):
    host, recording = Host(), flight.Recording(tmp_path / "history")
    recording.add_all([*host.run(40), *host.backup(10)])
    harm(flight.files_in(tmp_path / "history")[-1])
    recording.add_all(host.run(20))
    recording.close()
    assert "deleted or changed" in recording.warnings[0]
    assert sum(each.interval_s for each in flight.replay_folder(tmp_path / "history")) == 69
    assert len(flight.incidents_in(tmp_path / "history")) == 1


def spoil_pages(path):
    with open(path, "r+b") as file:
        file.seek(4096)
        file.write(random.Random(1).randbytes(12_000))


def from_a_newer_version(path):
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 99")
    database.close()


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: path.write_text("junk" * 99), spoil_pages, from_a_newer_version]
)
def test_the_index_is_only_a_cache(tmp_path, harm):
    host = Host()
    flight.record(tmp_path, host.night(40, 10, 20))
    before = flight.incidents_in(tmp_path)
    harm(tmp_path / "index.sqlite")
    assert flight.incidents_in(tmp_path) == before
    flight.record(tmp_path, host.restart_recorder().run(5))
    database = sqlite3.connect(tmp_path / "index.sqlite")
    assert database.execute("SELECT count(*) FROM incidents").fetchone() == (1,)
    database.close()


def test_a_reader_does_not_wait_for_a_writer_that_is_stuck_in_the_index(tmp_path):
    flight.record(tmp_path, Host().night(40, 10, 20))
    database = sqlite3.connect(tmp_path / "index.sqlite", isolation_level=None)
    database.execute("BEGIN EXCLUSIVE")
    assert len(flight.incidents_in(tmp_path)) == 1
    database.close()


def test_a_page_of_zeros_after_a_power_cut_loses_no_sample(tmp_path):
    host, recording = Host(), flight.Recording(tmp_path)
    live = recording.add_all([*host.run(40), *host.backup(13)])
    recording.store.close()
    last = flight.files_in(tmp_path)[-1]
    last.write_bytes(last.read_bytes() + bytes(4096))
    for replayed in (flight.replay_file(last), flight.replay_folder(tmp_path)):
        assert replayed[-1].wall_s == live[-1].wall_s
    history = iosat("history", "--dir", tmp_path).stdout
    assert "was saturated for 12s or more" in history
    assert f"skipped the damaged part of 1 file: {last.name}" in history


@pytest.mark.parametrize("seed", range(8))
def test_damage_to_one_file_is_reported_and_spares_the_others(tmp_path, seed):
    host, rng = Host(), random.Random(seed)
    flight.record(tmp_path, [*host.night(100, 10, 300), *host.night(100, 10, 100)])
    path = flight.files_in(tmp_path)[1]
    data = bytearray(path.read_bytes())
    start = rng.randrange(len(data) - 40) if seed else 0
    data[start : start + 40] = rng.randbytes(40)
    path.write_bytes(data)
    assert [each.name.text for each in Catalog(str(tmp_path)).damaged] == [path.name]
    assert flight.incidents_in(tmp_path)[0].began_s == EPOCH_S + 510
    assert [each.wall_s - EPOCH_S for each in flight.replay_folder(tmp_path) if each.problems][-1] > 510


@pytest.mark.parametrize("size", [0, 900])
def test_a_file_that_was_truncated_later_is_damaged(tmp_path, size):
    host = Host()
    flight.record(tmp_path, [*host.night(100, 10, 300), *host.night(100, 10, 100)])
    os.truncate(path := flight.files_in(tmp_path)[1], size)
    assert f"damaged part of 1 file: {path.name}" in iosat("history", tmp_path).stdout


def test_the_folder_of_version_1_still_opens():
    sample = str(Path(__file__).parents[1] / "samples" / "history-v1")
    (incident,) = flight.incidents_in(sample)
    assert (incident.what, incident.culprits[0].unit, incident.victims) == ("saturated", "backup.service", ("db",))
    assert Catalog(sample).index.levels_of("sda").levels[0].latency_ms == 1
    assert flight.verdict_of(flight.replay_folder(sample)[50]) == [("saturated", "sda", EPOCH_S + 40, ["backup"])]
