import gzip
import json
import lzma
from pathlib import Path

import pytest

from iotop_sat.sources.logs.log import MAX_DEVICES
from iotop_sat.sources.logs.stamps import Clock
from iotop_sat.sources.logs.text import MAX_LINE_CHARS
from tests.support.running import by_name, iosat, json_lines, refusal, replayed, started

CASES = Path(__file__).parents[1] / "cases"
BANNER = "Linux 6.1.0 (db) \t03/14/24 \t_x86_64_\t(8 CPU)\n\n"
HEADER = "Device r/s w/s rkB/s wkB/s r_await w_await aqu-sz %util\n"


def report(reads, await_ms, util=100):
    figures = (reads, 0, 4 * reads, 0, await_ms, 0, reads * await_ms / 1000, util)
    return f"{HEADER}sda {' '.join(f'{figure:.2f}' for figure in figures)}\n\n"


def sda(text, **options):
    return [by_name(sample)["sda"] for sample in replayed(text.encode(), **options)]


def test_the_since_boot_report_is_used_as_a_baseline_and_not_as_an_interval():
    found = sda(BANNER + report(20, 5, util=10) + report(800, 20) * 3)
    assert [(each["r_baseline_source"], each["r_saturation"]) for each in found] == [("since-boot", 4)] * 3
    assert found[-1]["state"] == "saturated"


def test_keep_first_treats_the_first_report_as_an_interval():
    assert len(sda(BANNER + report(20, 5) * 2, keep_first=True)) == 2


def test_a_log_without_timestamps_has_no_time_or_interval():
    (sample,) = replayed((BANNER + report(20, 5) * 2).encode())
    assert (sample["time"], sample["interval_s"], sample["host"]) == (None, None, "db")


def test_saturation_is_computed_from_a_combined_await():
    rows = [(100, 0.5, 5)] * 2 + [(800, 16, 20)]
    lines = (
        f"10:{10 * n:02}:00 sda {tps} 400 400 0 4 {queue_depth} {ms} 50\n"
        for n, (tps, queue_depth, ms) in enumerate(rows, 1)
    )
    last = sda(BANNER + "10:00:00 DEV tps rkB/s wkB/s dkB/s areq-sz aqu-sz await %util\n" + "".join(lines))[-1]
    assert (last["saturation"], last["r_await_ms"], last["state"]) == (4, None, "saturated")


def test_a_stall_in_a_log_is_reported_as_inferred():
    last = sda(BANNER + report(200, 5) * 3 + report(0, 0) * 2)[-1]
    assert last["state"] == "stalled"
    assert "inferred" in last["reason"]


def test_a_log_that_begins_in_a_stall_does_not_rule_out_the_disk():
    assert replayed((BANNER + report(200, 5) + report(0, 0) * 3).encode())[-1]["state"] == "unknown"


def test_a_time_prefixed_to_each_line_is_used_as_the_timestamp():
    text = "".join(f"2024-03-14 10:00:0{2 * n} {line}\n" for n in range(3) for line in report(20, 5).splitlines())
    assert [(each["time"], each["interval_s"]) for each in replayed(text.encode())][-1] == (
        "2024-03-14T10:00:04.000",
        2,
    )


def test_a_group_row_is_not_counted_twice():
    text = report(500, 2).rstrip() + "\n all 500.00 0.00 9.00 0.00 2.00 0.00 1.00 100.00\n"
    assert replayed(text.encode())[0]["io_load"] == 1


@pytest.mark.parametrize(
    "stamp",
    [
        "12/25/26 16:00:05",
        "12/25/2026 04:00:05 PM",
        "25/12/26 16:00:05",
        "25.12.2026 16:00:05",
        "25.12.2026 16.00.05",
        "2026年12月25日 16時00分05秒",
        "2026년 12월 25일 오후 04시 00분 05초",
        "2026-12-25T17:00:05+0100",
        "2026-12-25 16:00:05 UTC",
        "1798214405",
    ],
)
def test_timestamps_are_parsed_in_many_formats(stamp):
    assert Clock().read(stamp).wall_s == 1798214405


@pytest.mark.parametrize("after", ["04/04/24 00:00:01", "03/05/24 00:00:01", "00:00:01"])
def test_an_interval_across_midnight_is_right_in_any_date_order(after):
    clock = Clock()
    before_s = clock.read("03/04/24 23:59:59").running_s
    assert clock.read(after).running_s - before_s == 2


def test_skipped_lines_are_counted():
    text = BANNER + report(20, 5) * 2 + "sdb 20.00 0.00 80.00 0.Connection closed\n" + report(20, 5)
    assert "skipped 1 line " in iosat("replay", "-", "--json", input=text).stderr


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"", "empty"),
        (b"Dear all,\n", "iostat -xt"),
        (b"Device: tps Blk_read/s Blk_wrtn/s Blk_read Blk_wrtn\nsda 1 2 3 4 5\n", "without -x"),
        (b"sda 0.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00\n", "with no header"),
        (b"10:10:01 dev8-0 70.00 800.00 320.00 16.00 0.28 4.00 3.57 25.00\n", "columns cannot be identified"),
        (HEADER.encode() + b"sda 1.00 2.00 3.00 4.00 5.00 6.00 7.00 8.00 9.00\n", "do not match its header"),
        (lzma.compress(b"TS 1\n" + (b" " * 10**6 + b"\n") * 50), "unpacks"),
        (b"8 0 sda 1 2 3 4 5 6 7 8 9 10 11\n", "TS"),
        (b"\x96\xd5\x75\x21\0\0\0\0", "sadf -d"),
        (b"x" * (MAX_LINE_CHARS + 1), "line of more than"),
        (gzip.compress(b"TS 1\n" + (b" " * 10**6 + b"\n") * 50), "unpacks"),
        (b"TS 1\n" + b"".join(b"8 0 d%d 1 2 3 4\n" % n for n in range(MAX_DEVICES + 1)), "devices at once"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_input_is_refused_with_its_cause_or_remedy(tmp_path, content, why):
    (tmp_path / "log").write_bytes(content)
    assert why in refusal("replay", tmp_path / "log", "--json")


@pytest.mark.parametrize(
    "case", ["log-v12-idle-await", "log-human-four-tables", "log-json", "log-sar-pretty-locale", "ds-stall"]
)
def test_standard_input_is_followed_without_waiting_for_its_end(case):
    path = CASES / f"{case}.txt"
    expected = json_lines(iosat("replay", path, "--json").stdout)
    with started("replay", "-", "--json", stdin=-1) as process:
        process.stdin.write(path.read_text())
        process.stdin.flush()
        assert [json.loads(process.stdout.readline()) for _ in expected] == expected
