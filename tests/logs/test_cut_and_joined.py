"""Tables that were cut down, archives that were cut short, several files, many hosts, and other tools' files."""

import bz2
import gzip
import json
import lzma
import quopri
import random
import re

import pytest

from iotop_sat.sources.logs.preamble import MAX_LINES
from tests.logs.test_forms import BANNER, CASES, HEADER, report
from tests.logs.test_pastes import SADF, SADF_ROW
from tests.support.running import by_name, iosat, json_lines, refusal, replayed


def summary(text):
    return iosat("replay", "-", "--summary", input=text).stdout


def timed(first, reports, host="db"):
    stamps = (f"2024-03-14T03:{second // 60:02}:{second % 60:02}+0000\n" for second in range(first, 3600))
    return BANNER.replace("(db)", f"({host})") + "".join(map(str.__add__, stamps, reports))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("Device w/s w_await aqu-sz %util\nsda 200.00 1.00 0.20 20.00\n", "OK: .*only writes are judged"),
        ("Device w/s w_await aqu-sz %util\nsda 200.00 1.00 50.00 100.00\n", "UNKNOWN: .*only writes are judged"),
        ("Device w/s w_await aqu-sz %util\n" + "sda 0.00 0.00 9.00 100.00\n" * 4, "UNKNOWN: "),
        ("Device r/s w/s r_await w_await\nsda 100.00 0.00 400.00 0.00\n", "(SLOW|SATURATED): "),
        ("DEV avgqu-sz await %util\nsda 40.00 400.00 100.00\n", "(SLOW|SATURATED): .*IOPS is estimated"),
    ],
)
def test_a_table_that_was_cut_down_is_judged_on_what_it_has(table, words):
    assert re.match(words, summary(table).partition("\n")[2], re.DOTALL)


def test_a_table_with_no_measure_of_load_is_refused():
    assert "too few columns" in refusal("replay", "-", "--summary", input="Device await %util\nsda 4.00 90.00\n")


def test_a_part_of_a_header_is_never_matched_with_a_part_of_a_row():
    text = (
        "10:00:00 DEV tps rkB/s wkB/s areq-sz ???\naqu-sz await svctm %util\n10:00:01 sda 219.00 9000.00 10.00 41.14\n"
    )
    assert "header is cut or broken" in refusal("replay", "-", "--summary", input=text)


def test_another_tools_rows_of_whole_numbers_are_not_disks():
    (sample,) = replayed(f"{report(20, 5)}10:18:32 sdc1 0 0 0 0 0 0 256 7\n".encode())
    assert list(by_name(sample)) == ["sda"]


def test_a_mail_in_quoted_printable_reads_like_the_table():
    text = (CASES / "log-v12-idle-await.txt").read_bytes()
    assert replayed(quopri.encodestring(text.replace(b"\n", b" \n"))) == replayed(text)


def test_a_sar_table_beside_an_iostat_table_is_read_too():
    sar = "03:00:01 DEV tps rkB/s wkB/s dkB/s areq-sz aqu-sz await %util\n"
    rows = "".join(f"03:{minute}0:01 sdb 40.00 160.00 0.00 0.00 4.00 32.00 800.00 100.00\n" for minute in "123")
    assert "sdb was slow" in summary(f"{report(200, 1, 20)}And later, from sar:\n{sar}{rows}")


def test_one_report_of_a_few_very_slow_requests_is_no_all_clear():
    assert "UNKNOWN: " in summary(report(2, 200, 40))


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, lambda data: bz2.compress(data, 1)])
def test_an_archive_that_is_cut_before_its_incident_says_so(tmp_path, compress):
    chance = random.Random(1)
    healthy = [report(chance.uniform(150, 250), chance.uniform(0.9, 1.1), 20) for _ in range(2500)]
    packed = compress(timed(0, healthy + [report(40, 800)] * 9).encode())
    (tmp_path / "log").write_bytes(packed[: len(packed) * 3 // 4])
    output = iosat("replay", tmp_path / "log", "--summary").stdout
    assert "UNKNOWN: " in output
    assert "is cut short" in output


def test_several_files_are_one_history_in_order_of_time_and_without_repeats(tmp_path):
    reports = [report(200, 1, 20)] * 30 + [report(800, 20)] * 10
    (tmp_path / "a.log.1.gz").write_bytes(gzip.compress(timed(0, reports[:30]).encode()))
    (tmp_path / "a.log").write_text(timed(25, reports[25:]))
    run = iosat("replay", "a.log", "a.log.1.gz", "sda", "--json", cwd=tmp_path)
    samples, whole = json_lines(run.stdout), replayed(timed(0, reports).encode())
    assert [(each["time"], each["state"]) for each in samples] == [(each["time"], each["state"]) for each in whole]
    assert by_name(samples[-1])["sda"]["r_saturation"] == 20
    assert "repeat some intervals" in run.stderr
    (tmp_path / "new.log").touch()
    assert iosat("replay", "new.log", "a.log", "a.log.1.gz", "sda", "--json", cwd=tmp_path).stdout == run.stdout
    (tmp_path / "notes.txt").write_text("Dear all,\n")
    assert "cannot replay notes.txt" in refusal("replay", "a.log", "notes.txt", "--json", cwd=tmp_path)


def test_files_of_the_same_time_with_other_figures_are_all_judged(tmp_path):
    (tmp_path / "a").write_text(timed(0, [report(200, 1, 20)] * 9))
    (tmp_path / "b").write_text(timed(0, [report(40, 800).replace("sda", "sdb")] * 9))
    output = iosat("replay", "a", "b", "--summary", cwd=tmp_path).stdout
    assert "sdb was slow" in output
    assert re.findall("Note: .*: (.*),", output) == ["the files overlap in time with different figures"]


SICK = "40.00 0.00 160.00 0.00 800.00 0.00 32.00 100.00"
SAR = "10:00:01 DEV tps rkB/s wkB/s dkB/s areq-sz aqu-sz await %util\n"
SAR += "10:10:01 sda 200.00 800.00 0.00 0.00 4.00 0.20 1.00 20.00\n"
SICK_SAR = "".join(f"10:{n}0:01 sdb 40.00 160.00 0.00 0.00 4.00 32.00 800.00 100.00\n" for n in "234")
MPSTAT = "10:00:01 CPU %usr %nice %sys %iowait %irq %soft %steal %guest %idle\n10:00:02 all" + " 1.00" * 9 + "\n"
HEALTHY = report(200, 1, 20).rstrip() + "\n"


@pytest.mark.parametrize(
    ("text", "state"),
    [
        (f"{SAR}Edit: now await and %util go up on this disk\n{SICK_SAR}", "SLOW"),
        (f"{SAR}Note: rkB/s and wkB/s are low on the other disk\n{SICK_SAR}", "SLOW"),
        (f"{HEALTHY}{MPSTAT}and this is the data disk:\nsdb {SICK}\n", "UNKNOWN"),
        (f"{HEALTHY}sdb: {SICK}\n", "SLOW"),
        (f"{HEALTHY}sdb {SICK} <-- was 1.5 to 2.0 ms yesterday\n", "SLOW"),
        (f"{HEALTHY}sdb --> {SICK}\n", "UNKNOWN"),
        (f"{HEALTHY}sdb 40.00 ... 800.00 32.00 ... 100.00\n", "UNKNOWN"),
        (f"{HEALTHY}{HEADER.rstrip()} sdb {SICK}\n", "SLOW"),
        (f"{HEADER.rstrip()} <-- see\nsdb {SICK}\n", "SLOW"),
        (f"{HEALTHY}The load is 1.10 1.20 1.30 at the time\n{MPSTAT}", "OK"),
    ],
)
def test_a_row_among_notes_is_read_or_counted_and_never_dropped(text, state):
    assert summary(text).splitlines()[1].startswith(f"{state}:")


def test_a_timestamp_may_have_figures_beside_it():
    text = "".join(f"2024-03-04 10:0{minute}:00 load 0.52\n{report(20, 5)}" for minute in "12")
    assert replayed(text.encode())[-1]["time"] == "2024-03-04T10:02:00.000"


def test_a_run_that_follows_a_killed_one_is_read():
    killed = as_json("db", 200, 1).rpartition('],\n    "nodename"')[0].rstrip()
    samples = replayed(f"{killed}{as_json('db', 40, 800)}".encode())
    assert [by_name(each)["sda"]["r_await_ms"] for each in samples] == [1] * 4 + [800] * 4


def test_text_after_an_archive_is_not_dropped_silently(tmp_path):
    (tmp_path / "log").write_bytes(lzma.compress(HEALTHY.encode()) + report(40, 800).encode())
    assert "is damaged" in iosat("replay", tmp_path / "log", "--summary").stdout


def test_counters_are_not_subtracted_across_two_files(tmp_path):
    for name, first in (("a", 0), ("b", 9000)):
        copies = (
            f"TS {1710385200 + n}\n8 0 sda {100 * n} 0 {800 * n} {n} 0 0 0 0 0 {n} {n}\n"
            for n in range(first, first + 3)
        )
        (tmp_path / name).write_text("".join(copies))
    samples = json_lines(iosat("replay", "b", "a", "--json", cwd=tmp_path).stdout)
    assert [each["interval_s"] for each in samples] == [1] * 4


def as_json(host, reads, await_ms):
    disk = {"disk_device": "sda", "r/s": reads, "w/s": 0, "r_await": await_ms, "w_await": 0, "util": 90}
    return json.dumps({"sysstat": {"hosts": [{"statistics": [{"disk": [disk]}] * 5, "nodename": host}]}}, indent=1)


def as_sadf(host, reads, await_ms):
    rows = (
        f"{host};600;2024-03-14 03:{n}0:01 UTC;sda;{reads};0;0;0;4;{reads * await_ms / 1000};{await_ms};90\n"
        for n in "123"
    )
    return SADF * (host == "h0") + "".join(rows)


HOST_FORMS = {
    "banners": lambda host, *figures: timed(0, [report(*figures)] * 5, host),
    "cron": lambda host, *figures: (
        f"Thu Mar 14 03:00:0{host[1]} UTC 2024\n{BANNER.replace('db', host)}{report(*figures) * 5}"
    ),
    "prefixes": lambda host, *figures: "".join(f"{host}: {line}\n" for line in (report(*figures) * 5).splitlines()),
    "ansible": lambda host, *figures: f"{host} | CHANGED | rc=0 >>\n{report(*figures) * 5}",
    "sadf": as_sadf,
    "json": lambda *arguments: as_json(*arguments) + "\n",
}


@pytest.mark.parametrize("form", HOST_FORMS)
def test_each_hosts_summary_is_the_same_as_when_it_is_asked_for_alone(tmp_path, form):
    figures = {"h0": (200, 1), "h1": (40, 800), "h2": (300, 1)}
    (path := tmp_path / "log").write_text("".join(HOST_FORMS[form](host, *each) for host, each in figures.items()))
    alone = [iosat("replay", path, "--summary", "--host", host).stdout for host in figures]
    assert iosat("replay", path, "--summary").stdout == "\n".join(alone)
    assert [each.splitlines()[1].partition(":")[0] for each in alone] == ["OK", "SLOW", "OK"]


def test_json_numbers_may_be_written_in_any_valid_way():
    text = (CASES / "log-json.txt").read_text()
    rewritten = re.sub(r"(?<=: )\d+\.\d+", lambda number: f"{float(number[0]):.9E}", text)
    assert rewritten != text
    assert replayed(rewritten.encode()) == replayed(text.encode())


def test_a_damaged_entry_of_json_costs_only_itself():
    before, entry, after = as_json("db", 200, 1).partition('"r/s": 200')
    run = iosat("replay", "-", "--json", "--keep-first", input=f"{before}{entry},,{after}")
    assert (len(json_lines(run.stdout)), "skipped" in run.stderr) == (4, True)


def test_a_spreadsheets_total_row_is_no_interval():
    run = iosat("replay", "-", "--json", input=f"{SADF}{SADF_ROW}Total;600;;;200;800;0;0;4;0.2;1;20\n")
    assert (len(json_lines(run.stdout)), run.stderr) == (1, "")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"----total-cpu-usage---- -dsk/total-\nusr sys idl wai| read  writ\n", "dstat"),
        (b"ATOP - db  2024/03/14  03:00:00  ---  10s elapsed\nDSK | sda | busy 99% | read 4 |\n", "atop"),
        (b"\xef\xbe\xed\xfe" + bytes(range(256)), "atop"),
        (random.Random(1).randbytes(4000), "a binary file"),
        (b" r  b   swpd   free   buff  cache   si   so\n 1 0 0 81234 5 9 0 0\n", "vmstat"),
        (b"device  r/s  w/s  kr/s  kw/s  ms/r  ms/w  ms/o  ms/t qlen  %b\nada0 1 2 3 4 5 6 7 8 9 10\n", "FreeBSD"),
        (b"Disks:  % tm_act  Kbps  tps  Kb_read  Kb_wrtn\nhdisk0 1.0 2.0 3.0 4 5\n", "AIX"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_tools_file_is_refused_by_name_with_a_command(tmp_path, content, name):
    (tmp_path / "log").write_bytes(content)
    assert re.search(f"{name}.*`iostat -xt 1 60`", refusal("replay", tmp_path / "log", "--summary"))


def test_a_table_is_found_after_a_long_preamble_but_not_past_the_limit():
    syslog = "Mar 14 03:00:01 db systemd[1]: Started session 12 of user root.\n"
    text = timed(0, [report(200, 1, 20)] * 3)
    assert replayed((syslog * 50_000 + text).encode()) == replayed(text.encode())
    assert "not a recording" in refusal("replay", "-", "--json", input=syslog * (MAX_LINES + 1) + HEADER)
