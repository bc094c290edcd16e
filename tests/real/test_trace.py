"""How the BPF programs attribute I/O to processes, on this machine's kernel."""

import json
import subprocess

import pytest

from tests.support import attribution
from tests.support.needs import need_tracing
from tests.support.running import IOSAT, started
from tests.support.stage import staged
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _can_trace():
    need_tracing()


@pytest.mark.parametrize("filesystem", ["ext4", "xfs"])
@pytest.mark.selected
def test_each_kind_of_io_is_attributed_to_its_process_and_file(filesystem):
    with staged(filesystem, big_mib=4) as stage:
        found = attribution.is_charged(stage.mount, stage.disk.name)
    assert found == dict.fromkeys(found, True)


def test_requests_that_overflow_the_trace_table_are_counted_as_unnamed():
    code = "for number in range(600): become(f'name{number}'); read()"
    with staged(big_mib=4) as stage:
        subprocess.run(["mv", "big", "dump"], cwd=stage.mount, check=True)
        trace = attribution.Trace()
        attribution.do("many", code, stage.mount)
        traced = trace.take()
        trace.tracer.close()
    reads = [use for use in traced.uses if (use.device, use.operation) == (stage.disk.name, "read")]
    assert sum(use.latencies.requests for use in reads) == 600
    assert 0 < sum(use.latencies.requests for use in reads if not use.name) <= traced.unnamed


def has_a_bpf_program(pid):
    return "prog_id:" in subprocess.getoutput(f"cat /proc/{pid}/fdinfo/*")


@pytest.mark.parametrize(("flags", "is_traced"), [([], True), (["--no-trace"], False)])
def test_as_root_the_screen_traces_unless_given_no_trace(flags, is_traced):
    with Terminal([*IOSAT, *flags, "0.2"]) as terminal:
        terminal.wait_for("LIVE")
        if is_traced:
            terminal.wait_for("traced")
        else:
            terminal.read_for(3)
        assert has_a_bpf_program(terminal.process.pid) == is_traced


def test_other_outputs_trace_only_when_asked():
    with started("--json", 0.2) as process:
        samples = [json.loads(process.stdout.readline()) for _ in range(10)]
        assert not has_a_bpf_program(process.pid)
    assert {sample["untraced_requests"] for sample in samples} == {None}


def test_appending_a_line_is_not_blamed_for_another_writers_dirty_pages():
    with staged(big_mib=4) as stage:
        attribution.do("writer", attribution.WRITE, stage.mount)
        trace = attribution.Trace()
        attribution.do("appender", "open('dump', 'a').write('one line')", stage.mount)
        subprocess.run(["sync", "-f", stage.mount], check=True)
        uses = trace.take().uses
        trace.tracer.close()
    assert sum(use.moved_bytes for use in uses if use.name == "appender") <= 1 << 20
