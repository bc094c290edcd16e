"""The exporter under a real Prometheus, all on loopback."""

import contextlib
import json
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from tests.support.needs import need_programs, need_tracing
from tests.support.running import eventually, iosat, refusal, started
from tests.support.workloads import fio_running

pytestmark = pytest.mark.slow

RULES = Path(__file__).parents[2] / "packaging/iosat-alerts.yml"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(port, path):
    with contextlib.suppress(OSError), DIRECT.open(f"http://127.0.0.1:{port}{path}", timeout=5) as response:
        return response.read()
    return b""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def prometheus(folder, scraped_port):
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "iosat", "static_configs": [{"targets": [f"127.0.0.1:{scraped_port}"]}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    port = free_port()
    flags = {
        "config.file": folder / "prometheus.yml",
        "storage.tsdb.path": folder / "tsdb",
        "web.listen-address": f"127.0.0.1:{port}",
    }
    with subprocess.Popen(
        ["prometheus", *(f"--{flag}={value}" for flag, value in flags.items())], stderr=subprocess.DEVNULL
    ) as server:
        try:
            yield port
        finally:
            server.kill()


def test_prometheus_scrapes_a_saturated_disk_and_raises_its_alert(disk, data_file, tmp_path):
    need_programs("prometheus", "promtool")
    need_tracing()
    iosat("baseline", "capture", disk.mount, "--active", "--seconds", 2)
    with started("export", "--listen", "127.0.0.1:0", "--trace") as exporter:
        port = int(exporter.stderr.readline().split()[-1])
        assert "cannot listen" in refusal("export", "--listen", f"127.0.0.1:{port}")
        with prometheus(tmp_path, port) as server_port, fio_running(data_file, iodepth=16):

            def alerted():
                alerts = json.loads(fetch(server_port, "/api/v1/alerts") or '{"data": {"alerts": []}}')["data"][
                    "alerts"
                ]
                return [alert["labels"]["alertname"] for alert in alerts if alert["labels"].get("device") == disk.name]

            assert eventually(alerted, timeout_s=60) == ["DiskSaturated"]
            metrics = fetch(port, "/metrics")
    assert b"iosat_request_duration_seconds_bucket" in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
