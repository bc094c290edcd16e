import re

import pytest

from iotop_sat.judge.check import Status, Thresholds
from iotop_sat.judge.scope import Scope
from iotop_sat.output.check import check
from tests.support.synthetic import Rig

PAST = {"reads": 10_000, "read_ms": 5, "busy_ms": 50_000, "in_flight": 0}
DEEP = {"reads": 800, "read_ms": 20}


@pytest.mark.parametrize(
    ("past", "seconds", "work", "limits", "status"),
    [
        (PAST, 5, {}, {}, Status.OK),
        (PAST, 5, {"reads": 200, "read_ms": 5}, {}, Status.OK),
        (PAST, 5, DEEP, {}, Status.WARNING),
        (PAST, 2, DEEP, {}, Status.WARNING),
        (PAST, 5, DEEP, {"warning_multiple": 10}, Status.OK),
        (PAST, 5, DEEP, {"critical_multiple": 3.5}, Status.CRITICAL),
        (PAST, 5, {"reads": 200, "read_ms": 5}, {"warning_await_ms": 2}, Status.WARNING),
        (PAST, 5, {"in_flight": 4}, {}, Status.CRITICAL),
        (None, 5, DEEP, {}, Status.UNKNOWN),
    ],
)
def test_status_and_line(past, seconds, work, limits, status):
    rig = Rig("a|b", past=past)
    rig.run(seconds, "a|b", **work)
    found, line = check(rig.snapshots, Scope(), Thresholds(**limits))
    text, data = line.split("|")
    assert found is status
    assert text.startswith(f"IOSAT {status.name} - ")
    assert all(re.fullmatch(r"\w+=[\d.]+(%|ms)?(;[\d.]*){3,4}", item) for item in data.split())
