"""No cut, garbled or reordered input gives a traceback, or a negative or absurd figure."""

import contextlib
import gzip
import io
import math
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from iotop_sat.base.errors import IosatError
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.scope import Scope
from iotop_sat.measure.rates import MAX_BYTES_S, MAX_IOPS, MAX_QUEUE
from iotop_sat.output.plain import plain_block
from iotop_sat.sources.logs.reader import LogReader
from tests.support.running import replayed

TESTS = Path(__file__).parents[1]
RECORDING = (TESTS / "samples/recording-v1.iosat").read_bytes()
INPUTS = (
    [path.read_bytes() for path in sorted(TESTS.glob("cases/*.txt"))] + [gzip.decompress(RECORDING)] * 8 + [RECORDING]
)
JUNK = [
    b"",
    b"-",
    b"0",
    b"9" * 25,
    b" ",
    b"\n",
    b".",
    b",",
    b"nan",
    b"null",
    b"1e999",
    b"\xff",
    b"\x1b[",
    b"TS 1\n",
    b"{",
    b"]",
    b'"',
]
CEILINGS = {"iops": MAX_IOPS, "bytes_s": MAX_BYTES_S, "queue": MAX_QUEUE, "util_pct": 100}


@st.composite
def damaged(draw):
    data = draw(st.sampled_from(INPUTS))
    chance = draw(st.randoms(use_true_random=True))
    for _ in range(draw(st.integers(1, 6))):
        at, lines = chance.randrange(len(data) + 1), data.splitlines(keepends=True) or [b""]
        one, other = chance.randrange(len(lines)), chance.randrange(len(lines))
        lines[one], lines[other] = lines[other], lines[one]
        garbled = data[:at] + chance.choice(JUNK) + data[at + chance.randrange(4) :]
        data = chance.choice([data[:at], garbled, garbled, garbled, b"".join(lines), data + chance.choice(INPUTS)])
    return data


@settings(max_examples=400)
@given(damaged())
def test_damaged_input(data):
    with contextlib.suppress(IosatError):
        for device in (device for sample in replayed(data) for device in sample["devices"]):
            for key, value in device.items():
                if isinstance(value, (int, float)):
                    most = next((most for ending, most in CEILINGS.items() if key.endswith(ending)), math.inf)
                    assert 0 <= value <= 10 * most, (key, value)
                    assert math.isfinite(value)
        for snapshot in Engine().run(LogReader("log").ticks(io.BytesIO(data))):
            assert plain_block(snapshot, Scope(show_all=True)).replace("\n", "").isprintable()
