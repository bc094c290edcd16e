"""The app on a real pty: signals, malformed input, blocked output and terminals with few features."""

import base64
import os
import re
import signal
import subprocess
import termios
import time
from pathlib import Path

import psutil
import pytest

from iotop_sat.ui.terminal import ENTER, LEAVE, MOUSE_ON
from tests.support.needs import need_linux, need_programs
from tests.support.running import IOSAT, eventually, replayed
from tests.support.terminal import Terminal

COLOUR = re.compile(rb"\x1b\[(?:\d+;)*(?:[349][0-8]|10[0-7])[;m]")


@pytest.fixture(autouse=True)
def _on_linux():
    need_linux()


def started(*words, **options):
    terminal = Terminal([*IOSAT, *words], **options)
    terminal.wait_for("avgqu-sz")
    return terminal


def assert_restored(terminal):
    assert terminal.wait_for_exit() == 0
    assert terminal.output.rfind(LEAVE.encode()) > terminal.output.rfind(ENTER.encode())
    assert termios.tcgetattr(terminal.slave) == terminal.mode_before


@pytest.mark.parametrize("keys", ["q", "\x03", b"\xff\xfe\xc3q"])
def test_quitting_restores_the_terminal(keys):
    with started() as terminal:
        terminal.send(keys)
        assert_restored(terminal)


def test_keys_still_work_after_malformed_escape_sequences():
    with started() as terminal:
        for junk in ("\x1b[1114112u", "\x1b[97;1;99999999u", "\x1b[200~"):
            terminal.send(junk)
            terminal.read_for(0.4)
        terminal.send("/\x1b[200~my disk\nq\n\x1b[201~")
        terminal.wait_for("filter: my disk█")
        terminal.send("\rq")
        assert_restored(terminal)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_restores_the_terminal(number):
    with started() as terminal:
        terminal.process.send_signal(number)
        assert_restored(terminal)


@pytest.mark.parametrize("prefix", ["", "trap '' HUP;"], ids=["plain", "nohup"])
def test_it_exits_when_the_terminal_hangs_up(prefix):
    with Terminal(["sh", "-c", f'{prefix} exec "$@"', "sh", *IOSAT]) as terminal:
        terminal.wait_for("avgqu-sz")
        terminal.hang_up()
        assert terminal.process.wait(2) == 0


def test_no_samples_are_lost_while_terminal_output_is_blocked(tmp_path):
    with started("0.1", "--record", tmp_path / "r", "--all", size=(250, 70)) as terminal:
        termios.tcflow(terminal.slave, termios.TCOOFF)
        time.sleep(3)
        terminal.send("?")
        termios.tcflow(terminal.slave, termios.TCOON)
        terminal.wait_for("Keys", "Terms")
        termios.tcflow(terminal.slave, termios.TCOOFF)
        terminal.send("?q")
        assert terminal.process.wait(5) == 0
    intervals = [sample["interval_s"] for sample in replayed((tmp_path / "r").read_bytes())]
    assert len(intervals) >= 25
    assert max(intervals) < 1


def test_keys_work_when_stdin_is_dev_null():
    with started(stdin=subprocess.DEVNULL) as terminal:
        terminal.send("q")
        assert_restored(terminal)


@pytest.mark.parametrize("options", [{"env": {"TERM": "dumb"}}, {"stderr": subprocess.DEVNULL}], ids=["dumb", "stderr"])
def test_without_a_usable_terminal_it_prints_text(options):
    with Terminal([*IOSAT, "--all", "0.1", "2"], **options) as terminal:
        assert terminal.wait_for_exit() == 0
        assert b"DEVICE" in terminal.output
        assert len(re.findall(rb"\n\d\d:\d\d:\d\d ", terminal.output)) >= 2
        assert b"\x1b" not in terminal.output


def test_ctrl_z_restores_the_terminal_and_resuming_makes_no_short_intervals(tmp_path):
    need_programs("bash")
    with Terminal(["bash", "--norc", "-i"], env={"HISTFILE": os.devnull}) as terminal:
        terminal.send(f"{' '.join(IOSAT)} 0.4 --record {tmp_path}/r\n")
        terminal.wait_for("avgqu-sz")
        terminal.send("\x1a")
        terminal.wait_for("Stopped")
        assert LEAVE.encode() in terminal.output
        terminal.read_for(2)
        terminal.screen.reset()
        terminal.send("fg\n")
        terminal.wait_for("avgqu-sz", "help")
        terminal.read_for(1.5)
        terminal.send("q")
        eventually(lambda: terminal.read_once(0.05) is None or not psutil.Process(terminal.process.pid).children())
    intervals = [sample["interval_s"] for sample in replayed((tmp_path / "r").read_bytes())]
    assert max(intervals) >= 2
    assert min(intervals[1:]) >= 0.19


def test_repainting_only_the_changed_rows_equals_a_full_repaint():
    def cells():
        return [[terminal.screen.buffer[y][x] for x in range(80)] for y in range(24)]

    with started("demo", "stall") as terminal:
        for key, words in (
            ("?", "Keys"),
            ("?e", "Details of"),
            ("T", "light"),
            ("\x1b", "DEVICE"),
            ("+++++", "SATURATED"),
            (" ", "STOPPED"),
        ):
            terminal.send(key)
            terminal.wait_for(words)
        row_by_row = cells()
        terminal.screen.reset()
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for("STOPPED", "help")
        assert cells() == row_by_row


def test_mouse_reporting_is_on_unless_disabled_and_is_turned_off_at_exit():
    with started("--no-mouse") as terminal:
        assert MOUSE_ON.encode() not in terminal.output
    with started("--all") as terminal:
        assert MOUSE_ON.encode() in terminal.output
        y, x = next((y, row.index("util")) for y, row in enumerate(terminal.screen.display, 1) if "DEVICE" in row)
        terminal.send(f"\x1b[<0;{x + 1};{y}M\x1b[<0;{x + 1};{y}m")
        terminal.wait_for("▼util")
        terminal.send("?")
        terminal.wait_for("lines 1-")
        terminal.send("\x1b[<65;9;9M")
        terminal.wait_for("lines 4-")
        terminal.send("q")
        assert_restored(terminal)


def test_a_new_interval_takes_effect_at_once(tmp_path):
    with started("1h", "--record", tmp_path / "r") as terminal:
        terminal.send("-" * 8)
        terminal.wait_for("LIVE 200ms")
        terminal.read_for(1.5)
        terminal.send("q")
        assert_restored(terminal)
    assert len(replayed((tmp_path / "r").read_bytes())) >= 4


def test_it_follows_a_resize():
    with started("--all") as terminal:
        terminal.resize(140, 30)
        terminal.wait_for("rB/s")


@pytest.mark.parametrize(
    ("words", "env"), [(["--ascii"], {}), ([], {"LC_ALL": "C"}), ([], {"LC_ALL": "en_US.ISO-8859-1"})]
)
def test_output_is_ascii_with_the_flag_or_a_non_utf8_locale(words, env):
    with started("demo", "util", *words, env=env) as terminal:
        terminal.wait_for("us")
        terminal.send("\x10")
        terminal.wait_for("Chapter 1")
        assert terminal.output.isascii()
        assert "??" not in terminal.text
        assert b"\\u" not in terminal.output


def test_the_palette_takes_keys_from_a_real_terminal():
    with started("demo", "stall") as terminal:
        for keys, words in (("\x10", "Chapter 1"), ("noisy", "Chapter 4"), ("\r", "4. A noisy neighbour: step 1")):
            terminal.send(keys)
            terminal.read_for(0.5)
            terminal.wait_for(words)
        terminal.send("q")
        assert_restored(terminal)


def test_no_color_disables_colour():
    with started("demo", "util", env={"NO_COLOR": "1"}) as terminal:
        assert not COLOUR.search(terminal.output)


def test_a_terminal_with_16_colours_keeps_its_own_colours_and_background():
    with started("demo", "util", env={"TERM": "xterm", "COLORTERM": ""}) as terminal:
        assert COLOUR.search(terminal.output)
        assert not re.search(rb"\x1b\[(?:\d+;)*[34]8[;m]", terminal.output)
        assert {cell.bg for row in terminal.screen.buffer.values() for cell in row.values()} == {"default"}


def test_copying_uses_the_osc_52_escape_sequence():
    with started("demo", "stall") as terminal:
        terminal.send("c")
        terminal.wait_for("summary")
        assert base64.b64decode(re.search(rb"\x1b\]52;c;([^\a]*)", terminal.output)[1]).startswith(b"iosat on demo")


def test_a_piped_log_is_shown_and_keys_come_from_the_terminal():
    log = Path(__file__).parents[1] / "cases/log-v12-idle-await.txt"
    with Terminal(["sh", "-c", 'cat "$0" | "$@" replay -', log, *IOSAT]) as terminal:
        terminal.wait_for("nvme1n1", "ended")
        terminal.send("q")
        assert_restored(terminal)


def test_inside_tmux(tmp_path):
    need_programs("tmux")
    tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(tmp_path / "socket")]
    subprocess.run([*tmux, "new", "-d", "-x80", "-y24", " ".join([*IOSAT, "demo", "util"])], check=True)
    try:
        pane = eventually(
            lambda: "r_await" in (text := subprocess.check_output([*tmux, "capture-pane", "-p"]).decode()) and text
        )
    finally:
        subprocess.run([*tmux, "kill-server"], check=True)
    assert "µs" in pane
    assert "? help" in pane.splitlines()[23]
