"""verdicts.txt holds the text of every kind of verdict, so that the wording can be reviewed in one place.

After a change of wording, run `IOSAT_UPDATE_GOLDEN=1 scripts/test tests/wording` and read the diff.
"""

import functools
import os
import re
from pathlib import Path

from iotop_sat.data.bench_results import SweepUpdate
from iotop_sat.data.events import OwnLoad
from iotop_sat.data.health import DiskHealth, DriveHealth, KernelLine
from iotop_sat.judge.assessment import Conclusion, assess
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.timeline import RuleFailed
from iotop_sat.render.headline import headline
from iotop_sat.render.problems import next_step
from iotop_sat.render.text import as_text, wrapped
from iotop_sat.render.top_lines import top_lines
from iotop_sat.render.words import words_by_kind
from tests.corpus import entries
from tests.judge.test_beyond_counters import ARRAY, POOL, Host
from tests.judge.test_whose_fault import SLOW
from tests.support.synthetic import Rig

GOLDEN = Path(__file__).with_name("verdicts.txt")
ON_CALL = Path(__file__).parents[2] / "docs/on-call.md"
WIDTH = 80

# A verdict is a problem's kind and cause, or else a conclusion and a finding. Each is taken from a corpus entry.
FROM_THE_CORPUS = [
    ("idle", "cold_du"),
    ("little_waiting near-baseline", "healthy_writeback"),
    ("clear near-baseline", "pg_healthy"),
    ("clear within-limits", "healthy_writeback"),
    ("bottleneck near-baseline", "healthy_at_full_util_captured"),
    ("no_impact burst", "ok_redis_everysec"),
    ("undetermined undecided", "healthy_hard_disk"),
    ("undetermined reset", "lab_a_suspended_volume_and_a_full_thin_pool"),
    ("pending saturation", "backup_beside_wal_captured"),
    ("saturated process", "backup_beside_wal_captured"),
    ("saturated process", "short_lived_traced"),
    ("saturated process", "saturated_late"),
    ("saturated process", "repeated_bursts"),
    ("saturated process", "postgres_beside_vacuum"),
    ("saturated writeback", "buffered_writer_ext4"),
    ("saturated writeback", "k8s_overlay_nonroot"),
    ("saturated discards", "rm_discard"),
    ("saturated rebuild", "lab_a_raid5_loses_a_member_and_is_rebuilt"),
    ("saturated", "maria_alter_late_nonroot"),
    ("saturated process", "capped_service"),
    ("recovered", "capped_service"),
    ("slow", "too_slow_for_etcd"),
    ("slow device", "slow_commits_captured_ext4"),
    ("slow device", "slow_under_load"),
    ("slow device", "slow_late_readers_1"),
    ("slow device", "lab_one_member_under_lvm_and_luks"),
    ("slow quota", "lab_a_volume_at_its_quota"),
    ("throttled limit", "lab_limits_on_a_service"),
    ("throttled limit", "lab_a_share_under_io_cost"),
    ("stalled device", "lab_one_member_under_lvm_and_luks"),
    ("stalled device", "lab_a_server_that_is_slow_and_then_silent"),
    ("frozen", "lab_a_filesystem_freezes_and_then_stops_ext4"),
    ("suspended", "lab_a_suspended_volume_and_a_full_thin_pool"),
    ("suspended", "lab_a_multipath_volume_loses_its_paths"),
    ("blocked", "lab_a_suspended_volume_and_a_full_thin_pool"),
    ("errors device", "lab_a_scsi_disk_that_fails"),
    ("gone device", "lab_a_disk_is_pulled_from_under_a_volume"),
    ("read-only", "lab_a_filesystem_freezes_and_then_stops_ext4"),
    ("full", "full"),
    ("full process", "deleted_log"),
    ("filling", "buffered_writer_ext4"),
    ("filling process", "filled_by_a_writer"),
    ("cpu-limit", "at_a_cpu_limit"),
    ("load-stopped", "load_stops"),
    ("degraded device", "lab_an_lvm_mirror_loses_a_leg"),
    ("memory swap", "lab_a_service_swaps_to_a_disk_and_then_to_zram"),
    ("memory", "thrash"),
    ("outlier device", "long_shelf_with_an_outlier"),
]


FROM_RECORDS = {
    "a full queue": {"disks": (DiskHealth("sda", errors=2),)},
    "a worn drive": {"drives": (DriveHealth("sda", 5, warnings=("spare",), new_media_errors=3, measured_s=60),)},
    "XFS": {"kernel_log": (KernelLine("md0", "XFS (md0): Metadata CRC error detected", 0, corruption_age_s=0),)},
    "a busy pool": {"stacks": (POOL._replace(txg_s=14.0),)},
    "a suspended pool": {"stacks": (POOL._replace(halt="suspended"),)},
    "a failed array": {"stacks": (ARRAY._replace(type="raid0", is_broken=True, missing=1, lost=("sdb",)),)},
}


def verdict_of(snapshot):
    assessment = assess(snapshot, Scope())
    if assessment.recovery and assessment.held:
        return "recovered"
    if assessment.leads:
        return assessment.leads[0].kind
    if assessment.problems:
        parts = assessment.problems[0].kind.name, assessment.problems[0].cause
    else:
        parts = assessment.conclusion.name.lower(), assessment.reading and assessment.reading.finding.word
    return " ".join(filter(None, parts))


def from_the_corpus():
    for verdict, name in FROM_THE_CORPUS:
        matching = [each for each in Engine().run(entries.load(name)[0]) if verdict_of(each) == verdict]
        assert matching, f"{name} never shows {verdict}"
        yield name, matching[len(matching) // 3]


def from_invented_disks():
    rig = Rig()
    rig.run(10, reads=400, read_ms=2)
    yield "a bug in a rule", rig.snapshots[-1]._replace(failed_rules=(RuleFailed("nfs", "KeyError: 1", "nfs.py:9"),))
    rig.run(5, reads=1000, read_ms=3.5)
    yield "a growing load", rig.snapshots[-1]
    rig.run(5, reads=1130, read_ms=30)
    rig.run(1, reads=400, read_ms=2)
    yield "the first good sample", rig.snapshots[-1]
    rig = Rig()
    rig.remove("sda")
    yield "no disk", rig.tick()
    rig = Rig()
    rig.run(5, reads=200, read_ms=2)
    sweep = SweepUpdate(device="sda", directory="/data", operation="read", size_bytes=4096, depths=(64,), seconds=5)
    rig.run(5, events=[OwnLoad(("sda",)), sweep], reads=2000, read_ms=32)
    yield "iosat's own sweep", rig.snapshots[-1]

    names = ("sda", "sdb", "sdc", "sdd")
    rig = Rig(*names)
    for read_ms in [2] * 10 + [50] * 5:
        for name in names:
            rig.work(name, reads=800 / read_ms, read_ms=read_ms)
        rig.tick()
    yield "four disks at once", rig.snapshots[-1]

    for source, records in FROM_RECORDS.items():
        host = Host()
        host.seconds(5, records)
        yield source, host.snapshots[-1]
    for limit, temperature_c in (("thermal", 81), ("volume-iops", None), ("instance-throughput", None)):
        host, drive = (
            Host(),
            DriveHealth("sda", 0, temperature_c=temperature_c, measured_s=60, limited_pct=((limit, 85),)),
        )
        host.seconds(5, {"drives": (drive,)}, sda=SLOW)
        yield limit, host.snapshots[-1]


@functools.cache
def examples():
    return [*from_the_corpus(), *from_invented_disks()]


def section(source, snapshot):
    assessment = assess(snapshot, Scope())
    texts = [
        f"verdict: {headline(assessment, snapshot)}",
        *(f"advice: {next_step(p)}" for p in assessment.problems[:1]),
    ]
    screen = as_text(top_lines(assessment, snapshot, WIDTH, 2))
    rest = as_text(line for text in texts for line in wrapped(text, 120, indent="    "))
    return f"## {verdict_of(snapshot)} ({source})\n\n{screen}\n\n{rest}\n"


def test_the_wording_is_as_reviewed():
    text = "\n".join(section(*each) for each in examples())
    if os.environ.get("IOSAT_UPDATE_GOLDEN"):
        GOLDEN.write_text(text, "utf-8")
    assert text == GOLDEN.read_text("utf-8")


def test_every_kind_and_conclusion_has_an_example():
    assessments = [assess(snapshot, Scope()) for _, snapshot in examples()]
    assert {each.conclusion for each in assessments} == set(Conclusion)
    kinds = {problem.kind.name for each in assessments for problem in each.problems}
    assert set(words_by_kind()) - kinds == set(), "add an example to FROM_THE_CORPUS or from_invented_disks"


def test_no_verdict_has_a_semicolon():
    assert [text for _, each in examples() if ";" in (text := headline(assess(each, Scope()), each))] == []


def test_the_manual_quotes_real_verdicts():
    quoted = re.findall(r"```text\n(.*?)```", ON_CALL.read_text("utf-8"), re.DOTALL)
    assert len(quoted) > 10
    assert [each for each in quoted if each not in GOLDEN.read_text("utf-8")] == []
