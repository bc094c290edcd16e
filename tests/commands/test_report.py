import base64
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from iotop_sat.output.report.digest import MAX_POINTS, Digest
from tests.support.browser import chromium
from tests.support.needs import need_programs
from tests.support.running import iosat, refusal
from tests.support.synthetic import Rig

SAMPLES = Path(__file__).parents[1] / "samples"
HOSTILE = "<script>document.title='owned'</script><img/src=x>$x^$"


def page_of(tmp_path, *inputs):
    iosat("report", *inputs, "-o", tmp_path / "out.html")
    return (tmp_path / "out.html").read_text("utf-8")


def test_the_verdict_and_episodes_come_before_the_charts(tmp_path):
    page = page_of(tmp_path, SAMPLES / "recording-v1.iosat")
    parts = [
        "was saturated from 2023-11-14",
        "<h3>Problems",
        "Latency and its baseline",
        "against queue",
        "fsync probe in",
        "Top processes",
    ]
    assert [page.index(part) for part in parts] == sorted(page.index(part) for part in parts)
    assert "backup_job" in page


def test_the_banner_names_each_problem_and_the_charts_label_them(tmp_path):
    rig = Rig()
    for seconds, reads, read_ms in ((10, 200, 2), (15, 800, 40), (40, 200, 2), (8, 10, 95)):
        rig.run(seconds, reads=reads, read_ms=read_ms)
    (tmp_path / "log").write_text(rig.as_capture())
    page = page_of(tmp_path, tmp_path / "log")
    banner = re.search(r'class="verdict [^>]*>(.*)</p>', page)[1]
    assert ("was saturated from" in banner, "was slow from" in banner) == (True, True)
    chart = base64.b64decode(re.search(r"base64,([^\"]*)", page)[1]).decode()
    assert all(f">{words}<" in chart for words in ("saturated", "slow", "22:14:00"))


def test_two_suite_results_are_compared_in_one_section(tmp_path):
    for name in ("old", "new"):
        shutil.copytree(SAMPLES / "suite-v1", tmp_path / name)
    page = page_of(tmp_path, tmp_path / "old", tmp_path / "new")
    assert page.count("<h2>Suite commit") == 1
    assert page.count("one writer at queue depth 2") == 2
    assert page.index("MEASURED") < page.index("What differs between") < page.index("<table>")
    assert page.count("<img") == 12 + 2


def test_a_long_run_keeps_its_worst_moments_in_bounded_memory():
    rig, digest = Rig(), Digest("log")
    rig.run(3000, reads=200, read_ms=5)
    rig.run(5, reads=800, read_ms=50)
    rig.run(3000, reads=200, read_ms=5)
    for snapshot in rig.snapshots:
        digest.add(snapshot)
    points = digest.series["sda"].points
    assert len(points) <= MAX_POINTS
    assert max(point.queue_depth for point in points) == 40
    assert [(episode.seconds, episode.ended) for episode in digest.review.outcome().episodes] == [(5, True)]


@pytest.mark.parametrize("case", ["ds-partition7", "log-short", "log-sar-old"])
def test_logs_that_lack_figures_still_get_a_page(tmp_path, case):
    assert "<img" in page_of(tmp_path, SAMPLES.parent / f"cases/{case}.txt")


def test_the_report_does_not_overwrite_its_input(tmp_path):
    log = shutil.copy(SAMPLES / "recording-v1.iosat", tmp_path)
    assert "is not an HTML page" in refusal("report", log, "-o", log)
    assert "not a regular file" in refusal("report", log, "-o", tmp_path)


def test_the_page_makes_no_network_request_and_escapes_device_names(tmp_path):
    need_programs("chromium")
    rig = Rig(HOSTILE)
    rig.run(10, HOSTILE, reads=200, read_ms=5)
    rig.run(10, HOSTILE, reads=800, read_ms=20)
    (tmp_path / "log").write_text(rig.as_capture())
    page_of(tmp_path, tmp_path / "log")
    net_log = tmp_path / "net.json"
    command = chromium(tmp_path / "profile", f"--log-net-log={net_log}", "--dump-dom", (tmp_path / "out.html").as_uri())
    dom = subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=True, env={**os.environ, "HOME": str(tmp_path)}
    ).stdout
    assert "&lt;script&gt;" in dom
    assert "<script" not in dom
    assert "<title>iosat report" in dom
    assert dom.count("<img") == dom.count('src="data:image/svg+xml') == 2
    # The browser's background requests have no initiator. A request made by the page would have one.
    requests = [
        event["params"] for event in json.loads(net_log.read_text())["events"] if "initiator" in event.get("params", {})
    ]
    assert [request for request in requests if request["initiator"] != "not an origin"] == []
