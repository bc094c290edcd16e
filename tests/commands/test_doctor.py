"""What iosat cannot see is said by `doctor`, by `unseen` and by a metric."""

import json
import os
import signal

import pytest

from iotop_sat.collect.trace.features import Features
from iotop_sat.data.metadata import Origin
from tests.collect.test_trace_programs import Kernel
from tests.commands.test_agreement import metrics_of
from tests.support.needs import need_root
from tests.support.running import iosat, json_lines
from tests.support.synthetic import Rig
from tests.support.trees import Tree


@pytest.fixture
def bare_host(tmp_path):
    """The environment for a host with a hard disk under a volume, and no BTF, kernel log, pressure or history."""
    tree = Tree(tmp_path)
    tree.device("sda", "8:0", device__model="ST8000", device__vendor="ATA", queue__rotational=1)
    tree.device("dm-0", "253:0", slaves=["sda"])
    tree.write("bin/smartctl", f'#!/bin/sh\necho "$@" >>{tmp_path}/calls; cat {tmp_path}/reply')
    (tmp_path / "bin/smartctl").chmod(0o755)
    return {**os.environ, **tree.env, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}


def test_doctor_and_the_monitor_agree_on_what_is_missing(bare_host):
    missing = set(json.loads(iosat("doctor", "--json", env=bare_host).stdout)["unseen"])
    assert missing >= {"tracing", "fsync", "kernel-log", "pressure", "volumes", "drive-health", "history"}
    assert set(json_lines(iosat("--json", 0.4, 5, env=bare_host).stdout)[-1]["unseen"]) == missing
    assert "psi=1" in iosat("doctor", env=bare_host).stdout


def test_a_failing_drive_is_asked_once_in_a_run_and_never_if_that_is_turned_off(bare_host, tmp_path):
    need_root()
    (tmp_path / "reply").write_text('{"smart_status": {"passed": false}}')
    assert "expects to fail soon" in iosat("check", "--seconds", 3, status=1, env=bare_host).stdout
    iosat("check", "--seconds", 1, "--no-drive-health", status=0, env=bare_host)
    (call,) = (tmp_path / "calls").read_text().splitlines()
    assert {"--nocheck=standby,3", "--device=sat"} <= set(call.split())


def test_a_metric_shows_what_is_missing():
    rig = Rig()
    samples = metrics_of(rig.tick(events=(Origin(unseen=("fsync",)),)))
    unseen = {each.labels["source"]: each.value for each in samples if each.name == "iosat_unseen"}
    assert unseen == {"fsync": 1}


@pytest.mark.parametrize(
    ("absent", "expected"),
    [
        (["btrfs_sync_seen"], "always"),
        (["btrfs_sync_ended", "btrfs_sync_began"], "on-demand"),
        (["btrfs_sync_seen", "btrfs_sync_ended", "btrfs_sync_began"], None),
    ],
)
def test_a_filesystem_whose_tracepoints_are_all_missing_is_known_to_be_untimed(absent, expected):
    features = Features(Kernel(absent=absent))
    features.attach_missing(0)
    assert features.fsync_timing("btrfs") == expected


def test_check_works_under_a_parent_that_ignores_sigchld(bare_host):
    def ignore_children():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    for _ in range(3):
        assert "IOSAT OK" in iosat("check", "--seconds", 1, env=bare_host, preexec_fn=ignore_children).stdout
