"""The small logs in tests/cases, each checked against its .expect.json.

An expected null also matches if the device is missing from that sample but present in another.
"""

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

FILE_VARIANTS = {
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
    """Assert one expected value. With `"absent": true`, the device must not be in any sample."""
    assert check["field"] in PRINTABLE_KEYS, f"iosat prints no such field: {check}"
    if check.get("absent"):
        assert all(check["device"] not in sample for sample in samples), f"the device is in a sample: {check}"
    else:
        assert any(check["device"] in sample for sample in samples), f"the device is in no sample: {check}"
    got = samples[check["sample"]].get(check["device"], {}).get(check["field"])
    assert got == (None if check["value"] is None else pytest.approx(check["value"], rel=1e-5, abs=1e-6)), check


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_case_gives_its_expected_results(path):
    expected = EXPECTED[path]
    samples = [by_name(sample) for sample in replayed(path.read_bytes())]
    assert not {device["state"] for sample in samples for device in sample.values()} & {
        *expected.get("never_state", ())
    }
    if "plain_contains" in expected or "stderr_empty" in expected:
        run = iosat("replay", path, "--plain")
        assert all(words in run.stdout for words in expected.get("plain_contains", ()))
        assert not (expected.get("stderr_empty") and run.stderr)
    if "summary_contains" in expected or "summary_lacks" in expected:
        summary = iosat("replay", path, "--summary").stdout
        assert all(words in summary for words in expected.get("summary_contains", ()))
        assert not any(words in summary for words in expected.get("summary_lacks", ()))
    if "problem_devices" in expected:
        assert [each["device"] for each in replayed(path.read_bytes())[-1]["problems"]] == expected["problem_devices"]
    assert len(samples) == expected.get("samples", len(samples))
    for check in expected.get("checks", ()):
        verify(check, samples)
    for verdict in expected.get("verdicts", ()):
        assert samples[verdict["sample"]][verdict["device"]]["state"] in verdict["state_in"], verdict


@pytest.mark.parametrize("path", REFUSED, ids=lambda path: path.stem)
def test_an_unusable_case_is_refused_with_the_reason(path):
    assert EXPECTED[path]["refusal_contains"] in refusal("replay", path, "--json")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"field": "r_awiat_ms"}, "no such field"),
        ({"device": "sad"}, "in no sample"),
        ({"absent": True}, "in a sample"),
    ],
)
def test_a_mistake_in_a_null_expectation_fails_the_check(mistake, message):
    samples = [{"sda": {"r_await_ms": None}}]
    check = {"sample": 0, "device": "sda", "field": "r_await_ms", "value": None}
    verify(check, samples)
    verify({**check, "device": "sdb", "absent": True}, samples)
    with pytest.raises(AssertionError, match=message):
        verify({**check, **mistake}, samples)


def test_only_one_format_recognises_each_case():
    for path in CASES:
        lines = path.read_text().splitlines()
        matching_formats = [log_format.name for log_format in FORMATS if any(map(log_format.recognises, lines))]
        assert len(matching_formats) == 1 or (not matching_formats and path.stem.startswith("paste-")), (
            path.stem,
            matching_formats,
        )


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_encoding_compression_and_quoting_do_not_change_the_results(variant):
    for path in CASES:
        assert replayed(FILE_VARIANTS[variant](path.read_text()), chunk_bytes=101) == replayed(path.read_bytes()), (
            path.stem
        )
