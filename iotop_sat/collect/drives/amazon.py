"""Reads the statistics page of an Amazon EBS volume or instance store. The layout is that of nvme-cli's amzn plugin."""

from __future__ import annotations

import struct

from iotop_sat.collect.drives.nvme import read_log_page
from iotop_sat.collect.drives.report import DriveReport
from iotop_sat.collect.files import Roots
from iotop_sat.data.health import DriveLimit

EBS_MODEL, INSTANCE_STORE_MODEL = "Amazon Elastic Block Store", "Amazon EC2 NVMe Instance Storage"
_EBS_MAGIC, _INSTANCE_STORE_MAGIC = 0x3C23B510, 0xEC2C0D7E
_LOG, PAGE_BYTES = 0xD0, 4096  # log IDs this high mean something different to each vendor
_TOTALS = struct.Struct("<I 52x 4Q")  # the magic number, and the microseconds for which demand exceeded each limit
_LIMITS: tuple[DriveLimit, ...] = ("volume-iops", "volume-throughput", "instance-iops", "instance-throughput")


def parse_statistics(page: bytes, is_ebs: bool) -> DriveReport:
    if len(page) < PAGE_BYTES:
        raise ValueError("a short page")
    magic, *totals_us = _TOTALS.unpack_from(page)
    if magic != (_EBS_MAGIC if is_ebs else _INSTANCE_STORE_MAGIC):
        raise ValueError("not a statistics page")
    totals_s = ((limit, total_us / 1e6) for limit, total_us in zip(_LIMITS, totals_us))
    return DriveReport(limited_s=tuple(each for each in totals_s if is_ebs or each[0].startswith("instance")))


def read_ebs(name: str, roots: Roots) -> DriveReport:
    return parse_statistics(read_log_page(roots.node(name), _LOG, PAGE_BYTES, namespace=1), is_ebs=True)


def read_instance_store(name: str, roots: Roots) -> DriveReport:
    return parse_statistics(read_log_page(roots.node(name), _LOG, PAGE_BYTES, namespace=None), is_ebs=False)
