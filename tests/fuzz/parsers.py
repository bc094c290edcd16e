"""A fuzz target for each of iosat's parsers: a function that must not fail on any bytes, and valid seed inputs."""

import contextlib
import gzip
import io
import json
import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.collect import kmsg, nfs
from iotop_sat.collect.trace import elf, relocations
from iotop_sat.collect.trace.btf import Btf
from iotop_sat.collect.trace.probes import shipped_object
from iotop_sat.history.store import History
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.scope import Scope
from iotop_sat.measure.rates import MAX_BYTES_PER_S, MAX_IOPS, MAX_QUEUE_DEPTH
from iotop_sat.output.as_json import json_line
from iotop_sat.output.plain import plain_block
from iotop_sat.output.report.digest import Digest
from iotop_sat.render.text import fitted
from iotop_sat.sources.logs.reader import LogReader
from iotop_sat.sources.source import Source
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.keyboard import Key, Keyboard, Mouse, Paste
from iotop_sat.ui.pages import PAGES
from tests.screen.conftest import lines_of
from tests.support.btf import STRUCT, UNION, btf_bytes

TESTS = Path(__file__).parents[1]
ALL = Scope(show_all=True)
MAX_VALUES = {"iops": MAX_IOPS, "bytes_s": MAX_BYTES_PER_S, "queue": MAX_QUEUE_DEPTH, "util_pct": 100}


class Parser(NamedTuple):
    survive: Callable[[bytes], None]
    seeds: list[bytes]


def _reject_constant(constant):
    raise AssertionError(f"{constant} is not JSON")


def _check_figures(line):
    for device in json.loads(line, parse_constant=_reject_constant)["devices"]:
        for key, value in device.items():
            if isinstance(value, (int, float)):
                limit = next((limit for ending, limit in MAX_VALUES.items() if key.endswith(ending)), math.inf)
                assert 0 <= value <= 10 * limit, (key, value)


def _draw(controller):
    assert all(words.isprintable() for line in lines_of(controller, 130, 45) for words, _ in fitted(line, 130))


def replay(data):
    """Run a log through the engine and every output, because a value that parses may still crash an output."""
    source, digest = Source(ALL, History()), Digest("log")
    with contextlib.suppress(IosatError):
        for snapshot in Engine().run(LogReader("log").ticks(io.BytesIO(data))):
            _check_figures(json_line(snapshot, ALL))
            assert plain_block(snapshot, ALL).replace("\n", "").isprintable()
            digest.add(snapshot)
            source.history.add(snapshot)
    controller = Controller(source)
    for key in ("z", *(page.key for page in PAGES if page.key), "c"):
        _draw(controller)
        controller.press(key)
    _draw(controller)
    return source


def btf(data):
    with contextlib.suppress(ValueError):
        relocations.resolve_symbols(shipped_object().programs.values(), Btf(data), "x86_64")


def bpf_object(data):
    with contextlib.suppress(ValueError):
        for program in elf.parse_object(data).programs.values():
            values = {symbol: 1 for _, symbol in program.relocation_sites}
            assert len(relocations.apply_relocations(program, values, {})) == len(program.code)


def kernel_messages(data):
    for line in data.decode(errors="replace").split("\n"):
        message = kmsg.parse_record(line)
        assert message is None or (message.subject and message.stamp_s >= 0)


def mountstats(data):
    for stats in nfs.parse_mountstats(data.decode(errors="surrogateescape"), {"/mnt": "server:/"}).values():
        assert min(filter(None, (*stats.counters, *stats[1:])), default=0) >= 0


def keys(data):
    """Check that q is still parsed as q after any input and a timeout. A zero byte in `data` ends one read."""
    keyboard, controller = Keyboard(), Controller(KEYS_SOURCE)
    for typed in data.decode(errors="ignore").split("\0"):
        for each in keyboard.feed(typed):
            if isinstance(each, Mouse):
                frame = controller.frame(130, 45)
                drawings = [panel.draw(60, row.height) for row in frame.rows for panel in row.panels]
                for drawing in (*drawings, frame.keys):
                    controller.click(drawing.target_at(each.x, each.y) if each.y >= 0 else None)
            elif isinstance(each, Paste):
                controller.paste(each.text)
            elif each.name not in "b1234":  # these need a real source
                controller.press(each.name)
    _draw(controller)
    keyboard.give_up()
    assert keyboard.feed("q") == [Key("q")]


def _unpacked(data):
    return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(data) if data.startswith(b"\x1f\x8b") else data


def _first_lines(path, count):
    return b"".join(_unpacked(path.read_bytes()).splitlines(keepends=True)[:count])


KEYS_SOURCE = replay((TESTS / "cases/judge-partial-stall.txt").read_bytes())
RECORDINGS = [_first_lines(path, 14) for path in sorted(TESTS.glob("samples/*.iosat"))]
KERNEL_LINES = b"""3,1,5000,-;I/O error, dev sda, sector 8 op 0x0:(READ) flags 0x0
4,2,6000,-;nvme nvme0: I/O tag 1 (0001) opcode 0x2 (I/O Cmd) QID 1 timeout, aborting req_op:READ(0)
6,3,7000,-;loop0: detected capacity change from 0 to 2048
2,4,8000,-;EXT4-fs (dm-1): Remounting filesystem read-only
5,5,9000,-;nfs: server db not responding, still trying
"""
MOUNTSTATS = b"""device server:/ mounted on /mnt with fstype nfs4 statvers=1.1
\tbytes:\t1 2 3 4 5120 6144 7 8
\txprt:\ttcp 700 0 2 0 0 50 49 0 50 0 2 0 0
\t        READ: 10 10 0 2000 41000 1 30 32 0
\t       WRITE: 5 5 0 21000 900 0 20 21 0
\t     GETATTR: 7 7 0 1400 1600 0 3 4 0
"""
BTF = btf_bytes(
    (UNION, "", [("disk", 1, 8)]),
    (STRUCT, "request_queue", [("", 2, 40)]),
    (STRUCT, "request", [("q", 1, 0), ("", 3, 8), ("cmd_flags", 1, 24)]),
    (8, "btf_trace_block_rq_complete", []),
)
PARSERS = {
    "logs": Parser(replay, [path.read_bytes()[:8000] for path in sorted(TESTS.glob("cases/*.txt"))]),
    "recordings": Parser(replay, [*RECORDINGS, gzip.compress(RECORDINGS[0], mtime=0)]),
    "btf": Parser(btf, [BTF]),
    "bpf-object": Parser(bpf_object, [Path(elf.__file__).with_name("programs.o").read_bytes()]),
    "kernel-messages": Parser(kernel_messages, [KERNEL_LINES]),
    "mountstats": Parser(mountstats, [MOUNTSTATS]),
    "keys": Parser(keys, [b"\x1b[A\x1bOB\x1b[5~/sd\r\x1b\0[200~ls\r\x1b[201~g1:10\r\x1b[97;1u\x1b]11;x\x07zn pwelc?"]),
}
