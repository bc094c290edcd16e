import signal

import pytest
from hypothesis import settings

from tests.support.needs import need_programs, need_slow_disk
from tests.support.slowdisk import slow_disk
from tests.support.workloads import filled

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the slow tests and the whole lab; takes over an hour")
    parser.addoption("--save-corpus", action="store_true", help="save the recording of each scenario to tests/corpus")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("slow") and not (item.get_closest_marker("selected") or config.getoption("--all")):
            item.add_marker(pytest.mark.skip(reason="takes long; run `scripts/test --all`"))


@pytest.fixture(autouse=True, scope="session")
def children_receive_sighup():
    """Install a SIGHUP handler under nohup. Children inherit an ignored signal, but do not inherit a handler."""
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("IOSAT_SYSSTAT", str(tmp_path / "sysstat"))
    monkeypatch.setenv("IOSAT_CONFIG", "")
    monkeypatch.setenv("IOSAT_HISTORY", "")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    for name in ("NO_COLOR", "IOSAT_PROC", "IOSAT_SYS", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def disk():
    """A mounted ext4 loop device that serves 4 requests at a time, each in 5 ms."""
    need_slow_disk()
    with slow_disk(ext4=True) as disk:
        yield disk


@pytest.fixture
def data_file(disk):
    need_programs("fio")
    return filled(disk.mount / "data")
