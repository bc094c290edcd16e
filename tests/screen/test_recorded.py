"""The screen with the recorder's history, and without one."""

import functools

import pytest

from iotop_sat.data.health import KernelLine
from iotop_sat.data.history import HistoryRead
from iotop_sat.judge.scope import Scope
from iotop_sat.sources.moment import source_at
from iotop_sat.ui.controller import Controller
from tests.recorder.stories import Host
from tests.screen.conftest import shown, source_of, text_of
from tests.support import flight
from tests.support.synthetic import EPOCH_S, Rig


def live_with(read, seconds=3, **sample_fields):
    rig = Rig()
    for second in range(seconds):
        rig.work(reads=100, read_ms=1)
        rig.tick(events=() if second else (read,), **sample_fields)
    return source_of(rig)


@pytest.fixture
def folder(tmp_path):
    """Incidents at 21:56:40 and at 22:06:40. The live screen starts at 22:13:20."""
    host = Host(EPOCH_S - 1100)
    flight.record(tmp_path, [*host.night(100, 30, 470), *host.night(100, 20, 100)])
    return tmp_path


async def test_enter_goes_to_an_earlier_incident_and_esc_comes_back(folder):
    source = live_with(HistoryRead(tuple(flight.incidents_in(folder)), is_recording=True))
    source.open_moment = functools.partial(source_at, [str(folder)])
    async with shown(source, size=(120, 40)) as screen:
        overview = await screen.after()
        assert "sda (/data) was saturated for 30s, caused by backup in backup.service; it delayed db" in overview
        assert "Earlier, from the recorder" in overview
        assert "Cause: backup[200]" in await screen.after("l", "j")
        recorded = await screen.after("enter")
        assert "RECORDED" in recorded
        assert "has been saturated since 21:56:40" in recorded
        assert "The disks are not the problem" in await screen.after("g", *"21:55:50", "enter")
        assert "cannot be shown: nothing was recorded" in await screen.after("g", *"12:00", "enter")
        assert "RECORDED" not in await screen.after("escape")
        assert "has been saturated since 22:06:40" in await screen.click("22:06:40")


def test_a_moment_opens_paused_with_its_past_in_the_charts(folder):
    source = source_at([str(folder)], EPOCH_S - 390, Scope())
    source.start()
    source.wait_for_first()
    text = text_of(Controller(source), 120, 40)
    source.close()
    assert "22:06:50 RECORDED" in text
    assert "since 22:06:40 (10s)" in text
    assert "└22:06:" in text


def test_without_a_recorder_the_kernels_memory_is_shown_and_the_recorder_is_mentioned_once():
    source = live_with(HistoryRead(pressure_pct=(3.5, 1.6)))
    text = " ".join(text_of(Controller(source), 200, 50).split())
    assert "Earlier I/O pressure averaged 3.5% over the minute before iosat started, and 1.6% over 5 minutes" in text
    assert text.count("`iosat record`") == 1
    records = {"kernel_log": (KernelLine("sda", "I/O error, dev sda", 300),)}
    assert '5m ago the kernel logged "I/O error' in text_of(Controller(live_with(HistoryRead(), records=records)))
    assert "Earlier" not in text_of(Controller(live_with(HistoryRead(pressure_pct=(0.1, 0.2)))))
