from unittest.mock import ANY

import pytest

from iotop_sat.collect.cgroups import Hierarchy
from iotop_sat.collect.collector import ReadContext
from iotop_sat.collect.collectors.limits import LimitReader, LimitUse, LimitWatch
from iotop_sat.collect.io_scan import cgroup_rates
from iotop_sat.collect.topology import Topology
from iotop_sat.data.samples import SystemCounters
from tests.support.trees import Tree

NAMES = {"8:0": "sda"}
APP = "/system.slice/app.service"


class V2(Tree):
    def __init__(self, folder):
        super().__init__(folder)
        self.write("sys/fs/cgroup/cgroup.controllers", "cpu io memory")

    def limit(self, cgroup, iops):
        self.write(f"sys/fs/cgroup{cgroup}/io.max", f"8:0 rbps=max wbps=max riops={iops or 'max'} wiops=max")

    def count(self, cgroup, reads):
        self.write(f"sys/fs/cgroup{cgroup}/io.stat", f"7:0\n8:0 wios=0 rios={reads} rbytes={4096 * reads} wbytes=0")


class V1(Tree):
    def limit(self, cgroup, iops):
        self.write(f"sys/fs/cgroup/blkio{cgroup}/blkio.throttle.read_iops_device", f"8:0 {iops}" if iops else "")

    def count(self, cgroup, reads):
        self.write(
            f"sys/fs/cgroup/blkio{cgroup}/blkio.throttle.io_serviced",
            f"8:0 Read {reads}\n8:0 Total {reads}\nTotal {reads}",
        )


@pytest.fixture(params=[V1, V2])
def tree(request, tmp_path):
    return request.param(tmp_path)


def test_a_limit_is_reported_with_its_rate_until_it_is_removed(tree):
    tree.limit(APP, 50)
    tree.count(APP, 1000)
    watch = LimitWatch(Hierarchy.find(tree.roots))
    assert watch.uses(0, NAMES, False) == ()
    tree.count(APP, 1098)
    (use,) = watch.uses(2, NAMES, False)
    assert use._replace(file=None) == LimitUse("sda", APP, "riops", 50, 49)
    assert use.file in (f"/sys/fs/cgroup{APP}/io.max", f"/sys/fs/cgroup/blkio{APP}/blkio.throttle.read_iops_device")
    tree.limit(APP, None)
    tree.count(APP, 5000)
    assert watch.uses(3, NAMES, False) == ()


def test_a_limit_set_later_among_many_cgroups_is_found_soon_once_tasks_wait(tree):
    for number in range(200):
        tree.count(f"/system.slice/unit{number}.service", 0)
    watch = LimitWatch(Hierarchy.find(tree.roots))
    assert not any(watch.uses(second, NAMES, False) for second in range(3))
    tree.limit(APP, 50)
    found = []
    for second in range(3, 6):
        tree.count(APP, 50 * second)
        found += watch.uses(second, NAMES, True)
    assert found[-1].cgroup == APP


def test_a_parent_is_not_blamed_for_its_children():
    def counters(reads):
        return {path: {"8:0": {"riops": reads, "rbps": 10 * reads}} for path in ("/", "/system.slice", APP)}

    assert [(each.path, each.iops) for each in cgroup_rates(counters(0), counters(100), NAMES, 2, nested=True)] == [
        (APP, 50)
    ]


def test_there_is_no_hierarchy_without_the_io_controller(tmp_path):
    tree = Tree(tmp_path)
    tree.write("sys/fs/cgroup/cgroup.controllers", "cpu memory")
    assert Hierarchy.find(tree.roots) is None


def test_a_cgroup_created_during_a_slow_search_is_found_once_a_limit_is_suspected(tree):
    for number in range(30):
        tree.limit(f"/unit{number}", None)
    watch = LimitWatch(Hierarchy.find(tree.roots))
    for second in (0, 2):
        watch.uses(second, NAMES, False)
    tree.limit("/app", 50)
    tree.count("/app", 0)
    watch.uses(3, NAMES, True)
    tree.count("/app", 50)
    assert [use.cgroup for use in watch.uses(4, NAMES, False)] == ["/app"]


def test_counts_belong_to_the_last_device_before_them_on_a_line(tmp_path):
    tree = V2(tmp_path)
    tree.write(f"sys/fs/cgroup{APP}/io.stat", "7:4 7:3 8:0 rios=5 wios=0\n7:2 rios=1")
    assert Hierarchy.find(tree.roots).counters(APP) == {"8:0": {"riops": 5, "wiops": 0}, "7:2": {"riops": 1}}


def test_a_limit_among_thousands_of_cgroups_is_measured_by_the_third_sample(tree):
    for number in range(3000):
        tree.count(f"/kubepods/pod{number}", 0)
    last = "/kubepods/pod1/container"
    tree.limit(last, 50)
    tree.device("sda", "8:0")
    reader, found = LimitReader(Topology.taken(tree.roots)), []
    for second in range(3):
        tree.count(last, 50 * second)

        def ask(task, is_first=second == 0):
            return None if is_first else task.function(*task.arguments)

        found.append(reader.read(ReadContext(second, {}, SystemCounters(), {}, ask, None, False, set())))
    assert found == [None, None, (LimitUse("sda", last, "riops", 50, 50, file=ANY),)]
