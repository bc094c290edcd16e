import os
import subprocess
import sys
import time

import pytest

from iotop_sat import __version__
from iotop_sat.bench.probe.run import MODES
from iotop_sat.bench.suites.matrices import SUITES
from iotop_sat.cli import options, parser
from iotop_sat.sources.demo.scenarios import SCENARIOS
from tests.support.needs import need_linux
from tests.support.running import IOSAT, by_name, iosat, json_lines, refusal, started
from tests.support.trees import Tree

# Scripts depend on these JSON keys. Keys may be added, but never removed.
DEVICE_KEYS = {
    *("name", "mounts", "f_await_ms", "d_await_ms", "queue", "util_pct", "in_flight", "p95_source", "state", "reason"),
    *(f"{side}_{figure}" for side in "rw" for figure in ("iops", "bytes_s", "size_bytes", "await_ms", "saturation")),
    *(f"{side}_{figure}" for side in "rw" for figure in ("baseline_ms", "baseline_source", "p95_ms", "p95_range_ms")),
}


@pytest.fixture
def container(tmp_path):
    """A fake machine that has /proc/diskstats and nothing else."""
    need_linux()
    tree = Tree(tmp_path)
    tree.write("proc/diskstats", "8 0 sda" + " 0" * 17)
    return tree


def test_version():
    assert iosat("--version").stdout == f"iosat {__version__}\n"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], ([], 1, None)),
        (["sda", "--json", "/data", "500ms"], (["sda", "/data"], 0.5, None)),
        (["2", "5", "--plain"], ([], 2, 5)),
    ],
)
def test_interval_and_count_are_parsed_as_in_iostat(words, expected):
    options = parser.parse(words)
    assert (options.targets, options.interval_s, options.count) == expected


@pytest.mark.parametrize(
    "line",
    [
        "0",
        "-1",
        "1 0",
        "1 2.5",
        "--json --plain",
        "--nope",
        "probe",
        "probe . --size lots",
        "probe . --count 100000 --size 1m",
        "sweep . --depths 1,,4",
        "demo nothing",
        "baseline",
        "export --listen nowhere",
    ],
)
def test_a_usage_error_prints_one_line_and_exits_with_2(line):
    assert iosat(*line.split(), status=2).stderr.count("\n") == 1


def test_the_parser_accepts_every_scenario_probe_mode_and_suite():
    assert (*SCENARIOS, "quiz") == options.SCENARIOS
    assert all(parser.parse(["probe", ".", "--mode", mode]).mode == mode for mode in MODES)
    assert all(parser.parse(["bench", suite, ".", "-o", "x"]).suite == suite for suite in SUITES)


def test_json_has_the_promised_keys_even_with_sys_and_most_of_proc_hidden(container):
    samples = json_lines(iosat("--json", "--all", "0.1", "2", env={**os.environ, **container.env}).stdout)
    assert len(samples) == 2
    assert samples[0].keys() >= {"schema", "time", "interval_s", "devices"}
    device = by_name(samples[0])["sda"]
    assert device.keys() >= DEVICE_KEYS
    assert (device["state"], device["r_iops"], device["r_await_ms"], samples[0]["pressure_pct"]) == (
        "idle",
        0,
        None,
        None,
    )


def test_an_idle_device_is_shown_only_when_named(container):
    def names(*words):
        return list(
            by_name(json_lines(iosat(*words, "--json", "0.1", "1", env={**os.environ, **container.env}).stdout)[0])
        )

    assert (names(), names("sda")) == ([], ["sda"])


def test_empty_or_missing_diskstats_is_explained(container):
    env = {**os.environ, **container.env}
    container.write("proc/diskstats", "")
    assert "lists no block devices" in refusal(env=env)
    os.unlink(f"{container.roots.proc}/diskstats")
    assert "mount /proc" in refusal(env=env)
    assert iosat("check", env=env, status=3).stdout.startswith("IOSAT UNKNOWN")


def test_p95_stays_estimated_with_a_notice_when_tracing_cannot_start(container):
    run = iosat("--trace", "--json", "0.1", "1", env={**os.environ, **container.env})
    assert run.stderr.startswith("iosat: p95 stays estimated: tracing needs")
    assert len(json_lines(run.stdout)) == 1


@pytest.mark.parametrize("words", [["--json", "0.05"], ["demo", "--plain"]])
def test_iosat_exits_quietly_on_a_closed_pipe(words):
    need_linux()
    with started(*words) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(20), process.stderr.read()) == (0, "")


def test_sigterm_stops_iosat_while_its_output_is_blocked():
    need_linux()
    with started("demo", "--json") as process:
        process.stdout.readline()
        time.sleep(2)  # long enough to fill the pipe
        process.terminate()
        assert process.wait(5) == 0


@pytest.mark.parametrize("output", ["--json", "--plain"])
def test_text_output_imports_nothing_heavy(container, output):
    command = [sys.executable, "-X", "importtime", *IOSAT[1:], output, "0.1", "1"]
    imports = subprocess.run(
        command, capture_output=True, text=True, check=True, env={**os.environ, **container.env}
    ).stderr
    assert not {line.split()[-1] for line in imports.splitlines()} & {
        "textual",
        "rich",
        "matplotlib",
        "jinja2",
    }


def test_recording_never_overwrites_a_file(tmp_path):
    need_linux()
    (tmp_path / "existing").write_text("keep")
    assert "never overwrites" in refusal("--record", tmp_path / "existing", "0.1", "1")
    assert (tmp_path / "existing").read_text() == "keep"


def test_an_unusable_state_directory_does_not_stop_the_monitor():
    need_linux()
    assert (
        len(json_lines(iosat("--json", "0.1", "2", env={**os.environ, "XDG_STATE_HOME": "/proc/nowhere"}).stdout)) == 2
    )


@pytest.mark.parametrize(
    ("target", "why"), [("/dev/shm", "in memory"), ("/no/such", "no device or path"), ("/dev/null", "not a disk")]
)
def test_a_target_that_cannot_be_probed_is_refused_with_the_reason(target, why):
    need_linux()
    assert why in refusal("probe", target)


def test_bench_says_how_to_install_a_missing_fio(tmp_path):
    assert "apt install fio" in refusal("bench", "commit", ".", "-o", tmp_path / "out", env={**os.environ, "PATH": ""})
