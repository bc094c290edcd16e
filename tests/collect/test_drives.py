"""Asking drives. The replies are built from the documented layouts; only the lab asks an (emulated) controller."""

import json
import random
import struct

import pytest

from iotop_sat.collect.collectors.drives import DriveHistory
from iotop_sat.collect.drives import amazon, nvme, smartctl
from iotop_sat.collect.drives.report import DriveReport
from iotop_sat.collect.drives.selection import drive_queries
from iotop_sat.collect.queries import Answer, Query, answer_to
from iotop_sat.collect.topology import Topology
from iotop_sat.policy import MEDIA_ERRORS_S
from tests.support.trees import Tree


def page(length, fields):
    built = bytearray(length)
    for offset, (layout, value) in fields.items():
        struct.pack_into(f"<{layout}", built, offset, value)
    return bytes(built)


def smart_page(warnings=0, media_errors=0, light_s=0, heavy_s=0):
    health = {0: ("B", warnings), 1: ("H", 323), 3: ("B", 100), 5: ("B", 180), 160: ("Q", media_errors)}
    return page(512, {**health, 176: ("Q", 999), 216: ("I", 7), 224: ("I", light_s), 228: ("I", heavy_s)})


def amazon_page(magic):
    return page(4096, {0: ("I", magic), 48: ("Q", 77), **{56 + 8 * n: ("Q", (n + 1) * 10**6) for n in range(4)}})


def answer_of(function, *arguments):
    return answer_to(Query(function, arguments, ()))


def test_a_smart_page_is_read_at_its_documented_offsets():
    report = nvme.parse_smart(smart_page(warnings=0b10101, media_errors=3, light_s=40, heavy_s=2))
    assert report == DriveReport(("spare", "reliability", "backup"), 50, 3, (("thermal", 42),))


def test_amazons_page_gives_the_time_at_each_limit_and_an_instance_store_has_no_volume():
    of_instance = (("instance-iops", 3), ("instance-throughput", 4))
    ebs = amazon.parse_statistics(amazon_page(0x3C23B510), is_ebs=True)
    assert ebs.limited_s == (("volume-iops", 1), ("volume-throughput", 2), *of_instance)
    assert amazon.parse_statistics(amazon_page(0xEC2C0D7E), is_ebs=False).limited_s == of_instance


def test_a_short_or_nonsensical_page_is_no_answer():
    rng = random.Random(1)
    pages = [b"", smart_page(31)[:300], bytes(4096), b"\xff" * 4096, *(rng.randbytes(4096) for _ in range(300))]
    assert not any(answer_of(nvme.parse_smart, each).value for each in pages)
    pages += [amazon_page(0x3C23B510)[:100], amazon_page(0xEC2C0D7E)]
    assert not any(answer_of(amazon.parse_statistics, each, True).value for each in pages)


def test_the_command_asks_for_the_right_length_and_sets_no_timeout(monkeypatch):
    sent = []
    monkeypatch.setattr(nvme.fcntl, "ioctl", lambda _, number, command: sent.append((number, bytes(command))))
    nvme.read_log_page("/dev/null", 0xD0, 4096, namespace=1)
    ((number, command),) = sent
    words = struct.unpack("=18I", command)
    assert (number, words[0], words[1], words[9], words[10], words[16]) == (
        0xC0484E41,
        2,
        1,
        4096,
        1023 << 16 | 0xD0,
        0,
    )


def test_a_refused_command_is_no_answer(monkeypatch):
    monkeypatch.setattr(nvme.fcntl, "ioctl", lambda *_: 0x4109)
    assert "refused" in answer_of(nvme.read_log_page, "/dev/null", 2, 512, 1).error


def smartctl_reply(status=0, **fields):
    return json.dumps({"smartctl": {"exit_status": status}, **fields})


def test_smartctl_counts_only_errors_of_the_media_that_were_not_corrected():
    table = [
        {"id": number, "raw": {"value": raw}} for number, raw in ((1, 10**8), (5, 7 << 32 | 8), (197, 2), (199, 50))
    ]
    sata = smartctl_reply(8, smart_status={"passed": False}, ata_smart_attributes={"table": table})
    assert smartctl.parse_reply(sata) == DriveReport(("failing", "pending-sectors"), media_errors=8)
    flicker = {"table": [{"id": 197, "raw": {"value": 1}}]}
    assert (
        smartctl.parse_reply(smartctl_reply(smart_status={"passed": True}, ata_smart_attributes=flicker))
        == DriveReport()
    )
    log = {"read": {"total_errors_corrected": 3 * 10**8, "total_uncorrected_errors": 1}}
    sas = smartctl_reply(smart_status={"passed": True}, scsi_grown_defect_list=4, scsi_error_counter_log=log)
    assert smartctl.parse_reply(sas) == DriveReport(media_errors=5)


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (smartctl_reply(3), "asleep"),
        (smartctl_reply(2), "could not"),
        ("UNRECOGNIZED OPTION: json", "7.0"),
        ('{"smart_status": {"pas', "no sense"),
        ('{"smart_status": []}', "no sense"),
    ],
)
def test_smartctl_without_a_health_status_is_no_answer(reply, why):
    assert why in answer_of(smartctl.parse_reply, reply).error


@pytest.mark.parametrize(
    ("name", "model", "more", "expected"),
    [
        ("nvme0n1", "Samsung SSD 980", {"device__transport": "pcie"}, nvme.read_smart),
        ("nvme0n1", "Amazon Elastic Block Store", {}, amazon.read_ebs),
        ("nvme0n1", "Amazon EC2 NVMe Instance Storage", {}, amazon.read_instance_store),
        ("sda", "ST8000NM000A", {"queue__rotational": 1}, smartctl.read_health),
        ("nvme0n1", "Amazon Elastic Block Store", {"device__transport": "tcp"}, None),
        ("nvme0n1", "MSFT NVMe Accelerator v1.0", {}, None),
        ("nvme0n1", "Microsoft NVMe Direct Disk v2", {}, None),
        ("nvme0n1", "nvme_card-pd", {}, None),
        ("nvme0n1", "", {}, None),
        ("sda", "PersistentDisk", {"queue__rotational": 1}, None),
        ("sda", "EphemeralDisk", {"queue__rotational": 0}, None),
        ("sda", "Virtual Disk", {"queue__rotational": 1}, None),
        ("sda", "PERC H730P", {"queue__rotational": 1}, None),
        ("sda", "Elements", {"queue__rotational": 1, "below": "pci0/usb2/2-1"}, None),
    ],
)
def test_each_drive_gets_only_the_command_that_is_meant_for_it(tmp_path, name, model, more, expected):
    tree = Tree(tmp_path)
    tree.device(name, "8:0", device__model=model, **more)
    assert [query.arguments[0] for query in drive_queries(Topology.taken(tree.roots))] == [expected] * bool(expected)


def test_namespaces_share_a_query_and_a_drive_that_sleeps_is_left_asleep(tmp_path):
    tree = Tree(tmp_path)
    for name in ("nvme0n1", "nvme0n2"):
        tree.device(name, f"259:{name[-1]}", device__model="ACME", device__device__power__runtime_status="suspended")
    (query,) = drive_queries(Topology.taken(tree.roots))
    assert (query.devices, answer_to(query).error) == (("nvme0n1", "nvme0n2"), "it is asleep")


def health_after(*pages_by_time):
    history = DriveHistory(("nvme0n1",))
    for at_s, each in pages_by_time:
        history.add(Answer(at_s, nvme.parse_smart(each)))
    return history.health(at_s)


def test_only_media_errors_that_rose_recently_are_a_fault():
    old, more = smart_page(media_errors=40), smart_page(media_errors=43)
    assert not health_after((0, old), (60, old)).has_fault
    assert health_after((0, old), (60, more), (120, more)).new_media_errors == 3
    assert not health_after((0, old), (60, more), (61 + MEDIA_ERRORS_S, more)).has_fault


@pytest.mark.parametrize(("after_s", "expected"), [(145, (("thermal", 75.0),)), (100, ()), (5, ()), (9000, ())])
def test_time_at_a_limit_is_a_share_of_the_time_between_reports_if_that_is_possible(after_s, expected):
    assert health_after((0, smart_page(light_s=100)), (60, smart_page(light_s=after_s))).limited_pct == expected
