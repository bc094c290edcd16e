"""iostat-compatible flags, plain text on a terminal, help texts, and suggestions for typos."""

import os
import re
import shlex
import sys
import zipfile
from pathlib import Path

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.cli import extras, parser
from tests.support.needs import need_linux
from tests.support.running import IOSAT, iosat, refusal
from tests.support.synthetic import Rig
from tests.support.terminal import Terminal
from tests.support.trees import Tree


@pytest.fixture
def env(tmp_path):
    need_linux()
    tree = Tree(tmp_path)
    tree.device("sda", "8:0")
    tree.device("sda1", "8:1", parent="sda")
    tree.device("dm-0", "253:0", slaves=["sda1"], dm__name="vg-data")
    return {**os.environ, **tree.env}


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("-xz", []),
        ("-dxty sda", ["sda"]),
        ("-z sda", []),
        ("-p sda", ["sda", "sda1"]),
        ("-x sda,dm-0", ["dm-0", "sda"]),
        ("-xN dm-0", ["vg-data"]),
        ("-p ALL", ["dm-0", "sda", "sda1"]),
    ],
)
def test_iostat_flags_select_the_devices(env, words, names):
    lines = iosat(*words.split(), 0.05, 1, env=env).stdout.splitlines()
    assert sorted(line.split()[0] for line in lines[3:] if line) == names


def test_iostat_flags_select_the_units(env):
    assert "rMB/s" in iosat("-xm", "sda", 0.05, 1, env=env).stdout
    assert "wkB/s" in iosat("-k", "sda", 0.05, 1, env=env).stdout


def test_iostat_flags_print_plain_text_even_on_a_terminal(env):
    with Terminal([*IOSAT, "-xz", "0.05", "5"], env=env) as terminal:
        assert terminal.wait_for_exit() == 0
    assert terminal.output.count(b"no device is in use") == 5


@pytest.mark.parametrize("width", [50, 80, 120, 200])
def test_plain_text_fits_the_terminal_and_repeats_neither_header_nor_verdict(tmp_path, width):
    rig = Rig()
    rig.run(15, reads=200, read_ms=2)
    rig.run(15, reads=800, read_ms=40)
    (tmp_path / "log").write_text(rig.as_capture())
    with Terminal([*IOSAT, "replay", tmp_path / "log", "--plain"], size=(width, 60)) as terminal:
        assert terminal.wait_for_exit() == 0
    lines = terminal.output.decode().splitlines()
    assert max(map(len, lines)) <= width
    assert sum(line.startswith("TIME") for line in lines) == 1
    assert sum(bool(re.match(r"\d\d:\d\d:\d\d sda ", line)) for line in lines) == 30
    assert sum(line.startswith(" SATURATED  sda") for line in lines) == 1


@pytest.mark.parametrize(
    ("words", "suggestion"),
    [
        ("prob /tmp", "`iosat probe /tmp`"),
        ("swep . --keep", "`iosat sweep . --keep`"),
        ("--plian", "--plain"),
        ("demo kne", "knee"),
    ],
)
def test_a_typo_gets_a_suggestion(words, suggestion):
    need_linux()
    status = 1 if words == "prob /tmp" else 2
    assert f"did you mean {suggestion}?" in refusal(*words.split(), status=status)


def test_help_opens_with_examples_that_parse():
    need_linux()
    assert iosat("help").stdout.split("\n\n")[1].startswith("examples:\n  iosat ")
    for command in parser.COMMANDS:
        opening, example = iosat("help", command).stdout.split("\n\n")[1].split(": ")
        assert (opening, parser.parse(example.split()[1:]).command) == ("example", command)
    assert all(parser.parse(example.split()[1:]) for example in parser.EXAMPLES)
    page = (Path(__file__).parents[2] / "packaging/iosat.1").read_text()
    assert page.index(".SH EXAMPLES") < page.index(".SH DESCRIPTION")


def suggested_install_command():
    with pytest.raises(IosatError) as raised:
        extras.require_packages("absent")
    return str(raised.value).removeprefix("this needs absent; run: ")


def test_a_missing_extra_names_the_command_for_this_installation(tmp_path, monkeypatch):
    python = shlex.quote(sys.executable)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(extras.importlib.util, "find_spec", {"pip": "is there"}.get)
    assert suggested_install_command() == f"{python} -m pip install absent"
    monkeypatch.setattr(extras.importlib.util, "find_spec", {}.get)
    assert f"--python {python}" in suggested_install_command()
    (tmp_path / "pipx_metadata.json").touch()
    as_root = "" if os.geteuid() else f"sudo PIPX_HOME={tmp_path.parents[1]} "
    assert suggested_install_command() == f"{as_root}pipx inject {tmp_path.name} absent"
    monkeypatch.setenv("HOME", str(tmp_path.parent))
    assert suggested_install_command() == f"pipx inject {tmp_path.name} absent"
    monkeypatch.setattr(sys, "prefix", sys.base_prefix)
    zipfile.ZipFile(tmp_path / "iosat.pyz", "w").close()
    monkeypatch.setattr(sys, "argv", [f"{tmp_path}/iosat.pyz", "report"])
    assert suggested_install_command().endswith(
        f"pip install absent && iosat-env/bin/python {tmp_path}/iosat.pyz report"
    )
    monkeypatch.setattr(sys, "executable", "/usr/lib/iosat/libexec/iosat")
    assert "which this build leaves out; copy the input to a machine" in suggested_install_command()
