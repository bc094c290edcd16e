"""The overview's charts and top lines, and the curve."""

import itertools
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.bench_results import ProbeResult, ProbeUpdate
from iotop_sat.data.events import DevicesSeen, Note
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.targets import Targets
from iotop_sat.judge.scope import Scope
from iotop_sat.render import text
from iotop_sat.render.scales import Linear, Logarithmic, rounded_up
from iotop_sat.sources.demo.scenarios import SCENARIOS
from iotop_sat.ui.controller import Controller
from tests.screen.conftest import Stepped, incident, lines_of, shown, source_of, text_of
from tests.support.synthetic import Rig

SIZES = list(itertools.product((80, 120, 200), (24, 31, 40, 55, 90)))


def screen_of(source, width=80, height=24, keys=""):
    controller = Controller(source)
    for key in keys:
        lines_of(controller, width, height)
        controller.press(key)
    return text_of(controller, width, height)


@pytest.fixture(scope="module")
def saturated():
    return incident()


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_every_size_has_the_verdict_the_figures_a_labelled_chart_and_the_processes(saturated, size):
    async with shown(saturated, size) as screen:
        text = await screen.after()
    assert all(text.splitlines()[1:])
    assert re.search(r"SATURATED .* since 22:13:32.*Cause +backup_job.*Impact +It delays walwriter", text, re.DOTALL)
    for words in ("sdb write latency, log scale", "┄ baseline 4.3ms", "┄┄┄", "▲saturated", "4.3ms ┤", "p95"):
        assert words in text
    for title in ("util", "avgqu-sz", "r_await", "w_await"):
        assert re.search(rf"│ {title} +\S+ +[▁-█·]{{8}}", text), title
    assert re.search(r"CAUSING backup_job.*\n.*WAITING walwriter", text)


def test_m_switches_the_throughput_chart_to_iops(saturated):
    assert "throughput, bytes per second" in screen_of(saturated, 120, 40)
    assert re.search(r"\(IOPS\)\]\n +2.0k ┤", screen_of(saturated, 120, 40, keys="m"))


def test_a_stall_shades_the_latency_chart_and_charts_the_stuck_requests():
    text = screen_of(Stepped(SCENARIOS["stall"]).at_step(3, 1).as_monitor())
    assert re.search(r"┤.*░{8}$", text, re.MULTILINE)
    assert "░ stalled" in text
    assert re.search(r"^ stuck +2 +[▃▄█]{10,}", text, re.MULTILINE)


def test_sat_and_p95_are_of_the_worse_direction_even_if_the_other_is_busier():
    rig = Rig()
    rig.run(12, reads=200, read_ms=2, writes=40, write_ms=2)
    rig.run(3, reads=200, read_ms=2.2, writes=40, write_ms=3.8)
    text = screen_of(source_of(rig), 120, 50)
    assert re.search(r">sda .* 2.2ms +3.8ms +1.9x", text)
    assert re.search(r" sat +1.9x writes / baseline\n p95 +~\S+ writes, last 10 s", text)


def test_a_pending_alert_and_a_disk_with_headroom_have_different_words_and_colours():
    def badge_and_last_bar(seconds, **load):
        rig = Rig()
        rig.run(12, reads=200, read_ms=2)
        rig.run(seconds, **load)
        lines = lines_of(Controller(source_of(rig)))
        bottom_of_chart = [line for line in lines if line and line[0][0].endswith("┤")][-1]
        return lines[1][0], bottom_of_chart[-1][1].removeprefix("inverse-")

    assert badge_and_last_bar(2, reads=800, read_ms=40) == ((" PENDING ", text.badge(text.PENDING)), text.PENDING)
    assert badge_and_last_bar(8, reads=2000, read_ms=4.5) == ((" BUSY ", text.badge(text.BUSY)), text.BUSY)


def test_a_long_mount_point_is_not_truncated_at_120_columns():
    rig, mount = Rig("nvme0n1"), "/var/lib/postgresql/16/main/pg_wal"
    rig.run(4, "nvme0n1", events=[DevicesSeen((DeviceMetadata("nvme0n1", mounts=(mount,)),))], reads=100, read_ms=1)
    assert f">nvme0n1 {mount} " in screen_of(source_of(rig), 120, 40)


def test_a_resolving_problem_shows_when_it_began():
    rig = Rig()
    for seconds, reads, read_ms in ((5, 200, 2), (6, 800, 40), (1, 200, 2)):
        rig.run(seconds, reads=reads, read_ms=read_ms)
    shown = screen_of(source_of(rig))
    assert "saturated since 22:13:25 (7s), and may be recovering" in " ".join(shown.split())


def test_the_top_lines_list_three_problems_and_count_the_rest():
    names = [f"sd{letter}" for letter in "abcdefg"]
    rig = Rig(*names)
    for second in range(40):
        for number, name in enumerate(names, 1):  # 5 s apart, so that they are not grouped as one problem
            reads, read_ms = (800, 60) if second >= 5 * number else (200, 2)
            rig.work(name, reads=reads, read_ms=read_ms)
        rig.tick()
    shown = screen_of(source_of(rig), 120, 40)
    assert len(re.findall(r"Also +sd. has been saturated", shown)) == 2
    assert re.search(r"Also +4 more problems: sd", shown)


def test_with_a_target_other_disks_events_are_left_out():
    result = ProbeResult("fsync", 1, 1, 1, 1, 1, 1, 1, Histogram.of([10**6]))
    rig = Rig("sda", "sdb")
    rig.run(2, events=[ProbeUpdate("sdb", "/b", 4096, (result,), done=True), Note("hello")], reads=100, read_ms=1)
    source = source_of(rig)
    assert "probe of sdb" in screen_of(source, keys="l")
    source.scope = Scope(Targets(("sda",)))
    assert ("hello" in (shown := screen_of(source, keys="l")), "sdb" in shown) == (True, False)


def test_the_curve_is_flat_and_then_rises():
    rows = screen_of(Stepped(SCENARIOS["knee"]).at_step(5, 12), 80, 30, keys="v").splitlines()
    (baseline,), (now,) = ([y for y, row in enumerate(rows) if mark in row] for mark in ("┄┄", "◀ now"))
    assert rows[baseline].count("•") >= 2  # one thread, and four
    assert now < baseline
    assert rows[now].index("█") >= rows[baseline].rindex("•") - 1
    assert re.search(r"capacity: 1[23]\dk IOPS", rows[-3])


latencies_ms = st.floats(0.001, 100_000)


@given(st.none() | latencies_ms, st.lists(latencies_ms, min_size=1, max_size=9), st.integers(3, 40))
def test_the_latency_scale_matches_its_labels_and_fits_the_highest_value(usual_ms, values_ms, rows):
    scale = Logarithmic.around(usual_ms, values_ms, rows)
    assert scale.heights(list(scale.marks.values())) == pytest.approx([row + 0.5 for row in scale.marks])
    assert max(scale.heights(values_ms)) <= rows
    assert math.isnan(*scale.heights([math.nan]))


@given(st.floats(0, 1e13), st.sampled_from([1000, 1024]), st.integers(2, 40))
def test_a_rate_fits_below_its_top_mark(value, unit, rows):
    scale = Linear(rounded_up(value, unit), rows)
    assert value <= scale.top <= max(1, 1.6 * value)
    assert all(row <= scale.heights([mark])[0] < row + 1 for row, mark in scale.marks.items())
