import shutil

import psutil
import pytest

from iotop_sat.collect.processes import ProcessScanner
from iotop_sat.collect.task_stat import PF_KTHREAD
from tests.support.needs import need_linux
from tests.support.trees import Tree


class Processes(Tree):
    def put(self, pid, name, written=0, own=None, states="S", flags=0, children_faults=0, parent=1):
        """Write a process with one thread for each letter of `states`. `own` is `written` without reaped children."""

        def stat(state):
            return (
                f"{pid} ({name}) {state} {parent} 1 1 0 0 {flags} 0 {children_faults}"
                + " 0" * 8
                + f" {len(states)} 0 77"
                + " 0" * 30
            )

        def io(count):
            return f"rchar: 0\nwchar: 0\nsyscr: 0\nsyscw: 0\nread_bytes: 0\nwrite_bytes: {count}"

        self.write(f"proc/{pid}/stat", stat(states[0]))
        if written is not None:
            self.write(f"proc/{pid}/io", io(written))
        for index, state in enumerate(states):
            self.write(f"proc/{pid}/task/{pid + index}/stat", stat(state))
            self.write(f"proc/{pid}/task/{pid + index}/io", io(0 if index else written if own is None else own))


@pytest.fixture
def tree(tmp_path, monkeypatch):
    need_linux()
    monkeypatch.setattr(psutil, "PROCFS_PATH", "/proc")
    made = Processes(tmp_path)
    made.write("proc/stat", "btime 1700000000")
    return made


def rates(scanner, now_s):
    return {process.name: process.write_bytes_per_s for process in scanner.scan(lambda: now_s)}


def test_only_a_process_that_did_the_io_itself_is_blamed(tree):
    tree.put(900010, "a) [bold] (b", written=100)
    tree.put(900020, "bash")
    tree.put(900030, "kworker/u4:1", flags=PF_KTHREAD)
    scanner = ProcessScanner(tree.roots)
    assert rates(scanner, 0) == {}
    tree.put(900010, "a) [bold] (b", written=2100)
    tree.put(900020, "bash", written=10**9, own=0, children_faults=90)
    tree.put(900030, "kworker/u4:1", written=10**9, flags=PF_KTHREAD)
    tree.put(900040, "newborn", written=600)
    assert rates(scanner, 2) == {"a) [bold] (b": 1000, "newborn": 300}


def test_a_server_that_reaps_children_still_shows_its_own_io(tree):
    tree.put(900010, "server", written=500, own=100, children_faults=1)
    scanner = ProcessScanner(tree.roots)
    scanner.scan(lambda: 0)
    tree.put(900010, "server", written=9000, own=300, children_faults=2)
    assert rates(scanner, 1) == {"server": 200}


def test_blocked_threads_count_even_where_the_io_is_hidden(tree):
    tree.put(900010, "mysqld", written=None, states="SDDS")
    scanner = ProcessScanner(tree.roots)
    (found,) = scanner.scan(lambda: 0)
    assert (found.blocked_threads, found.write_bytes_per_s, scanner.unreadable) == (2, None, 1)


@pytest.mark.parametrize(("reaped", "rates_found"), [(10**9, []), (10**9 + 500, [500])])
def test_short_lived_children_are_charged_only_io_that_no_scan_has_counted(tree, tmp_path, reaped, rates_found):
    tree.put(900010, "xargs", children_faults=1)
    tree.put(900020, "old", written=10**9, parent=900010)
    scanner = ProcessScanner(tree.roots)
    scanner.scan(lambda: 0)
    shutil.rmtree(tmp_path / "proc/900020")
    tree.put(900010, "xargs", written=reaped, own=0, children_faults=5)
    tree.put(900030, "new", parent=900010)
    scanner.scan(lambda: 1)
    assert [children.reaped.write_bytes_per_s for children in scanner.short_lived_children] == rates_found


def test_a_delayed_scan_does_not_lower_the_rates(tree):
    tree.put(900010, "backup")
    scanner = ProcessScanner(tree.roots)
    scanner.scan(iter([0, 4]).__next__)
    tree.put(900010, "backup", written=1000)
    assert rates(scanner, 5) == {"backup": 1000}
