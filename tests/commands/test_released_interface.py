"""The interface that release 0.1.0 promised to scripts still works.

samples/released-interface.json lists that interface. Entries may be added to the file, but never removed.
New flags, keys and metrics do not fail these tests.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.needs import need_linux, need_tracing
from tests.support.running import IOSAT, by_name, eventually, iosat, json_lines, started
from tests.support.synthetic import Disks
from tests.support.terminal import Terminal
from tests.support.trees import Tree

TESTS = Path(__file__).parents[1]
SAMPLES = TESTS / "samples"
RECORDING = SAMPLES / "recording-v1-complete.iosat"
RELEASED = json.loads((SAMPLES / "released-interface.json").read_text())
STATUS = RELEASED["exit_status"]
CHECK_STATUS = RELEASED["check"]["exit_status"]

SDA_WWID = "naa.5000c500a1b2c3d4"  # identifies sda in samples/baselines-v1-complete.json
UNKNOWN_FLAG = "--no-such-flag"
COLOUR = re.compile(rb"\x1b\[(?:\d+;)*(?:[349][0-8]|10[0-7])[;m]")
OPENER_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture
def saved_baselines(tmp_path, monkeypatch):
    directory = tmp_path / "saved" / "iosat"
    directory.mkdir(parents=True)
    shutil.copy(SAMPLES / "baselines-v1-complete.json", directory / "baselines.json")
    monkeypatch.setenv("XDG_STATE_HOME", str(directory.parent))


@pytest.fixture
def idle_sda(tmp_path, monkeypatch):
    """A fake /proc and /sys with one disk."""
    need_linux()
    tree = Tree(tmp_path)
    tree.device("sda", "8:0", wwid=SDA_WWID)
    for name, value in tree.env.items():
        monkeypatch.setenv(name, value)
    return tree


@pytest.fixture
def busy_sda(idle_sda, saved_baselines):
    """Keep the fake sda busy enough to have a queue. Its latency is 5 ms in any interval."""
    disks, finished = Disks(), threading.Event()

    def work():
        while not finished.wait(0.01):
            disks.work(reads=50, read_ms=5, writes=50, write_ms=5, in_flight=0, busy_ms=10)
            idle_sda.write("proc/diskstats.next", disks.diskstats().rstrip())
            os.replace(idle_sda.folder / "proc/diskstats.next", idle_sda.folder / "proc/diskstats")

    worker = threading.Thread(target=work)
    worker.start()
    yield
    finished.set()
    worker.join()


# Commands and flags


def assert_accepted(command, words, directory):
    """Append an unknown flag so that the command does not run, and check that the error names only that flag."""
    run = iosat(*command.split()[1:], *words, UNKNOWN_FLAG, status=None, cwd=directory)
    output = run.stdout + run.stderr
    named = set(re.findall(r"[\w.:,-]+", output))
    assert UNKNOWN_FLAG in named, output
    assert named.isdisjoint(words), output


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_every_command_prints_its_help(command):
    for flag in RELEASED["flags_of_every_command"]:
        assert iosat(*command.split()[1:], flag).stdout.startswith(f"usage: {command} ")


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_every_command_accepts_its_released_arguments_and_flags(command, tmp_path):
    released = RELEASED["commands"][command]
    lines = [arguments.split() for arguments in released["arguments"]]
    for flag, values in released["flags"].items():
        with_each_value = [word for value in values for word in (flag, value)]
        lines.append([*lines[0], *(with_each_value or [flag])])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda words: assert_accepted(command, words, tmp_path), lines))


def test_the_version_is_printed():
    assert re.match(r"iosat \d+\.\d+", iosat(RELEASED["version_flag"]).stdout)


# JSON


def objects_at(path, documents):
    """Return the objects at a path. `$.devices.traced` gives the `traced` of every device in every document."""
    found = documents
    for key in path.split(".")[1:]:
        values = [each[key] for each in found if each.get(key) is not None]
        found = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return found


def assert_has_keys(documents, output):
    assert {document["schema"] for document in documents} == {RELEASED["json_schema"]}
    for path, keys in RELEASED["json"][output].items():
        objects = objects_at(path, documents)
        assert objects, f"{output} has nothing at {path}"
        for each in objects:
            assert not set(keys) - each.keys(), f"{output} has lost keys at {path}"


def test_json_of_the_monitor(idle_sda):
    assert_has_keys(json_lines(iosat("--json", "--all", "0.1", "1").stdout), "monitor")


def test_json_of_the_demo():
    assert_has_keys(json_lines(iosat("demo", "stall", "--json").stdout), "monitor")


@pytest.mark.parametrize("output", ["monitor", "monitor, with processes", "monitor, traced"])
def test_json_of_a_recording(output):
    assert_has_keys(json_lines(iosat("replay", RECORDING, "--json").stdout), output)


@pytest.mark.parametrize("output", ["monitor", "monitor, with one await"])
def test_json_of_a_log_with_one_await(output):
    assert_has_keys(json_lines(iosat("replay", TESTS / "cases/log-short.txt", "--json").stdout), output)


def test_json_of_saved_baselines(saved_baselines):
    assert_has_keys([json.loads(iosat("baseline", "show", "--json").stdout)], "baseline show")


def test_json_of_a_probe(disk):
    assert_has_keys([json.loads(iosat("probe", disk.mount, "--count", 5, "--json").stdout)], "probe")


def test_json_of_a_sweep(disk):
    short_run = ("--depths", "1,4", "--seconds", 0.3, "--file-size", "1M", "--force")
    assert_has_keys([json.loads(iosat("sweep", disk.mount, *short_run, "--json").stdout)], "sweep")


# The monitoring plugin


def run_check(word, *words):
    line = iosat("check", *words, status=CHECK_STATUS[word]).stdout
    assert line.startswith(f"IOSAT {word} - ")
    return line


def test_check_is_ok_on_an_idle_disk(idle_sda):
    run_check("OK", "--seconds", 1)


def test_check_warns_and_has_its_performance_data(busy_sda):
    line = run_check("WARNING", "--seconds", 2, "--warning-await", 1)
    units = dict(re.findall(r"(\w+)=[\d.]+([^;\s]*)", line.partition("|")[2]))
    released = {label.format(device="sda"): unit for label, unit in RELEASED["check"]["perfdata_units"].items()}
    assert units.items() >= released.items()


def test_check_is_critical_beyond_its_threshold(busy_sda):
    run_check("CRITICAL", "--seconds", 2, "--critical-await", 1)


@pytest.mark.parametrize("word", ["no-such-disk", UNKNOWN_FLAG])
def test_check_is_unknown_after_a_failure_or_a_usage_error(idle_sda, word):
    run_check("UNKNOWN", word)


# Metrics


def scraped(names, *words):
    """Scrape `iosat export` until every metric in `names` has samples, and return the families by name."""
    with started("export", *words, "--listen", "127.0.0.1:0") as exporter:
        port = int(exporter.stderr.readline().split()[-1])
        families = {}

        def has_all_metrics():
            with OPENER_WITHOUT_PROXY.open(f"http://127.0.0.1:{port}/metrics", timeout=15) as response:
                parsed = text_string_to_metric_families(response.read().decode())
            families.update((family.name, family) for family in parsed if family.samples)
            return families.keys() >= set(names)

        try:
            eventually(has_all_metrics)
        except AssertionError:
            pytest.fail(f"never exported: {sorted(set(names) - families.keys())}")
    return families


def assert_has_metrics(families, released):
    for name, metric in released.items():
        assert families[name].type == metric["type"], name
        for sample in families[name].samples:
            assert sample.labels.keys() >= set(metric["labels"]), name
        for label, values in metric["labels"].items():
            assert {sample.labels[label] for sample in families[name].samples} >= set(values), name


def test_the_released_metrics_and_state_labels_are_exported(busy_sda):
    families = scraped(RELEASED["metrics"])
    assert_has_metrics(families, RELEASED["metrics"])
    assert {sample.labels["state"] for sample in families["iosat_device_state"].samples} >= set(RELEASED["states"])


def test_metrics_of_a_traced_disk(disk):
    need_tracing()
    with started("probe", disk.mount, "--seconds", 30) as probe:
        families = scraped(RELEASED["traced_metrics"], disk.name, "--trace")
        probe.terminate()
        probe.wait(15)
    assert_has_metrics(families, RELEASED["traced_metrics"])


# The environment


def saved_device_names():
    return [device["name"] for device in json.loads(iosat("baseline", "show", "--json").stdout)["devices"]]


def test_baselines_are_read_from_xdg_state_home_or_else_from_home(tmp_path, monkeypatch):
    directory = tmp_path / "home/.local/state/iosat"
    directory.mkdir(parents=True)
    shutil.copy(SAMPLES / "baselines-v1-complete.json", directory / "baselines.json")
    variable = RELEASED["environment"]["state folder"]
    monkeypatch.setenv(variable, str(directory.parent))
    assert "sda" in saved_device_names()
    monkeypatch.delenv(variable)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert "sda" in saved_device_names()


def test_environment_variables_relocate_proc_and_sys(tmp_path, monkeypatch):
    need_linux()
    tree = Tree(tmp_path)
    tree.device("sdq", "65:0")
    tree.device("dm-77", "253:77", slaves=["sdq"], dm__name="vg-invented")
    monkeypatch.setenv(RELEASED["environment"]["proc"], str(tmp_path / "proc"))
    monkeypatch.setenv(RELEASED["environment"]["sys"], str(tmp_path / "sys"))
    (sample,) = json_lines(iosat("--json", "--all", "0.1", "1").stdout)
    assert by_name(sample)["dm-77"]["label"] == "vg-invented"


def test_colour_can_be_turned_off():
    def is_coloured(env):
        with Terminal([*IOSAT, "demo"], env=env) as terminal:
            terminal.wait_for("help")
            return COLOUR.search(terminal.output) is not None

    need_linux()
    assert is_coloured({})
    assert not is_coloured({RELEASED["environment"]["no colour"]: "1"})


# Exit statuses


def test_exit_statuses_for_success_failure_and_usage_error(tmp_path):
    iosat("replay", RECORDING, status=STATUS["done"])
    assert iosat("replay", tmp_path / "missing", status=STATUS["failed"]).stderr.count("\n") == 1
    assert iosat("replay", status=STATUS["wrong usage"]).stderr.count("\n") == 1


@pytest.mark.parametrize("name", STATUS["interrupted"])
def test_the_monitor_exits_successfully_on_a_signal(idle_sda, name):
    with started("--json", "0.1") as monitor:
        assert monitor.stdout.readline()
        monitor.send_signal(signal.Signals[name])
        assert monitor.wait(15) == STATUS["done"]


def test_the_monitor_exits_successfully_on_a_closed_pipe(idle_sda):
    with started("--json", "0.1") as monitor:
        assert monitor.stdout.readline()
        monitor.stdout.close()
        assert monitor.wait(15) == STATUS["done"]


@pytest.mark.parametrize("name", STATUS["interrupted"])
def test_a_replay_exits_as_interrupted_on_a_signal(name):
    """Standard input stays open, so the replay cannot finish before the signal arrives."""
    with started("replay", "-", "--json", stdin=subprocess.PIPE) as replay:
        replay.stdin.write((TESTS / "cases/ds-stall.txt").read_text())
        replay.stdin.flush()
        assert replay.stdout.readline()
        replay.send_signal(signal.Signals[name])
        assert replay.wait(15) == STATUS["interrupted"][name]


def test_a_probe_exits_as_interrupted_on_a_signal(disk):
    with started("probe", disk.mount, "--seconds", 30) as probe:
        assert probe.stderr.readline()  # the probe has printed its plan
        probe.terminate()
        assert probe.wait(15) == STATUS["interrupted"]["SIGTERM"]
