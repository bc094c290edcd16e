"""Small inputs with known answers. A null is also met by the device being absent from that sample."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.running import by_name, replayed

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.txt"))

SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "through ssh -t": lambda text: text.replace("\n", "\r\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no bom": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "prompt and note": lambda text: ("From Tuesday, café closed:\n\n[root@db ~]# iostat -x 1\n" + text).encode(
        "latin-1", "replace"
    ),
    "colour": lambda text: text.replace(" 0", " \x1b[34;22m0").replace("\n", "\x1b[0m\n").encode(),
    "indented": lambda text: "".join(f"    {line}" for line in text.splitlines(keepends=True)).encode(),
    "double spaced": lambda text: text.replace("\n", "\n\n").encode(),
}


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path):
    expected = json.loads(path.with_suffix(".expect.json").read_text())
    samples = [by_name(sample) for sample in replayed(path.read_bytes())]
    assert len(samples) == expected["samples"]
    for check in expected["checks"]:
        got = samples[check["sample"]].get(check["device"], {}).get(check["field"])
        assert got == (None if check["value"] is None else pytest.approx(check["value"], rel=1e-5, abs=1e-6)), check


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saving):
    for path in CASES:
        assert replayed(SAVINGS[saving](path.read_text()), chunk_bytes=101) == replayed(path.read_bytes()), path.stem
