"""A new collector, rule and wording, added as files to a copy of the package, reach every output."""

import importlib
import os
import pkgutil
import shutil
from pathlib import Path

import pytest

import iotop_sat
from iotop_sat.collect.collectors import all_collectors
from iotop_sat.judge import rules
from iotop_sat.judge.problem import Kind, Severity
from iotop_sat.render.words import all_words
from iotop_sat.storage import codec
from tests.support.needs import need_linux
from tests.support.running import IOSAT, eventually, iosat, json_lines, started
from tests.support.terminal import Terminal
from tests.support.trees import Tree

ADDED = {
    "data/heat.py": """
from typing import NamedTuple
from iotop_sat.data.health import RecordKey

class Heat(NamedTuple):
    celsius: dict[str, int]

HEAT = RecordKey("heat", Heat)
""",
    "collect/collectors/heat.py": """
from iotop_sat.collect.collector import Collector
from iotop_sat.collect.files import read_whole
from iotop_sat.data.heat import HEAT, Heat

class HeatReader:
    def __init__(self, topology):
        self._roots = topology.roots
    def read(self, sample):
        return Heat({name: int(read_whole(f"{self._roots.block(name)}/heat")) for name in sample.counters})

COLLECTOR = Collector(HEAT, HeatReader)
""",
    "judge/rules/hot.py": """
from typing import NamedTuple
from iotop_sat.data.heat import HEAT
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Rule

HOT = Kind("hot", Severity.WARNING)

class Hot(NamedTuple):
    celsius: int

def find(seen):
    record = HEAT.get(seen.records)
    for name, celsius in record.celsius.items() if record else ():
        if celsius == 0:
            raise ZeroDivisionError("a bug")
        if celsius > 70:
            yield Problem(HOT, Hot(celsius), since=seen.period.began, device=name)

RULE = Rule(find)
""",
    "render/words/hot.py": """
from iotop_sat.judge.rules.hot import HOT
from iotop_sat.render.wording import Words

WORDS = [Words(HOT, "it runs too warm", "Look at the fans.", claim=lambda hot: f"it is at {hot.celsius} C")]
""",
}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    need_linux()
    package = shutil.copytree(Path(iotop_sat.__file__).parent, tmp_path / "iotop_sat")
    for name, text in ADDED.items():
        (package / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    made = Tree(tmp_path)
    made.device("sda", "8:0", heat=85)
    made.mount("8:0", "/data")
    for name, value in made.env.items():
        monkeypatch.setenv(name, value)
    return made


def test_new_files_reach_json_the_recording_the_report_check_and_metrics(tree, tmp_path):
    live = json_lines(iosat("--json", "--record", "r", 0.1, 3).stdout)
    (problem,) = live[-1]["problems"]
    assert (problem["kind"], problem["mount"], problem["evidence"]) == ("hot", "/data", {"celsius": 85})
    assert problem["since"] == live[0]["problems"][0]["since"]
    assert live[0]["events"] == ["sda hot (since before monitoring began): it is at 85 C"]
    assert json_lines(iosat("replay", "r", "--json").stdout) == live
    iosat("report", "r", "-o", "out.html")
    assert "sda (/data) was hot" in (tmp_path / "out.html").read_text("utf-8")
    assert "sda (/data) hot: it is at 85 C" in iosat("check", "--seconds", 1, status=1).stdout
    with started("export", "--textfile", "iosat.prom"):
        eventually((tmp_path / "iosat.prom").exists)
    assert 'figure="celsius",kind="hot",mount="/data"} 85.0' in (tmp_path / "iosat.prom").read_text()


def test_new_files_reach_the_screen(tree):
    with Terminal(IOSAT, size=(80, 40)) as terminal:
        terminal.wait_for("sda (/data) has been hot since", "it is at 85 C")
        terminal.send("e")
        terminal.wait_for("it runs too warm", "Look at the fans.")


def test_a_failing_collector_loses_only_its_own_record_and_is_reported_once(tree):
    os.unlink(f"{tree.roots.block('sda')}/heat")
    run = iosat("--json", 0.1, 3)
    assert len(json_lines(run.stdout)) == 3
    assert run.stderr.count("cannot collect heat") == 1


def test_a_rule_that_raises_is_reported_and_withdraws_the_all_clear(tree):
    Path(tree.roots.block("sda"), "heat").write_text("0")
    run = iosat("--json", 0.1, 3)
    samples = json_lines(run.stdout)
    assert [sample["state"] for sample in samples] == ["unknown"] * 3
    assert "ZeroDivisionError" in samples[-1]["verdict"]
    assert run.stderr.count("judge/rules/hot.py") == 1
    assert "UNKNOWN" in iosat("check", "--seconds", 1, status=3).stdout


def test_every_kind_has_words():
    modules = [
        importlib.import_module(f"{rules.__name__}.{each.name}") for each in pkgutil.iter_modules(rules.__path__)
    ]
    kinds = {value for module in modules for value in vars(module).values() if isinstance(value, Kind)}
    assert {kind for kind in kinds if kind.severity > Severity.NOTICE} == set(all_words())


@pytest.mark.parametrize("collector", all_collectors(), ids=lambda collector: collector.record.key)
def test_a_collectors_key_is_unique_and_its_record_can_be_stored(collector):
    assert [each for each in all_collectors() if each.record.key == collector.record.key] == [collector]
    with pytest.raises(ValueError, match="not"):  # rather than a TypeError, for a field that the codec cannot hold
        codec.decode(collector.record.value_type, object())
