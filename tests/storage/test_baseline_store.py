import json
import multiprocessing
import shutil
from pathlib import Path

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.data.baselines import Baseline, Capacity
from iotop_sat.data.events import BaselinesSet
from iotop_sat.storage.baselines import BaselineStore

SAMPLES = Path(__file__).parents[1] / "samples"
READ = Baseline("read", 0.5, 4096, "captured", 900, 0.4, taken_s=1.7e9)


@pytest.fixture
def store(tmp_path):
    return BaselineStore(str(tmp_path))


def test_a_version_1_file_loads_completely(store):
    shutil.copy(SAMPLES / "baselines-v1.json", store.path)
    (saved,) = store.load().values()
    assert (saved.name, saved.capacity) == ("sda", Capacity("read", 16384, 16, 76846.0))
    assert saved.baselines == (READ, Baseline("write", 2.5, 8192, "probed", 400, 1.0, True, 1.7e9, 1.4))


def test_a_new_baseline_replaces_only_the_one_of_the_same_direction_and_size(store):
    others = (READ._replace(direction="write"), READ._replace(size_bytes=262144))
    store.save(["id"], BaselinesSet("sda", (READ, *others)))
    store.save(["id"], BaselinesSet("sdb", (READ._replace(await_ms=0.7),)))
    assert set(store.load()["id"].baselines) == {READ._replace(await_ms=0.7), *others}


def test_flush_baselines_are_stored_outside_the_list_that_release_0_1_reads(store):
    flush = READ._replace(direction="flush", size_bytes=None)
    store.save(["id"], BaselinesSet("sda", (READ, flush)))
    assert store.load()["id"].baselines == (READ, flush)
    (stored,) = json.loads(Path(store.path).read_text())["devices"]
    assert [each["direction"] for each in stored["baselines"]] == ["read"]


def save_many(directory, worker):
    for number in range(10):
        BaselineStore(directory).save([f"{worker} {number}"], BaselinesSet("sda", (READ,)))


def test_concurrent_processes_keep_each_others_baselines(store, tmp_path):
    with multiprocessing.get_context("fork").Pool(4) as pool:
        pool.starmap(save_many, [(str(tmp_path), worker) for worker in range(4)])
    assert len(store.load()) == 40


@pytest.mark.parametrize(
    "content", ["", "{", "[]", '{"version": 1, "devices": [{"name": 3}]}', "[" * 10**5], ids=range(5)
)
def test_a_damaged_file_is_set_aside(store, tmp_path, content):
    Path(store.path).write_text(content)
    store.save(["id"], BaselinesSet("sda", (READ,)))
    assert [path.read_text() for path in tmp_path.glob("*.damaged-*")] == [content]
    assert "damaged and have been moved to" in store.warning
    assert list(store.load()) == ["id"]


def test_a_file_of_a_newer_version_is_not_overwritten(store):
    Path(store.path).write_text('{"version": 2}')
    with pytest.raises(IosatError, match="newer iosat"):
        store.save(["id"], BaselinesSet("sda", (READ,)))
    assert Path(store.path).read_text() == '{"version": 2}'
