"""The Prometheus alert rules in packaging/iosat-alerts.yml, run with `promtool test rules`."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from iotop_sat.render.words import words_by_kind
from tests.support.needs import need_programs

RULES = Path(__file__).parents[2] / "packaging/iosat-alerts.yml"
KINDS = {name: words.kind for name, words in words_by_kind().items()}
TARGET = 'job="disks",instance="db:9955"'
ALERTS = {
    "DiskStalled": "stalled frozen suspended",
    "DiskFailing": "errors gone read-only",
    "DiskSaturated": "saturated",
    "DiskSlow": "slow",
    "DiskThrottled": "throttled",
    "MemoryShort": "memory",
    "TasksBlocked": "blocked",
    "StorageDegraded": "degraded",
    "DriveUnhealthy": "drive-health retries",
    "FilesystemCorrupt": "corrupt",
    "ZfsPoolBehind": "slow-txg",
    "DiskOutlier": "outlier",
    "FilesystemFull": "full filling",
}


def problem(kind, minutes):
    """Return an iosat_problem series. `minutes` has one character per minute: # while the problem is present."""
    labels = f'{TARGET},device="sda",mount="/data",kind="{kind}",severity="{KINDS[kind].severity.word}"'
    return f"iosat_problem{{{labels}}}", " ".join("1" if each == "#" else "stale" for each in minutes)


def assert_firing(directory, series, at_minute, alerts):
    need_programs("promtool")
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{at_minute}m",
                "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts],
            }
        ],
    }
    (directory / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    run = subprocess.run(["promtool", "test", "rules", directory / "test.yml"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_problem_fires_one_alert_that_ends_with_it(tmp_path, kind):
    series = [problem(kind, "#" * 17 + "..")]
    (alert,) = (alert for alert, kinds in ALERTS.items() if kind in kinds.split())
    assert_firing(tmp_path, series, 0, [])
    assert_firing(tmp_path, series, 16, [alert])
    assert_firing(tmp_path, series, 18, [])


@pytest.mark.parametrize(
    ("one", "other", "alerts"),
    [
        ("saturated", "slow", ["DiskSaturated", "DiskSlow"]),
        ("stalled", "errors", ["DiskStalled", "DiskFailing"]),
        ("slow", "stalled", ["DiskSlow"]),
        ("filling", "full", ["FilesystemFull"]),
    ],
)
def test_a_change_of_kind_does_not_restart_the_pending_period(tmp_path, one, other, alerts):
    assert_firing(tmp_path, [problem(one, "#." * 5), problem(other, ".#" * 5)], 8, alerts)


@pytest.mark.parametrize(
    ("samples", "up", "alerts"),
    [
        ("0+60x30", "1x30", []),
        ("0+60x3 stale", "1x3 0x27", ["IosatStale"]),
        ("0+60x3 180x27", "1x30", ["IosatStale"]),
        ("0+60x3 stale", "1x30", ["IosatStale"]),
        ("0+60x3 stale", "1x3 stale", []),
    ],
    ids=["healthy", "dead", "stuck", "its textfile is gone", "no longer a target"],
)
def test_the_stale_alert_fires_when_an_exporter_stops_sampling(tmp_path, samples, up, alerts):
    series = [(f"iosat_last_sample_timestamp_seconds{{{TARGET}}}", samples), (f"up{{{TARGET}}}", up)]
    assert_firing(tmp_path, series, 25, alerts)


def test_the_stale_alert_fires_for_an_exporter_that_never_ran(tmp_path):
    assert_firing(
        tmp_path, [('up{job="iosat",instance="a"}', "0x9"), ('up{job="web",instance="a"}', "0x9")], 5, ["IosatStale"]
    )


def test_a_single_sample_of_another_kind_fires_no_alert_of_that_kind(tmp_path):
    series = [problem("saturated", "##." + "#" * 20), problem("throttled", "..#.")]
    assert_firing(tmp_path, series, 17, ["DiskSaturated"])


def test_held_up_excludes_exactly_the_warnings_that_delay_no_program():
    excluded = re.search(r'kind!~"([^"]+)"', RULES.read_text().partition("record: iosat:held_up")[2])[1]
    warnings = (kind for kind in KINDS.values() if kind.severity.word == "warning")
    assert set(excluded.split("|")) == {kind.name for kind in warnings if not kind.delays_programs}


@pytest.mark.parametrize(("kind", "alert"), [("saturated", "DiskSaturated"), ("filling", "FilesystemFull")])
def test_an_alert_names_the_culprits_of_its_own_problem(tmp_path, kind, alert):
    need_programs("promtool")
    culprits = [
        f'device="sda",mount="/data",kind="{kind}",name="pg_dump",unit="backup.service"',
        f'device="sda",mount="/data",kind="{kind}",name="tar"',
        f'device="sdb",mount="/logs",kind="{kind}",name="elsewhere"',
        'device="sda",mount="/data",kind="memory",name="another problem"',
    ]
    series = [problem(kind, "#" * 9), *((f"iosat_problem_culprit{{{TARGET},{each}}}", "1x8") for each in culprits)]
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series],
        "alert_rule_test": [{"eval_time": "8m", "alertname": alert}],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    # The test expects no alert, so promtool prints the one that it got.
    run = subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], capture_output=True, text=True)
    (culprit,) = re.findall(r'culprit="(.*?)"', run.stdout + run.stderr)
    assert sorted(culprit.split("; ")) == ["pg_dump in backup.service", "tar"]
