"""Small inputs with known answers. A null is also met by a device that is only in the other samples."""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import pytest

from iotop_sat.render.columns import COLUMNS, MIXED_COLUMNS
from iotop_sat.sources.logs.formats import FORMATS
from tests.support.running import by_name, iosat, refusal, replayed

EXPECTED = {
    path: json.loads(path.with_suffix(".expect.json").read_text())
    for path in sorted((Path(__file__).parents[1] / "cases").glob("*.txt"))
}
REFUSED = [path for path in EXPECTED if "refusal_contains" in EXPECTED[path]]
CASES = [path for path in EXPECTED if path not in REFUSED]

PRINTABLE_KEYS = {column.key for column in (*COLUMNS, *MIXED_COLUMNS) if column.key}

SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "through ssh -t": lambda text: text.replace("\n", "\r\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no bom": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode(), 1),
    "quoted": lambda text: "".join(f"> > {line}" for line in text.splitlines(keepends=True)).encode(),
    "prompt and note": lambda text: ("From Tuesday, café closed:\n\n[root@db ~]# iostat -x 1\n" + text).encode(
        "latin-1", "replace"
    ),
    "colour": lambda text: text.replace(" 0", " \x1b[34;22m0").replace("\n", "\x1b[0m\n").encode(),
    "indented": lambda text: "".join(f"    {line}" for line in text.splitlines(keepends=True)).encode(),
    "double spaced": lambda text: text.replace("\n", "\n\n").encode(),
}


def verify(check, samples):
    """A check with `"absent": true` means that its device is in no sample at all."""
    assert check["field"] in PRINTABLE_KEYS, f"iosat prints no such field: {check}"
    if check.get("absent"):
        assert all(check["device"] not in sample for sample in samples), f"the device is in a sample: {check}"
    else:
        assert any(check["device"] in sample for sample in samples), f"the device is in no sample: {check}"
    got = samples[check["sample"]].get(check["device"], {}).get(check["field"])
    assert got == (None if check["value"] is None else pytest.approx(check["value"], rel=1e-5, abs=1e-6)), check


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path):
    expected = EXPECTED[path]
    samples = [by_name(sample) for sample in replayed(path.read_bytes())]
    assert not {device["state"] for sample in samples for device in sample.values()} & {
        *expected.get("never_state", ())
    }
    if "plain_contains" in expected or "stderr_empty" in expected:
        run = iosat("replay", path, "--plain")
        assert all(words in run.stdout for words in expected.get("plain_contains", ()))
        assert not (expected.get("stderr_empty") and run.stderr)
    if "problem_devices" in expected:
        assert [each["device"] for each in replayed(path.read_bytes())[-1]["problems"]] == expected["problem_devices"]
    assert len(samples) == expected.get("samples", len(samples))
    for check in expected.get("checks", ()):
        verify(check, samples)
    for verdict in expected.get("verdicts", ()):
        assert samples[verdict["sample"]][verdict["device"]]["state"] in verdict["state_in"], verdict


@pytest.mark.parametrize("path", REFUSED, ids=lambda path: path.stem)
def test_refused_case(path):
    assert EXPECTED[path]["refusal_contains"] in refusal("replay", path, "--json")


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"field": "r_awiat_ms"}, "no such field"),
        ({"device": "sad"}, "in no sample"),
        ({"absent": True}, "in a sample"),
    ],
)
def test_a_mistaken_null_check_fails(mistake, complaint):
    samples = [{"sda": {"r_await_ms": None}}]
    check = {"sample": 0, "device": "sda", "field": "r_await_ms", "value": None}
    verify(check, samples)
    verify({**check, "device": "sdb", "absent": True}, samples)
    with pytest.raises(AssertionError, match=complaint):
        verify({**check, **mistake}, samples)


def test_no_format_claims_a_line_of_another():
    for path in CASES:
        lines = path.read_text().splitlines()
        claimants = [log_format.name for log_format in FORMATS if any(map(log_format.recognises, lines))]
        assert len(claimants) == 1 or (not claimants and path.stem.startswith("paste-")), (path.stem, claimants)


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saving):
    for path in CASES:
        assert replayed(SAVINGS[saving](path.read_text()), chunk_bytes=101) == replayed(path.read_bytes()), path.stem
