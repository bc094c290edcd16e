"""A short, repeatable fuzz run, and the inputs that once failed. `python -m scripts.fuzz` runs for longer."""

import gzip
import random
from pathlib import Path

import pytest

from iotop_sat.storage.recording.format import HEADER
from tests.fuzz.mutation import mutated
from tests.fuzz.parsers import PARSERS
from tests.support.running import refusal

ROUNDS = 300
FOUND = sorted(Path(__file__).with_name("found").glob("*/*"))


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_survives_mutated_inputs(name):
    parser, rng = PARSERS[name], random.Random(name)
    for _ in range(ROUNDS):
        data = rng.choice(parser.seeds)
        for _ in range(rng.randint(1, 6)):
            data = mutated(data, rng)
        parser.survive(bytes(data))


@pytest.mark.parametrize("path", FOUND, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_parser_survives_the_inputs_that_once_failed(path):
    PARSERS[path.parent.name].survive(gzip.decompress(path.read_bytes()))


def test_endless_blank_lines_are_refused_early(tmp_path):
    (tmp_path / "bomb").write_bytes(gzip.compress(HEADER + b"\n" * (64 << 20), compresslevel=1))
    assert "lines with no interval" in refusal("replay", tmp_path / "bomb", "--json")
