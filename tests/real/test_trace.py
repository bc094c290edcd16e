"""What the BPF programs charge to whom, on this machine's kernel."""

import subprocess

import pytest

from tests.support import attribution
from tests.support.needs import need_tracing
from tests.support.stage import staged


@pytest.fixture(autouse=True)
def _can_trace():
    need_tracing()


@pytest.mark.parametrize("filesystem", ["ext4", "xfs"])
def test_each_deed_is_charged_to_its_doer_and_its_file(filesystem):
    with staged(filesystem, big_mib=4) as stage:
        found = attribution.is_charged(stage.mount, stage.disk.name)
    assert found == dict.fromkeys(found, True)


def test_more_owners_than_rows_are_counted_and_reported():
    deed = "for number in range(600): become(f'name{number}'); read()"
    with staged(big_mib=4) as stage:
        subprocess.run(["mv", "big", "dump"], cwd=stage.mount, check=True)
        trace = attribution.Trace()
        attribution.do("many", deed, stage.mount)
        traced = trace.take()
        trace.tracer.close()
    reads = [use for use in traced.uses if (use.device, use.operation) == (stage.disk.name, "read")]
    assert sum(use.waits.requests for use in reads) == 600
    assert 0 < sum(use.waits.requests for use in reads if not use.name) <= traced.unnamed
