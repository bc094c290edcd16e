"""What each key does in the real app, driven by Textual's pilot."""

import os
from pathlib import Path

import pytest

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.history.store import History
from iotop_sat.judge.scope import Scope
from iotop_sat.render.text import width_of
from iotop_sat.sources.analysis import Input
from iotop_sat.sources.demo.scenarios import SCENARIOS, STALL
from iotop_sat.sources.logs.reader import LogReader
from iotop_sat.sources.logs.targets import targets_in
from iotop_sat.sources.replay import ReplaySource
from iotop_sat.sources.source import Source
from tests.screen.conftest import Stepped, incident, shown, source_of
from tests.support.running import eventually
from tests.support.synthetic import Rig

SCREENS = Path(__file__).with_name("screens")


def log_input(path):
    reader = LogReader("log")
    return Input(reader, lambda: reader.ticks([path.read_bytes()]))


def replay_of(rig, tmp_path):
    (tmp_path / "log").write_text(rig.as_capture())
    source = ReplaySource(log_input(tmp_path / "log"), Scope())
    source.start()
    eventually(lambda: source.complete)
    return source


@pytest.mark.parametrize("size", [(80, 24), (120, 40), (200, 55)], ids=str)
async def test_an_incident_matches_the_saved_screen(size):
    """To accept a change: IOSAT_UPDATE_SCREENS=1 pytest tests/screen, and read the diff."""
    async with shown(incident(), size) as screen:
        text = await screen.after()
    path = SCREENS / "incident-{}x{}.txt".format(*size)
    if os.environ.get("IOSAT_UPDATE_SCREENS"):
        path.write_text(text, "utf-8")
    assert text == path.read_text("utf-8")


async def test_idle_devices_fold_and_the_filter_finds_them(demo):
    async with shown(demo.as_monitor()) as screen:
        assert "idle hidden" in await screen.after()
        assert "xvdf" in await screen.after("a")
        filtered = await screen.after("a", "/", "a", "r", "c", "enter")
        assert ">sda" in filtered
        assert "nvme0n1 /data" not in filtered
        assert "No disk matches" in await screen.after("/", "q")
        assert "nvme0n1 /data" in await screen.after("escape")


async def test_the_selection_stays_on_its_device():
    rig = Rig("sda", "sdb")
    source = Source(Scope(), History())

    def add_second(sda_ms, sda_reads=200):
        rig.work("sda", reads=sda_reads, read_ms=sda_ms)
        rig.work("sdb", reads=200, read_ms=4)
        source.history.add(rig.tick())

    for _ in range(4):
        add_second(4)
    async with shown(source) as screen:
        assert ">sdb" in await screen.after("j")
        for _ in range(4):
            add_second(90, sda_reads=600)
        source.on_change()
        text = await screen.after()
        assert "SATURATED" in text
        assert ">sdb" in text


async def test_pausing_and_stepping_while_sampling_goes_on(demo):
    async with shown(demo.as_monitor()) as screen:
        assert "22:13:25" in await screen.after("space")
        demo.run(10)
        assert "22:13:25" in await screen.after()
        assert "PAUSED -12s" in await screen.after("left", "left")
        assert "22:13:30" in await screen.after("g", *"22:13:30", "enter")
        assert "22:13:35" in await screen.after("space")
        assert "5 samples per bar" in await screen.after("z")


async def test_b_captures_a_baseline_with_progress(demo):
    async with shown(demo.as_monitor(), (120, 40)) as screen:
        await screen.after("b")
        demo.run(5)
        assert "50%" in await screen.after()
        demo.run(6)
        assert "captured just now" in await screen.after()


async def test_b_under_load_is_refused(demo):
    async with shown(demo) as screen:
        await screen.after(*"++++", "b")
        demo.run(5)
        assert "under load" in await screen.after()


async def test_f_asks_for_confirmation_and_then_interprets_the_probe_result(demo):
    async with shown(demo) as screen:
        assert "Enter start" in await screen.after("f")
        await screen.after("escape")
        assert demo.loads.running is None
        await screen.after("f", "enter")
        demo.run(6)
        text = await screen.after()
        assert "fsync latency is closest to that of" in text
        assert "With fsync, the default of MySQL" in text


async def test_a_sweep_finds_the_knee_and_enter_keeps_it_as_the_capacity(demo):
    async with shown(demo, (120, 60)) as screen:
        await screen.after("s", "enter")
        demo.run(22)
        text = await screen.after()
        assert "Knee: queue depth 16" in text
        assert text.splitlines()[-1].count("Enter") == 1
        assert "capacity: 130k IOPS of 16K reads" in await screen.after("v")
        await screen.after("v")
        await screen.after("enter")
        demo.run(3)
        assert "headroom 9" in await screen.after()


async def test_escape_stops_a_sweep(demo):
    async with shown(demo) as screen:
        await screen.after("s", "enter")
        demo.run(2)
        await screen.after("escape")
        demo.run(1)
        text = await screen.after()
        assert "stopped" in text
        assert "keep" not in text


async def test_tracing_replaces_the_estimated_p95_and_adds_the_distribution(demo):
    async with shown(demo.as_monitor(), (120, 40)) as screen:
        assert "~" in await screen.after("t")
        demo.run(3)
        text = await screen.after()
        assert "~" not in text
        assert "latency of single requests" in await screen.after("e")
        assert "░ under 5%" in await screen.after()
        assert "p99.9" in await screen.after("pagedown")


async def test_e_w_and_c_explain_an_incident_name_the_culprit_and_copy_a_summary():
    async with shown(incident()) as screen:
        assert "What to look at next" in await screen.after("e")
        assert "backup.service" in await screen.after("w")
        assert "SATURATED: sdb" in await screen.after("c")
        assert all(
            part in screen.app.clipboard for part in ("UTC", "baseline", "Causing: backup_job", "Waiting: walwriter")
        )


async def test_a_stall_is_the_headline():
    async with shown(Stepped(SCENARIOS["stall"]).at_step(3, 1).as_monitor(), ascii_only=True) as screen:
        text = await screen.after()
    assert text.splitlines()[1].startswith(" STALLED")
    assert "2 stuck" in text
    assert text.isascii()


async def test_markup_and_escape_codes_in_names_are_shown_as_plain_text():
    name = "[bold]\x1b[2J日本"
    process = ProcessIo(7, name, name, f"{name} --password=x", name, 1e9, 0, 1, devices=(name,))
    rig = Rig(name)
    rig.run(
        4,
        name,
        events=[DevicesSeen((DeviceMetadata(name, label=name, model=name, mounts=(name,)),))],
        reads=200,
        read_ms=5,
    )
    rig.run(4, name, events=[ProcessScan((process,))], reads=800, read_ms=40)
    async with shown(source_of(rig), (120, 40)) as screen:
        for key in ("escape", "w", "e", "v", "l", "c"):
            text = await screen.after(key)
            assert r"[bold]\x1b[2J" in text
            assert "\x1b" not in text
            assert {width_of(row) for row in screen.rows} == {120}
        assert "password" not in screen.app.clipboard


async def test_a_replay_steps_jumps_and_takes_a_baseline_from_the_cursor(tmp_path):
    rig = Rig()
    rig.run(20, reads=200, read_ms=2)
    rig.run(20, reads=200, read_ms=4)
    rig.run(20, reads=800, read_ms=20)
    source = replay_of(rig, tmp_path)
    async with shown(source) as screen:
        assert "paused 1/60" in await screen.after("home")
        assert "10x" in await screen.after("n")
        assert "not a live disk" in await screen.after("f")
        assert "under load" in await screen.after("end", "b")
        await screen.after("g", *"22:13:58", "enter", "b")
        eventually(lambda: source.complete)
        assert "5.0x" in await screen.after("end")
        await screen.after("home", *"++++++", "space")
        for _ in range(100):
            if "paused" not in await screen.after():
                await screen.pilot.pause(0.1)
        assert "paused 60/60" in await screen.after()


async def test_a_replay_reports_skipped_lines_and_a_target_that_matches_nothing(tmp_path):
    rig = Rig()
    rig.run(3, reads=200, read_ms=2)
    (tmp_path / "log").write_text(rig.as_capture().replace("\n", "\n8 16 sdb 1 2 x\n", 3))
    source = ReplaySource(log_input(tmp_path / "log"), Scope(targets_in(["sdx"], {})))
    source.start()
    eventually(lambda: source.complete)
    async with shown(source) as screen:
        text = " ".join((await screen.after()).split())
        assert "could not be read. No device in log matches sdx; it has sda" in text


@pytest.mark.parametrize("key", ["q", "ctrl+c"])
async def test_quitting(demo, key):
    async with shown(demo) as screen:
        await screen.pilot.press(key)
    assert screen.app.return_code == 0


async def test_a_sweep_raises_no_alert_about_its_own_load_but_a_stall_during_it_does(demo):
    async with shown(demo.as_monitor(), (120, 40)) as screen:
        await screen.after("s", "enter")
        demo.run(19)
        assert "iosat's sweep is loading nvme0n1" in await screen.after()
        assert not any(entry.problem for entry in demo.history.entries())
        demo._step = demo._step._replace(fault=STALL)
        demo.run(5)
        assert " STALLED " in await screen.after()


async def test_one_key_sets_the_class_that_an_unknown_verdict_lacks(tmp_path):
    rig = Rig()
    rig.run(20, reads=80, read_ms=12)
    source = replay_of(rig, tmp_path)
    async with shown(source) as screen:
        text = await screen.after("end")
        assert "Which is it? Press  1 NVMe SSD  2 SSD  3 cloud volume  4 hard disk" in text
        assert "--class" not in text
        await screen.after("1")
        eventually(lambda: source.complete)
        assert " SLOW " in await screen.after("end", "4")  # once it is known, a stray digit changes nothing
        await screen.after("ctrl+p", *"disk: hard", "enter")
        eventually(lambda: source.complete)
        assert " SLOW " not in await screen.after("end")
