"""sysstat's tables after mail, chat or grep has altered them: iosat reads the same figures, or says why it cannot."""

import json
import re
import textwrap

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from iotop_sat.base.errors import IosatError
from iotop_sat.judge.engine import Engine
from iotop_sat.sources.logs.reader import LogReader
from tests.logs.test_forms import BANNER, CASES, HEADER, report
from tests.logs.test_sysstat import logs  # noqa: F401
from tests.support.running import by_name, iosat, json_lines, replayed

TABLES = [
    *(
        (locale, command)
        for locale in ("C", "en_US.UTF-8", "de_DE.UTF-8")
        for command in ("iostat -xt 1 4", "sar -d -p 1 3")
    ),
    *(("de_DE.UTF-8", f"iostat {flags} 1 4") for flags in ("-dxm", "-xs", "-xh", "-x --human")),
    ("C", "iostat -xh --compact 1 4"),
    ("C", "sar -u -d -n DEV 1 3"),
]
HEADER_ERRORS = re.compile("with no header|header is cut or broken|do not match its header")


def is_header(line):
    return re.search(r"\b(Device|DEV)\b", line)


def grepped(lines, device, headers):
    first = next(filter(is_header, lines))
    kept = [line for line in lines if device in line.split() or (headers == "all" and is_header(line))]
    return [first, *kept] if headers == "one" else kept


def figures_of(lines, device):
    """Return the device's figures for each interval, and the reader's remarks about what it left out."""
    reader = LogReader("paste", keep_first=True)
    snapshots = list(Engine().run(reader.ticks(["".join(f"{line}\n" for line in lines).encode()])))
    if not snapshots:
        raise reader.no_interval_error()
    readings = (each.readings[device] for each in snapshots if device in each.readings)
    figures = [
        (each.iops, each.known_bytes_per_s, each.queue_depth, each.util_pct, each.main_direction.await_ms)
        for each in readings
    ]
    return [[value and round(value, 4) for value in row] for row in figures], reader.remarks()


@settings(max_examples=300)
@example(table=("C", "sar -d -p 1 3"), headers="none", width=91, prefix="", fence=())
@given(
    st.sampled_from(TABLES),
    st.sampled_from([None, "all", "one", "none"]),
    st.none() | st.integers(50, 130),
    st.sampled_from(["", "> ", ">> ", "> > ", "    ", "db-07: ", "[db-07] "]),
    st.sampled_from([(), ("```", "```"), ("Hi all,\n\n<pre>", "</pre>")]),
)
def test_a_pasted_table_gives_the_same_figures_as_the_original(logs, table, headers, width, prefix, fence):  # noqa: F811
    device, outputs = logs
    lines = outputs[table].decode().splitlines()
    expected, _ = figures_of(lines, device)
    lines = grepped(lines, device, headers) if headers else lines
    lines = [piece for line in lines for piece in textwrap.wrap(line, width or 999, break_on_hyphens=False) or [""]]
    lines = [*fence[:1], *(prefix + line for line in lines), *fence[1:]]
    is_four_tables = table[1] == "iostat -xh 1 4"
    try:
        found, remarks = figures_of(lines, device)
    except IosatError as refusal:
        found, remarks = None, [str(refusal)]
    if found is None:
        assert headers == "none" or (is_four_tables and headers == "one"), remarks
        assert HEADER_ERRORS.search(remarks[0])
    else:
        assert (found, remarks) == (expected, []), "\n".join(lines)


@pytest.mark.parametrize("table", [("C", "iostat -xt 1 4"), ("de_DE.UTF-8", "iostat -xs 1 4"), ("C", "sar -d -p 1 3")])
def test_a_missing_header_is_inferred(logs, table):  # noqa: F811
    device, outputs = logs
    lines = outputs[table].decode().splitlines()
    assert figures_of(grepped(lines, device, "none"), device) == figures_of(lines, device)


def test_no_header_is_inferred_for_rows_with_inconsistent_figures():
    rows = (CASES / "paste-no-header.txt").read_text().replace("256.00", "77.00")
    with pytest.raises(IosatError, match="with no header"):
        replayed(rows.encode())


def test_a_single_since_boot_report_is_labelled_in_json_and_the_summary():
    path = CASES / "paste-since-boot-only.txt"
    (sample,) = json_lines(iosat("replay", path, "--json").stdout)
    assert sample["since_boot"]
    assert "averages since boot" in sample["verdict"]
    assert "averages since boot" in iosat("replay", path, "--summary").stdout


@pytest.mark.parametrize(("reads", "are_averages"), [((200, 201, 201), True), ((200, 20, 700, 90, 400, 10, 30), False)])
def test_single_reports_from_cron_are_since_boot_averages_only_if_they_barely_change(reads, are_averages):
    runs = (f"Thu Mar 14 03:{minute:02}:01 UTC 2024\n{BANNER}{report(each, 1)}" for minute, each in enumerate(reads))
    samples = replayed("".join(runs).encode())
    assert [by_name(sample)["sda"]["r_iops"] for sample in samples] == list(reads)
    assert {sample["since_boot"] for sample in samples} == {are_averages}
    assert samples[2]["time"] == "2024-03-14T03:02:01.000+00:00"


def test_a_broken_row_causes_a_warning_but_a_vmstat_table_does_not():
    vmstat = "procs -----memory----- ---io---\n r b swpd free bi bo\n 1 0 0 81234 5 9\n 2 1 0 81200 0 44\n"
    text = f"[root@db ~]# iostat -x 1\n{report(20, 5)}{vmstat}{report(20, 5)}"
    assert iosat("replay", "-", "--json", input=text).stderr == ""
    assert "skipped 1 line" in iosat("replay", "-", "--json", input=f"{text}{HEADER}sda 1.00 2.00\n").stderr


def test_each_block_of_ansible_output_is_a_host():
    text = "".join(f"{host} | CHANGED | rc=0 >>\n{report(reads, 5)}" for host, reads in (("a", 10), ("b", 20)))
    (sample,) = json_lines(iosat("replay", "-", "--json", "--host", "b", input=text).stdout)
    assert (sample["host"], by_name(sample)["sda"]["r_iops"]) == ("b", 20)


def test_concatenated_logs_of_two_hosts_share_no_baseline():
    text = BANNER + report(100, 0.3, 3) * 9 + BANNER.replace("(db)", "(backup)") + report(60, 8, 48) * 9
    assert not [sample for sample in replayed(text.encode()) if sample["problems"]]


@pytest.mark.parametrize("order", [sorted, lambda keys: sorted(keys, reverse=True)], ids=["sorted", "reversed"])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_keys_may_be_in_any_order(order, indent):
    text = (CASES / "log-json.txt").read_text()
    document = json.loads(text, object_hook=lambda each: {key: each[key] for key in order(each)})
    assert replayed(json.dumps(document, indent=indent).encode()) == replayed(text.encode())


@pytest.mark.parametrize(
    ("form", "time"),
    [
        ("Thu Mar 14 03:00:{:02} UTC 2024", "2024-03-14T03:00:20.000+00:00"),
        ("Thu 14 Mar 2024 03:00:{:02} PM CET", "2024-03-14T15:00:20.000"),
        ("17103852{:02}.5", "2024-03-14T03:00:20.500+00:00"),
    ],
)
def test_the_output_of_date_is_a_timestamp_for_diskstats(form, time):
    copies = (
        f"{form.format(10 * n)}\n8 0 sda {1000 * n} 0 {8000 * n} {2000 * n} 0 0 0 0 0 {2000 * n} {2000 * n}\n"
        for n in range(3)
    )
    *_, last = replayed("".join(copies).encode())
    assert (last["time"], by_name(last)["sda"]["r_iops"], by_name(last)["sda"]["r_await_ms"]) == (time, 100, 2)


def test_major_253_may_be_a_disk():
    rows = "10:10:01 dev253-0 800 400 400 0 1 32 40 100\n10:10:01 dev11-0 0 0 0 0 0 0 0 0\n"
    assert (
        replayed(f"10:00:01 DEV tps rkB/s wkB/s dkB/s areq-sz aqu-sz await %util\n{rows}".encode())[0]["io_load"] == 32
    )


HEALTHY_ROW, SLOW_ROW = (report(*figures).splitlines()[1] + "\n" for figures in ((200, 1, 20), (40, 800)))
SAR = "03:00:01 DEV tps rkB/s wkB/s dkB/s areq-sz aqu-sz await %util\n03:10:01 sda 200 800 0 0 4 0.2 1 20\n"
SADF = "# hostname;interval;timestamp;DEV;tps;rkB/s;wkB/s;dkB/s;areq-sz;aqu-sz;await;%util\n"
SADF_ROW = "db;600;2024-03-14 03:00:01 UTC;sda;200;800;0;0;4;0.2;1;20\n"
CUT_ROW = SLOW_ROW.replace("sda", "sdb").rsplit(maxsplit=1)[0] + "\n"
ANNOTATED_PASTES = {
    "names columns": (
        f"{HEADER}{HEALTHY_ROW * 2}and here is the bad part, see how r/s and rkB/s drop off:\n{SLOW_ROW * 5}",
        "SLOW",
    ),
    "subject": (f"Subject: Device sda has 100 %util and high await\n{HEADER}{SLOW_ROW * 3}", "SLOW"),
    "note in sar": (f"{SAR}Update: the other is worse\n" + "03:20:01 sdb 40 160 0 0 4 32 800 100\n" * 3, "SLOW"),
    "arrows": (HEADER + HEALTHY_ROW + f"{SLOW_ROW.rstrip()}  <---- here\n" * 4, "SLOW"),
    "bold": (HEADER + HEALTHY_ROW + f"**{SLOW_ROW.rstrip()}**\n" * 4, "SLOW"),
    "grep of files": (f"a.log:{HEADER}" + f"a.log:{SLOW_ROW}" * 3, "SLOW"),
    "cut rows": (f"{HEADER}{HEALTHY_ROW * 2}{'word ' * len(CUT_ROW.split())}\n{CUT_ROW * 3}", "UNKNOWN"),
    "above the header": (SADF_ROW + SADF + SADF_ROW, "UNKNOWN"),
}


@pytest.mark.parametrize(("text", "state"), ANNOTATED_PASTES.values(), ids=list(ANNOTATED_PASTES))
def test_comments_and_markup_in_a_paste_hide_no_row(text, state):
    assert iosat("replay", "-", "--summary", input=text).stdout.splitlines()[1].startswith(f"{state}:")


def test_the_label_of_a_time_is_not_taken_for_a_host():
    text = f"Started: 03:10:22\n{BANNER}{report(20, 5) * 2}"
    assert [sample["host"] for sample in replayed(text.encode())] == ["db"]


def test_single_reports_with_a_late_jump_are_not_since_boot_averages():
    runs = (BANNER + report(*figures) for figures in [(200, 1, 20)] * 8 + [(200, 150)] * 4)
    assert not replayed("".join(runs).encode())[-1]["since_boot"]


def test_single_reports_beside_a_longer_run_are_left_out_with_a_notice():
    text = BANNER + report(40, 800) + BANNER + report(20, 5) * 2
    assert "only one report were skipped" in iosat("replay", "-", "--json", input=text).stderr


def test_cron_runs_are_timed_by_their_dates_and_gaps_are_not_counted_in_a_problem():
    runs = (f"Thu Mar 14 0{hour}:00:01 UTC 2024\n{BANNER}{report(40, 800) * 2}" for hour in range(1, 5))
    summary = iosat("replay", "-", "--summary", input="".join(runs)).stdout
    assert "from 2024-03-14 01:00:00 UTC for 4s or more, not counting a gap in the log" in summary


def test_each_target_is_looked_for_on_each_host(tmp_path):
    other = BANNER.replace("(db)", "(backup)") + report(40, 800).replace("sda", "sdb") * 4
    (tmp_path / "log").write_text(BANNER + report(20, 5) * 3 + other)
    summary = iosat("replay", tmp_path / "log", "sdb", "sdx", "--summary").stdout
    assert all(
        words in summary for words in ("sdb and sdx only: backup", "sdb was slow", "matches sdx", "Note: db: no")
    )


@pytest.mark.parametrize(("flags", "treatment"), [((), "assumed to be from db"), (("--host", "db"), "left out")])
def test_reports_above_the_first_banner_get_a_note_about_their_host(flags, treatment):
    text = report(40, 800) * 3 + BANNER + report(20, 5) * 3
    assert f"have no host name, and are {treatment}" in iosat("replay", "-", "--summary", *flags, input=text).stdout
